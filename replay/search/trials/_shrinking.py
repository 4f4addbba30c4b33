"""Finds the few of many things that a failure needs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


class TooMany(Exception):
    pass


def minimal(items: Sequence[T], enough: Callable[[list[T]], bool], most: int | None = None) -> list[T]:
    """A part of the items that is enough, and of which none can go. All of them must be enough.

    Earlier items are preferred. It halves, so a few of many are found in a few trials for each.
    """
    found = 0

    def needed(beside: list[T], among: Sequence[T], grown: bool) -> list[T]:
        nonlocal found
        if not among or (grown and enough(beside)):
            return []
        if len(among) == 1:
            found += 1
            if most is not None and found > most:
                raise TooMany
            return list(among)
        first, second = among[: len(among) // 2], among[len(among) // 2 :]
        of_second = needed([*beside, *first], second, True)
        return [*needed([*beside, *of_second], first, bool(of_second)), *of_second]

    return needed([], items, True)


def halved(indices: range, enough: Callable[[Sequence[int]], bool]) -> range:
    """Keeps a half that is enough, the earlier if both are, for as long as there is one."""
    while len(indices) > 1:
        halves = indices[: len(indices) // 2], indices[len(indices) // 2 :]
        if (half := next(filter(enough, halves), None)) is None:
            break
        indices = half
    return indices


def last_needed(indices: range, beside: Sequence[int], enough: Callable[[Sequence[int]], bool]) -> int:
    """The end of the shortest start of the indices that is enough with those `beside` it."""
    low, high = 1, len(indices)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if enough([*indices[:middle], *beside]) else (middle + 1, high)
    return indices[low - 1]
