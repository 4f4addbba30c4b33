"""A writer for imported steps. Their messages never change, so one that is the same object need not be packed again."""

import operator

from ....schemas import History, Message, Opaque, Value, messages_of
from ...store import RunWriter, Store


class _SharedHistory(History):
    def __init__(self) -> None:
        super().__init__()
        self._prompt: list[Message] = []
        self._ranges: list[list[int]] = []
        self._prompt_size = 0

    def forget(self) -> None:
        super().forget()
        self._prompt = []

    def condense(self, value: Value, new: dict[int, bytes], lost: list[Opaque] | None = None) -> Value | None:
        messages = messages_of(value)
        if len(messages) < 2:
            return super().condense(value, new, lost)
        repeats = 0 < len(self._prompt) <= len(messages) and all(map(operator.is_, self._prompt, messages))
        ranges = [list(pair) for pair in self._ranges] if repeats else []
        added = super().condense({"messages": messages[len(self._prompt) * repeats :]}, new, lost) or {}
        for start, stop in added["messages"]:
            if ranges and ranges[-1][1] == start:
                ranges[-1][1] = stop
            else:
                ranges.append([start, stop])
        self._prompt, self._ranges, self._prompt_size = messages, ranges, self.size + self._prompt_size * repeats
        condensed = super().condense(value | {"messages": []}, new, lost) or {}
        self.size += self._prompt_size
        return condensed | {"messages": ranges}


class ImportWriter(RunWriter):
    def __init__(self, store: Store, run_id: str, tier: str) -> None:
        super().__init__(store, run_id, tier)
        self._history = _SharedHistory()
