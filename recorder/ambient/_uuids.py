"""Passes each `uuid4` that the code asks for through the run's handler."""

import os
import sys
import uuid

from ..seam import current

# These call `uuid4` where the code has made it a field's default.
_GO_BETWEENS = frozenset({"uuid", "pydantic", "sqlalchemy", "sqlmodel", "django", "peewee"})


class _OsForUuid:
    """Stands for `os` in the `uuid` module alone. So a `uuid4` that is imported already is seen, and no secret is."""

    def __getattr__(self, name: str) -> object:
        return getattr(os, name)

    def urandom(self, size: int) -> bytes:
        fresh, scope, frame = os.urandom(size), current(), sys._getframe(1)
        if scope is None or scope.call is None or frame.f_code.co_name != "uuid4":
            return fresh
        while frame.f_back and (
            str(frame.f_globals.get("__name__")).partition(".")[0] in _GO_BETWEENS
            or frame.f_code.co_filename.startswith("<")  # A generated `__init__`.
        ):
            frame = frame.f_back
        return scope.handler.new_uuid(scope.call.step_id, frame.f_code.co_filename, fresh)


def watch_uuids() -> None:
    vars(uuid)["os"] = _OsForUuid()
