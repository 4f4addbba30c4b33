"""Stands in for a sandbox where there is none. It stops mistakes in Python code, not a determined program."""

import os
import sys
from typing import Any

_FORBIDDEN = {
    *(
        f"socket.{name}"
        for name in ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
    ),
    *(f"os.{name}" for name in ("system", "exec", "posix_spawn", "spawn", "fork", "forkpty", "kill", "killpg")),
    "subprocess.Popen",
}
# The positions of the paths that each event changes.
_WRITES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.truncate", "os.utime"), (0,)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), (0, 1)),
    "shutil.rmtree": (0,),
    "sqlite3.connect": (0,),
}


def install(readable: list[str], writable: list[str]) -> None:
    writes = [os.path.realpath(path) for path in writable]
    reads = writes + [os.path.realpath(path) for path in readable]

    def check(path: Any, allowed: list[str]) -> None:
        if not isinstance(path, int) and path != ":memory:":
            real = os.path.realpath(os.fsdecode(path))
            if not any(real == folder or real.startswith(folder + os.sep) for folder in allowed):
                raise PermissionError(13, "replay keeps to the code and the workspace", os.fsdecode(path))

    def guard(event: str, args: tuple[Any, ...]) -> None:
        if event in _FORBIDDEN:
            raise PermissionError(1, f"replay does not allow {event}")
        if event == "open":
            check(args[0], writes if args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC) else reads)
        for position in _WRITES.get(event, ()):
            check(args[position], writes)

    sys.addaudithook(guard)
