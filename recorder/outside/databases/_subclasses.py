"""For drivers that are written in C, whose classes cannot be patched."""

from typing import TypeVar

T = TypeVar("T")

_made: dict[tuple[type, type], type] = {}


def under(theirs: type, ours: type[T]) -> type[T]:
    """The user's subclass of a driver's class, with our subclass between the two."""
    if issubclass(ours, theirs):
        return ours
    if (theirs, ours) not in _made:
        _made[theirs, ours] = theirs if issubclass(theirs, ours) else type(theirs.__name__, (theirs, ours), {})
    return _made[theirs, ours]
