"""Stores each message once, although every model call repeats the conversation so far."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ._messages import Message, prompt_sha256
from ._values import Opaque, Value, pack_each

_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


class History:
    """Numbers the messages and tool lists seen so far. A step then holds ranges of those numbers."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._count = 0
        self.size = 0
        """The packed size of the lists in the value that was last condensed."""
        self._hashed: tuple[list[int], Any] = [], None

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

    def prompt_sha256(self, messages: list[Message], ranges: list[list[int]]) -> str:
        """The prompt hash of messages that were condensed to these ranges. Only those added to the last are hashed."""
        numbers = [number for start, stop in ranges for number in range(start, stop)]
        earlier, state = self._hashed
        if len(numbers) < 2:
            return prompt_sha256(messages)
        goes_on = state is not None and numbers[: len(earlier)] == earlier
        state = state.copy() if goes_on else hashlib.sha256()
        if added := messages[len(earlier) :] if goes_on else messages:
            try:
                text = ("," if goes_on else "[") + _JSON.encode(added)[1:-1]
            except (TypeError, ValueError):
                return prompt_sha256(messages)
            state.update(text.encode("utf-8", "surrogatepass"))
        self._hashed = numbers, state.copy()
        state.update(b"]")
        return str(state.hexdigest())


def expand(condensed: dict[str, Any], items: Mapping[int, Value]) -> Value:
    """Undo `condense`. Steps share the message objects, so treat them as read-only."""
    value = dict(condensed)
    for key in ("messages", "tools"):
        if isinstance(value.get(key), list):
            value[key] = [items[number] for start, stop in value[key] for number in range(start, stop)]
    return value
