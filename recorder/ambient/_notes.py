"""Everything ambient that one run notes, step by step."""

import uuid
from collections.abc import Callable, Collection

from ...schemas import StepMeta
from ..credentials import Scrubber
from ..seam import Call
from ._pydantic_settings import watch_settings_classes
from ._random import RandomStates, end_of, start_of
from ._run_settings import RunSettings
from ._time import LOADED_AT, time_zone
from ._uuids import watch_uuids
from ._watching import watch_environment

_MOST_UUIDS = 1000
"""For one step."""


def watch_process() -> None:
    """Code reads its settings while it is imported, so this cannot wait for the first run."""
    watch_environment()
    watch_settings_classes()
    watch_uuids()


class AmbientNotes:
    """`is_code` says whether a file is the run's code, and `files` are those of them that are loaded at its start."""

    def __init__(
        self, scrubber: Scrubber, files: Collection[str], is_code: Callable[[str], bool], *, uses_random: bool
    ) -> None:
        self.settings = RunSettings(scrubber, files, is_code)
        self._is_code = is_code
        self._random = RandomStates() if uses_random else None
        self._uuids: dict[str, list[str]] = {}

    def note_uuid(self, step_id: str, file: str, fresh: bytes) -> None:
        if self._is_code(file) and len(made := self._uuids.setdefault(step_id, [])) < _MOST_UUIDS:
            made.append(str(uuid.UUID(bytes=fresh, version=4)))

    def begin(self, call: Call, meta: StepMeta) -> StepMeta:
        """The step's `meta`, with our notes."""
        if self._random and call.kind != "settings":
            self._random.reach(start_of(call.step_id))
        return meta if call.parent else {**meta, "protocol": {"time_zone": time_zone(), "loaded_at": LOADED_AT}}

    def end(self, call: Call, meta: StepMeta) -> StepMeta:
        if self._uuids and call.step_id in self._uuids:
            meta = {**meta, "uuids": self._uuids.pop(call.step_id)}
        if self._random and call.kind != "settings":
            self._random.reach(end_of(call.step_id))
            if call.parent is None and self._random.notes["places"]:
                meta = {**meta, "random": self._random.notes}
        return meta
