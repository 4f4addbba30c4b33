"""Reads the fields of foreign JSON, which may have any type."""

import re

from ....schemas import Foreign

Attributes = dict[str, Foreign]


_YEAR_3000 = 32_503_680_000 * 10**6


def whole_number(value: object) -> int | None:
    """JSON writers give numbers as integers, floats or text."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value) else None


def moment(value: object, per_microsecond: int = 1) -> int:
    """A time that every reader can show, or 0."""
    microseconds = (whole_number(value) or 0) // per_microsecond
    return microseconds if 0 < microseconds < _YEAR_3000 else 0


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Attributes:
    return value if isinstance(value, dict) else {}
