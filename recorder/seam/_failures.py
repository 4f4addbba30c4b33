"""Describes an exception for the store."""

import builtins
import traceback
from pathlib import Path

from ...schemas import Failure, Opaque, Value, pack, package_folders, unpack

_OURS = tuple(f"{folder}/" for folder in package_folders("recorder", "replay"))
_CAUSES = 4


def describe_error(error: BaseException, base: Path | None, depth: int = 0) -> Failure:
    """File names under `base`, the code's folder, are made relative so that they compare across machines."""
    cls = type(error)
    prefix = f"{base}/" if base else ""
    frames = [
        [frame.filename.removeprefix(prefix), frame.lineno, frame.name, frame.line or ""]
        for frame in traceback.extract_tb(error.__traceback__, limit=-100)
        if not frame.filename.startswith(_OURS) and not frame.filename.startswith("<frozen ")
    ]
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return Failure(
        type=cls.__name__,
        module=cls.__module__,
        message=_message(error),
        function=str(frames[-1][2]) if frames else None,
        frames=frames,
        args=[_storable(arg) for arg in error.args],
        attributes={name: _storable(value) for name, value in vars(error).items() if not name.startswith("_")},
        bases=[c.__name__ for c in cls.__mro__[:-1] if getattr(builtins, c.__name__, None) is c],
        cause=describe_error(cause, base, depth + 1) if cause and depth < _CAUSES else None,
    )


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be printed)"


def _storable(value: object) -> Value:
    """Only plain data. Live objects, such as a request or a framework's agents, can hold credentials."""
    lost: list[Opaque] = []
    packed = pack(value, lost)
    return None if lost else unpack(packed)
