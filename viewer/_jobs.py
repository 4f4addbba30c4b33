"""Runs replays off the page's thread, so that a click elsewhere neither stops one nor waits for it."""

import os
import threading
from pathlib import Path

from ..replay.engine import Options, Replay
from ..replay.reader import Reader
from ..replay.runner import replay_run
from ._logs import log_failure

_slots = threading.BoundedSemaphore(os.cpu_count() or 2)


class ReplayJob:
    def __init__(self, reader: Reader, run_id: str, code: tuple[Path, ...]) -> None:
        self.doing = "Waiting for other replays"
        self.result: Replay | None = None
        self.problem: str | None = None
        self.done = threading.Event()
        self.seen = False
        options = Options(code=code, sandbox_only=True, progress=self._progress)
        threading.Thread(target=self._run, args=(reader, run_id, options), daemon=True).start()

    def _progress(self, doing: str, executions: int) -> None:
        self.doing = doing[:1].upper() + doing[1:]

    def _run(self, reader: Reader, run_id: str, options: Options) -> None:
        try:
            with _slots:
                self.doing = "Replaying"
                self.result = replay_run(reader, run_id, options)
        except Exception as error:
            self.problem = log_failure(error)
        finally:
            self.done.set()
