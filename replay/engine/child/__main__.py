"""Waits for a line on standard input, executes the stage's job in a fork, and answers with its exit status.

The search executes hundreds of jobs, so libraries are imported once, here, and the user's code only in the forks.
"""

import contextlib
import os
import signal
import sys
from pathlib import Path

from ._execute import execute
from ._job import WARM_ONLY
from ._warming import warm_up


def main() -> None:
    root = Path(sys.argv[1])
    if sys.argv[2] == "interactive":
        execute(root)
    while line := sys.stdin.readline():
        if modules := line.split():
            warm_up(modules)
        if WARM_ONLY in modules:
            continue
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            execute(root)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        os.write(1, f"{status}\n".encode())


main()
