"""`subprocess.Popen`, and so `run`, `check_output` and the rest; and `os.system`."""

import inspect
import io
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import IO, Any, Self

import wrapt

from ...patching import Original, also_outside, patch_attribute
from ...seam import Scope
from .. import ask_for_the_rest
from ._process import NO_PID, Outcome, Process, Text, begin_process, starting

Content = str | bytes
Popen = subprocess.Popen[Any]

_STATE = "_tracemask_state"
_PIPES = ("stdout", "stderr")
_SIGNATURE = inspect.signature(subprocess.Popen.__init__)


class _CopyingPipe(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, pipe: IO[Any], name: str, recorded: "_Recorded") -> None:
        super().__init__(pipe)
        self._self_name, self._self_recorded = name, recorded

    def _copied(self, piece: Content, last: bool) -> Content:
        self._self_recorded.copy(self._self_name, piece, last)
        return piece

    def read(self, size: int | None = -1, /) -> Content:
        piece = self.__wrapped__.read(size)
        return self._copied(piece, size is None or size < 0 or (not piece and size != 0))

    def read1(self, size: int = -1, /) -> Content:
        piece = self.__wrapped__.read1(size)
        return self._copied(piece, not piece and size != 0)

    def readline(self, size: int = -1, /) -> Content:
        piece = self.__wrapped__.readline(size)
        return self._copied(piece, not piece and size != 0)

    def readinto(self, buffer: bytearray | memoryview, /) -> int:
        count: int = self.__wrapped__.readinto(buffer)
        self._copied(bytes(memoryview(buffer).cast("B")[: count or 0]), count == 0 and len(buffer) > 0)
        return count

    def readlines(self, hint: int = -1, /) -> list[Content]:
        lines: list[Content] = self.__wrapped__.readlines(hint)
        self._copied(lines[0][:0].join(lines) if lines else b"", hint <= 0 or not lines)  # type: ignore[arg-type]
        return lines

    def __iter__(self) -> Iterator[Content]:
        return self

    def __next__(self) -> Content:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.__wrapped__.close()
        self._self_recorded.closed(self._self_name)


class _Recorded:
    """Watches a real process. Its methods stand around those of `Popen` that have the same names."""

    def __init__(self, process: Process, popen: Popen) -> None:
        self._process = process
        self._busy: set[int] = set()
        """The threads in which `Popen` is calling its own methods."""
        self._open = {name for name in _PIPES if getattr(popen, name)}
        process.unread = {*self._open}
        for name in self._open:
            setattr(popen, name, _CopyingPipe(getattr(popen, name), name, self))

    @property
    def _inside(self) -> bool:
        return threading.get_ident() in self._busy

    def copy(self, pipe: str, piece: Content | None, last: bool) -> None:
        if not self._inside:
            self._process.add(pipe, piece or b"")
            if last:
                self._process.unread.discard(pipe)
                self.closed(pipe)

    def closed(self, pipe: str) -> None:
        self._open.discard(pipe)
        self._end_if_over()

    def _end_if_over(self) -> None:
        process = self._process
        if self._inside or self._open or process.returncode is None:
            return
        if isinstance(timeout := process.error, subprocess.TimeoutExpired):
            for pipe in process.unread:
                process.add(pipe, getattr(timeout, pipe) or b"")
            # The agent waited again, and the program ended by itself.
            process.error = timeout if process.returncode < 0 else None
        process.end()

    def _waiting(self, popen: Popen, wait: Callable[[], Any]) -> Any:
        process = self._process
        self._busy.add(threading.get_ident())
        try:
            return wait()
        except subprocess.TimeoutExpired as timeout:
            process.protocol["timeouts"], process.error = process.protocol.get("timeouts", 0) + 1, timeout
            raise
        finally:
            self._busy.discard(threading.get_ident())
            process.returncode = popen.returncode

    def communicate(self, popen: Popen, original: Original, input: object = None, timeout: object = None) -> object:
        results = self._waiting(popen, lambda: original(input, timeout))
        self._open = {*self._process.unread}
        for pipe, content in zip(_PIPES, results, strict=True):
            if content is not None:
                self.copy(pipe, content, last=True)
        self._end_if_over()
        return results

    def wait(self, popen: Popen, original: Original, timeout: object = None) -> object:
        if self._inside:
            return original(timeout)
        code = self._waiting(popen, lambda: original(timeout))
        self._end_if_over()
        return code

    def poll(self, popen: Popen, original: Original) -> object:
        code, process = original(), self._process
        if code is None and not self._inside:
            process.protocol["polls"] = process.protocol.get("polls", 0) + 1
        process.returncode = code
        self._end_if_over()
        return code

    def send_signal(self, popen: Popen, original: Original, sig: int) -> None:
        self._waiting(popen, lambda: original(sig))


class _ReplayedPipe(io.RawIOBase):
    def __init__(self, outcome: Outcome, name: str) -> None:
        self._outcome, self._content = outcome, io.BytesIO(outcome.read(name))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        count = self._content.readinto(buffer)
        if not count and self._outcome.partial:
            ask_for_the_rest(self._outcome.call)
        return count

    def fileno(self) -> int:
        """What the agent read from the descriptor itself was not seen."""
        ask_for_the_rest(self._outcome.call)


class _Replayed:
    """Makes a `Popen` with no process behind it. It is still running for as many polls and waits as it was."""

    def __init__(self, outcome: Outcome, popen: Popen, given: dict[str, Any]) -> None:
        self._outcome = outcome
        self._timeouts, self._polls = outcome.protocol.get("timeouts", 0), outcome.protocol.get("polls", 0)
        text = any(given.get(name) for name in ("text", "universal_newlines", "encoding", "errors"))
        attributes = vars(popen)
        attributes.update(args=given["args"], pid=NO_PID, returncode=None, text_mode=text, _sigint_wait_secs=0)
        attributes.update(encoding=given.get("encoding"), errors=given.get("errors"))
        for name in ("stdin", *_PIPES):
            pipe: Any = None
            if given.get(name) == subprocess.PIPE:
                pipe = io.BytesIO() if name == "stdin" else io.BufferedReader(_ReplayedPipe(outcome, name))
                pipe = io.TextIOWrapper(pipe, "utf-8", "replace") if text else pipe
            attributes[name] = pipe

    def communicate(self, popen: Popen, _: Original, input: object = None, timeout: float | None = None) -> object:
        self.wait(popen, _, timeout)
        return tuple(pipe and pipe.read() for pipe in (popen.stdout, popen.stderr))

    def wait(self, popen: Popen, _: Original, timeout: float | None = None) -> int:
        outcome = self._outcome
        if timeout is not None and self._timeouts:
            self._timeouts -= 1
            raise subprocess.TimeoutExpired(popen.args, timeout, *(outcome.read(pipe) or None for pipe in _PIPES))
        if outcome.returncode is None:
            ask_for_the_rest(outcome.call)
        popen.returncode = outcome.returncode
        return outcome.returncode

    def poll(self, popen: Popen, _: Original) -> int | None:
        if self._polls and popen.returncode is None:
            self._polls -= 1
            return None
        return self.wait(popen, _)

    def send_signal(self, popen: Popen, _: Original, sig: int) -> None:
        return


def _input_of_run() -> object:
    """`subprocess.run` gives its input only once the program has started, and the step begins before that."""
    frame: FrameType | None = sys._getframe(2)
    for _ in range(4):
        if frame and frame.f_code.co_name == "run" and frame.f_globals is vars(subprocess):
            return frame.f_locals.get("input")
        frame = frame and frame.f_back
    return None


def _init(_: Scope, original: Original, popen: Popen, /, *args: Any, **kwargs: Any) -> None:
    try:
        given = _SIGNATURE.bind(popen, *args, **kwargs).arguments
    except TypeError:
        given = {}
    # An iterator of arguments can be read only once.
    readable = isinstance(given.get("args"), str | bytes | os.PathLike | list | tuple)
    process = begin_process(given["args"], given.get("cwd"), given.get("env"), _input_of_run()) if readable else None
    if process and process.call.answer is not None:
        setattr(popen, _STATE, _Replayed(Outcome(process.call, process.call.take_answer()), popen, given))
        return
    with starting(process):
        original(*args, **kwargs)
    if process:
        setattr(popen, _STATE, _Recorded(process, popen))


def _through_state(name: str) -> Callable[..., object]:
    # A process may outlive its run, or be waited for in a thread that has none.
    @also_outside
    def method(_: Scope | None, original: Original, popen: Popen, /, *args: object, **kwargs: object) -> object:
        state = getattr(popen, _STATE, None)
        return getattr(state, name)(popen, original, *args, **kwargs) if state else original(*args, **kwargs)

    return method


def _system(command: Text, original: Callable[[Text], int] = os.system) -> int:
    process = begin_process(command)
    if process and process.call.answer is not None:
        code = Outcome(process.call, process.call.take_answer()).returncode or 0
        return code << 8 if code >= 0 else -code
    with starting(process):
        status = original(command)
    if process:
        process.returncode = os.waitstatus_to_exitcode(status) if status >= 0 else None
        process.end()
    return status


def install() -> None:
    patch_attribute(subprocess.Popen, "__init__", _init)
    for name in ("communicate", "wait", "poll", "send_signal"):
        patch_attribute(subprocess.Popen, name, _through_state(name))
    os.system = _system
