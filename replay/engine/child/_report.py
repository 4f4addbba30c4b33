"""Tells the parent what happens, as it happens, so that a child that is killed has still reported."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ....schemas import pack


class Report:
    def __init__(self, path: Path) -> None:
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115
        self._pid = os.getpid()
        self.lock = threading.RLock()
        self.before_stop: list[Callable[[], None]] = []

    def send(self, event: str, **fields: Any) -> None:
        with self.lock:
            self._file.write(pack([event, fields]))

    def stop(self, why: str, **fields: Any) -> NoReturn:
        """Exits at once. An exception could be caught by the agent, which might then retry for ever."""
        with self.lock:
            if os.getpid() == self._pid:
                for hook in self.before_stop:
                    hook()
            self.send("stop", why=why, **fields)
            with contextlib.suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(0)
