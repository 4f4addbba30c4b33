"""Errors that users see. Each message names a cause and a remedy, and never holds a payload."""

import os

from pydantic import ValidationError


class TracemaskError(Exception):
    """Base of every error that tracemask raises on purpose."""

    exit_status = 2


class BadInput(TracemaskError):
    """A file, name or argument cannot be used."""


class Refused(TracemaskError):
    """The policy forbids the action."""

    exit_status = 3


class Damaged(BadInput):
    """Something stored fails its integrity check."""


def problems(error: ValidationError) -> str:
    """Pydantic's findings without the offending values, which its own message quotes."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])) or 'top level'}: {item['msg'].removeprefix('Value error, ')}"
        for item in error.errors(include_input=False)
    )


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse a format version that this release does not know."""
    if type(found) is not int or found < 1:
        raise BadInput(
            f"{what} has no valid format version, which is a whole number such as 1. Correct it, or use a good copy."
        )
    if found > supported:
        raise BadInput(f"{what} has format version {found}; this release reads up to {supported}. Upgrade tracemask.")


def cause_of(error: Exception) -> str:
    """An exception without its message, which can quote a payload."""
    if isinstance(error, TracemaskError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
