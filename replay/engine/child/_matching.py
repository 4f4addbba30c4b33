"""Finds the recorded step that answers a call."""

import re
import time
from collections import defaultdict

from ....schemas import Recording, Step, Value, as_text, jsonable, messages_of

_IDENTIFIER = re.compile(r"\b[A-Za-z_-]{0,40}\d[\w-]*")
_PATIENCE = 2.0
_SETTLE = 0.003


def _key(kind: str, name: str) -> tuple[str, str]:
    """Model calls match by order whatever the model, and an agent may have been renamed."""
    return kind, "" if kind == "model" else name


def _lane(step: Step) -> str:
    return str(step.meta.get("lane", ""))


def _content(kind: str, input: Value) -> Value:
    return messages_of(input) or input if kind == "model" else input


def _identifiers(value: Value) -> set[str]:
    """Their mocks are the same wherever they occur, so they tell prompts apart when the rest is filler."""
    return set(_IDENTIFIER.findall(as_text(value)))


def _is_telling(value: Value) -> bool:
    """Whether it holds more than booleans and small numbers, which a twin draws anew for each step."""
    if isinstance(value, dict | list):
        return any(map(_is_telling, value.values() if isinstance(value, dict) else value))
    return abs(value) >= 100 if isinstance(value, int | float) else value is not None


class Matcher:
    """Not thread-safe."""

    def __init__(self, recording: Recording) -> None:
        self._waiting: dict[tuple[str | None, str, str], list[Step]] = defaultdict(list)
        self._unended: dict[str | None, dict[str, Step]] = {}
        self._last_end = 0.0
        self._masked = recording.masked
        for parent, steps in recording.children().items():
            for step in steps:
                self._waiting[parent, *_key(step.kind, step.name)].append(step)
            if len({_lane(step) for step in steps}) > 1:
                ordered = sorted((step for step in steps if step.ended_at), key=lambda step: step.ended_at or 0)
                self._unended[parent] = {step.step_id: step for step in ordered}

    def take(self, parent: str | None, kind: str, name: str, input: Value, lane: str) -> Step | None:
        waiting = self._waiting.get((parent, *_key(kind, name)))
        if not waiting:
            return None
        heads: dict[str, Step] = {}
        for step in waiting:
            heads.setdefault(_lane(step), step)
        content = _content(kind, input)
        # Only what is next in some lane can be this model call; a tool is also found by its arguments further on.
        in_order = kind == "model" or (self._masked and not _is_telling(jsonable(content)))
        pool = list(heads.values()) if in_order else waiting
        equal = [step for step in pool if _content(kind, step.input) == content]
        if equal:
            step = next((step for step in equal if _lane(step) == lane), equal[0])
        elif len(heads) == 1:
            step = waiting[0]
        else:
            ours = _identifiers(content)

            def likeness(step: Step) -> tuple[float, bool]:
                theirs = _identifiers(_content(kind, step.input))
                return len(ours & theirs) / (len(ours | theirs) or 1), _lane(step) == lane

            # A step that only began after another had ended was not concurrent with it.
            first_end = min(step.ended_at or 2**63 for step in heads.values())
            step = max((s for s in heads.values() if s.started_at <= first_end or _lane(s) == lane), key=likeness)
        del waiting[next(index for index, other in enumerate(waiting) if other is step)]
        return step

    def ended(self, step: Step) -> None:
        if self._unended.get(step.parent_id, {}).pop(step.step_id, None):
            self._last_end = time.monotonic()

    def is_due(self, step: Step, waiting_since: float) -> bool:
        """Whether the steps in other lanes that ended before this one have ended again, or seem not to be coming."""
        unended = self._unended.get(step.parent_id)
        if not unended or step.step_id not in unended:
            return True
        earlier = []
        for other in unended.values():
            if other is step:
                break
            if _lane(other) != _lane(step):
                earlier.append(other.step_id)
        now = time.monotonic()
        if earlier and now - max(waiting_since, self._last_end) > _PATIENCE:
            for step_id in earlier:
                del unended[step_id]
            return True
        # The thread that was answered last needs a moment to hand its result on.
        return not earlier and now - self._last_end > _SETTLE
