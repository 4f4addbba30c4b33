"""Stores each message once, although every model call repeats the conversation so far."""

from collections.abc import Mapping

from ._instances import Opaque, Value
from ._values import pack_each


class History:
    """Numbers the messages and tool lists seen so far. A step then holds ranges of those numbers."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._count = 0
        self.size = 0
        """The packed size of the lists in the value that was last condensed."""

    def forget(self) -> None:
        """After a failed write, so that later steps do not point at what was lost."""
        self._numbers.clear()

    def condense(self, value: Value, new: dict[int, bytes], lost: list[Opaque] | None = None) -> Value | None:
        """A model step's input or output with ranges for its lists, or None if it has no messages.

        Items not seen before are packed into `new`.
        """
        if not isinstance(value, dict) or not isinstance(value.get("messages"), list):
            return None
        condensed, self.size = dict(value), 0
        for key in ("messages", "tools"):
            if isinstance(value.get(key), list):
                ranges: list[list[int]] = []
                for packed in pack_each(value[key], lost):
                    self.size += len(packed)
                    number = self._numbers.get(packed)
                    if number is None:
                        number = self._numbers[packed] = self._count
                        self._count += 1
                        new[number] = packed
                    if ranges and ranges[-1][1] == number:
                        ranges[-1][1] += 1
                    else:
                        ranges.append([number, number + 1])
                condensed[key] = ranges
        return condensed


def expand(condensed: dict[str, Value], items: Mapping[int, Value]) -> Value:
    """Undo `condense`. Steps share the message objects, so treat them as read-only."""
    value = dict(condensed)
    for key in ("messages", "tools"):
        if isinstance(value.get(key), list):
            value[key] = [items[number] for start, stop in value[key] for number in range(start, stop)]
    return value
