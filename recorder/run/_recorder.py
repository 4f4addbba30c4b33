"""The handler that records."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ...schemas import Held
from ..gates import To
from . import _earlier_runs, _exporting, _saved_state
from ._live_run import LiveRun


class Recorder(LiveRun):
    """A live run that can also export files, save state, and continue from earlier runs."""

    def export(self, paths: Sequence[str | os.PathLike[str]], to: To) -> list[str]:
        return _exporting.export(self, paths, to)

    def continue_from(self, held: Held) -> None:
        _earlier_runs.continue_from(self, held)

    def save_state(self, content: bytes | Iterable[bytes], session: str | None = None) -> str:
        return _saved_state.save(self, content, session)

    def latest_state(self, session: str) -> str | None:
        return _saved_state.latest(self, session)

    def open_state(self, token: str) -> Iterator[bytes]:
        return _saved_state.reopen(self, token)
