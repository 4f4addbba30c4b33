"""Sets the process up for one execution."""

import logging
import os
import resource
import signal
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

from ....recorder.integrations import install
from ....recorder.seam import describe_error, replay_in_process
from ....schemas import Code, unpack, unpack_recording
from . import _guards
from ._aws import stand_in_for_aws_settings
from ._entering import enter
from ._job import CODE, JOB, LIBRARIES, LOG, RECORDING, REPORT, Job
from ._observing import Observer
from ._player import Player
from ._report import Report
from ._warming import used_libraries


def execute(root: Path) -> NoReturn:
    job = Job(**unpack((root / JOB).read_bytes()))
    report = Report(root / REPORT)
    try:
        _prepare(root, job)
        code = Code(**job.code)
        before = set(sys.modules)
        report.before_stop.append(lambda: report.send("libraries", names=used_libraries(str(root), before)))
        observer = Observer(root / CODE, job.watch, report) if job.watch else None
        player = Player(unpack_recording((root / RECORDING).read_bytes()), job, root, report, observer)
        replay_in_process(player)
        sys.path[:0] = [str(root / CODE / folder) for folder in code.import_roots] + [str(root / LIBRARIES)]
        install()
        stand_in_for_aws_settings()
        if job.guards:
            _guards.install(**job.guards)
        try:
            enter(player, job, code, root / CODE)
        finally:
            if player.is_lingering:
                threading.Event().wait()  # The player stops the process.
        report.stop("no entry")
    except BaseException as error:
        report.stop(
            "memory" if isinstance(error, MemoryError) else "error", error=describe_error(error, root / CODE).stored()
        )


def _prepare(root: Path, job: Job) -> None:
    if not job.pdb:
        log = os.open(root / LOG, os.O_WRONLY | os.O_APPEND)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.setitimer(signal.ITIMER_REAL, job.timeout)
    for limit, size in (
        (resource.RLIMIT_DATA, job.memory << 20),
        (resource.RLIMIT_FSIZE, 16 << 30),
        (resource.RLIMIT_CORE, 0),
    ):
        try:
            resource.setrlimit(limit, (size, size))
        except (ValueError, OSError):
            continue  # It is already lower.
    os.chdir(root / CODE)
    logging.FileHandler._open = _open_log  # type: ignore[method-assign,assignment]


def _open_log(handler: logging.FileHandler, original: Any = logging.FileHandler._open) -> Any:
    """A log file that the sandbox refuses must not stop the code, so its lines go with the code's output."""
    try:
        return original(handler)
    except OSError:
        return open(os.dup(2), "w", encoding="utf-8", errors="replace")
