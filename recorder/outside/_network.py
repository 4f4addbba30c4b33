"""Notices a run's use of the network that no step accounts for, so that the run is not called complete."""

import socket
import ssl
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any
from weakref import WeakSet

from ..seam import current
from ._steps import agents_scope

# These only carry what another library sends.
_CARRIERS = frozenset({"tracemask", "socket", "ssl", "asyncio", "contextlib", "threading", "concurrent", "wrapt"})
# The first are captured above their sockets. The others talk to the process's own workers, or to its clients.
_ACCOUNTED_FOR = frozenset({"asyncpg", "psycopg", "redis", "multiprocessing", "socketserver"})
_FIRST_CLIENT_PORT = 32768

_harmless: WeakSet[socket.socket] = WeakSet()
"""Sockets that a step has used, or that lead to no server. What else they carry, such as a goodbye, is no input."""


def _library() -> str:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if (package := str(frame.f_globals.get("__name__")).partition(".")[0]) not in _CARRIERS:
            return package
        frame = frame.f_back
    return "asyncio"


def _server_of(sock: socket.socket) -> object:
    """None unless this end is the client's. A pooled connection may be older than our patches, so its port tells."""
    try:
        if sock.family not in (socket.AF_INET, socket.AF_INET6) or sock.getsockname()[1] >= _FIRST_CLIENT_PORT:
            return sock.getpeername()
    except OSError:
        pass
    return None


def _notice(sock: socket.socket, address: object) -> None:
    scope, library = agents_scope(), _library()
    if scope is None or scope.call is None or library in _ACCOUNTED_FOR or not (to := address or _server_of(sock)):
        _harmless.add(sock)
        return
    where = f"{to[0]}:{to[1]}" if isinstance(to, tuple) else str(to)
    who = "the script" if library == "__main__" else library
    scope.handler.note_gap(scope.call.step_id, f"{who} used the network in a way that is not recorded", where)


def _noticing(method: Callable[..., Any], *, addressed: bool) -> Callable[..., Any]:
    def noticed(sock: socket.socket, /, *args: object, **kwargs: object) -> Any:
        if current() is not None and sock not in _harmless:
            _notice(sock, args[-1] if addressed and args else None)
        return method(sock, *args, **kwargs)

    return noticed


def notice_network() -> None:
    """An audit hook would see the connections too, but would slow every `open` and `id` of the process."""
    accept = socket.socket.accept

    def accepted(listener: socket.socket) -> tuple[socket.socket, object]:
        connection, client = accept(listener)
        _harmless.add(connection)
        return connection, client

    socket.socket.accept = accepted  # type: ignore[method-assign,assignment]
    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, _noticing(getattr(socket.socket, name), addressed=True))
    for owner, name in ((socket.socket, "send"), (socket.socket, "sendall"), (ssl.SSLSocket, "send")):
        setattr(owner, name, _noticing(getattr(owner, name), addressed=False))
