"""asyncio's subprocesses, and so anyio's. The event loop reads their pipes itself, and tells a protocol."""

import asyncio
import functools
import subprocess
from collections.abc import Callable

from ...patching import Invocation, intercept
from .. import ask_for_the_rest
from ._process import NO_PID, Outcome, Process, begin_process, starting

Started = tuple[asyncio.SubprocessTransport, asyncio.SubprocessProtocol]

_PIPES = {1: "stdout", 2: "stderr"}


class _Copying(asyncio.SubprocessProtocol):
    """Passes everything on to the agent's protocol."""

    def __init__(self, protocol: asyncio.SubprocessProtocol, process: Process) -> None:
        self.protocol, self._process = protocol, process
        for name in ("pause_writing", "resume_writing", "pipe_connection_lost", "process_exited"):
            setattr(self, name, getattr(protocol, name))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        for name in ("kill", "terminate", "send_signal"):
            setattr(transport, name, self._noting(getattr(transport, name)))
        self.protocol.connection_made(transport)

    def _noting(self, signal: Callable[..., None]) -> Callable[..., None]:
        def signalled(*number: int) -> None:
            signal(*number)
            self._process.protocol["signalled"] = True

        return signalled

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._process.add(_PIPES[fd], data)
        self.protocol.pipe_data_received(fd, data)

    def connection_lost(self, error: Exception | None) -> None:
        self._process.returncode = self._transport.get_returncode()
        self._process.end()
        self.protocol.connection_lost(error)


class _NoPipe(asyncio.Transport):
    def __init__(self, lost: Callable[[], None]) -> None:
        super().__init__()
        self._lost, self._closed = lost, False

    def write(self, data: object) -> None:
        return

    def pause_reading(self) -> None:
        return

    resume_reading = pause_reading

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._lost()

    write_eof = abort = close


class _Replayed(asyncio.SubprocessTransport):
    """Gives the recorded output at once. A program that the agent had to stop runs until it is stopped again."""

    def __init__(self, outcome: Outcome, protocol: asyncio.SubprocessProtocol, piped: list[int]) -> None:
        super().__init__()
        self._outcome, self._protocol, self._exited = outcome, protocol, asyncio.Event()
        self._pipes = {fd: _NoPipe(functools.partial(protocol.pipe_connection_lost, fd, None)) for fd in piped}
        protocol.connection_made(self)
        if outcome.partial:
            ask_for_the_rest(outcome.call)
        for fd in _PIPES.keys() & piped:
            if content := outcome.read(_PIPES[fd]):
                protocol.pipe_data_received(fd, content)
        if not outcome.protocol.get("signalled"):
            self.send_signal(0)

    def _exit(self) -> None:
        if not self._exited.is_set() and self._outcome.returncode is not None:
            self._exited.set()
            for pipe in self._pipes.values():
                pipe.close()
            self._protocol.process_exited()
            self._protocol.connection_lost(None)

    def send_signal(self, signal: int = 0) -> None:
        asyncio.get_running_loop().call_soon(self._exit)

    kill = terminate = send_signal

    def close(self) -> None:
        return

    def get_pid(self) -> int:
        return NO_PID

    def get_returncode(self) -> int | None:
        return self._outcome.returncode if self._exited.is_set() else None

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    async def _wait(self) -> int | None:
        if self._outcome.returncode is None:
            ask_for_the_rest(self._outcome.call)
        await self._exited.wait()
        return self._outcome.returncode


async def _start(asked: Invocation) -> Started:
    given, options = asked.named(), asked.kwargs
    args = given["cmd"] if "cmd" in given else [given["program"], *given["args"]]
    process, make = begin_process(args, options.get("cwd"), options.get("env")), given["protocol_factory"]
    if process and process.call.answer is not None:
        outcome, protocol = Outcome(process.call, await asked.answer(process.call)), make()
        piped = [fd for fd, name in {0: "stdin", **_PIPES}.items() if given[name] == subprocess.PIPE]
        return _Replayed(outcome, protocol, piped), protocol
    if process:
        asked.change(protocol_factory=lambda: _Copying(make(), process))
    with starting(process):
        transport, protocol = await asked.proceed()
    return transport, protocol.protocol if process else protocol


def install() -> None:
    intercept(asyncio.BaseEventLoop, "subprocess_exec", _start)
    intercept(asyncio.BaseEventLoop, "subprocess_shell", _start)
