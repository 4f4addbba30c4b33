"""One subprocess as a step, and back. It knows no way to start one."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType

from ....schemas import ProtocolFacts, Step, Value
from ...credentials import REMOVED
from ...seam import Call
from .. import (
    LARGEST_CONTENT,
    accounted_for,
    agents_scope,
    ask_for_the_rest,
    begin_outside,
    end_outside,
    note_too_large,
    outside_scope,
    stored,
)

Text = str | bytes | os.PathLike[str] | os.PathLike[bytes]

NO_PID = 2**31 - 1
"""A replayed process's id. No process has it, so a signal that the code sends there reaches nobody."""


def _library_is_loading() -> bool:
    """Some run a program as they are imported. That happens once in a process, and so not again in its replay."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return "-packages/" in code.co_filename
        frame = frame.f_back
    return False


def begin_process(
    args: Text | Iterable[Text], cwd: Text | None = None, env: Mapping[str, str] | None = None, stdin: Value = None
) -> "Process | None":
    """None if the program is to be started unrecorded."""
    scope = None if agents_scope() is None or _library_is_loading() else outside_scope("process")
    # A run that was recorded without them has its programs executed, in replay's sandbox.
    if scope is None or (scope.handler.replaying and not scope.handler.recorded("process")):
        return None
    scrubber = scope.handler.scrubber
    try:
        scrubber.remember_variables((os.fsdecode(name), os.fsdecode(value)) for name, value in (env or {}).items())
        if isinstance(args, str | bytes | os.PathLike):
            input: dict[str, Value] = {"args": scrubber.text(os.fsdecode(args), command=True)}
        else:
            input = {"args": scrubber.command([os.fsdecode(arg) for arg in args])}
        if cwd is not None:
            input["cwd"] = os.fsdecode(cwd)
    except TypeError:
        return None  # Starting it raises the same, in better words.
    if isinstance(stdin, str | bytes) and len(stdin) <= LARGEST_CONTENT:
        reads_password = "password-stdin" in str(input["args"]) or "--with-token" in str(input["args"])
        input["stdin"] = REMOVED if reads_password else stored(stdin, scrubber)
    call = begin_outside(scope, "process", "run", input)
    return Process(call) if call else None


@contextlib.contextmanager
def starting(process: "Process | None") -> Iterator[None]:
    """An exception, such as for a missing program, ends the step."""
    try:
        with accounted_for():
            yield
    except BaseException as error:
        if process:
            end_outside(process.call, error=error)
        raise
    if process:
        # One that is left running, or whose pipes are left open, is stored when the run ends.
        process.call.handler.at_end.append(process.end)


class Process:
    """Keeps a copy of what the agent reads from a program."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.returncode: int | None = None
        self.protocol: ProtocolFacts = {}
        self.error: BaseException | None = None
        self.unread: set[str] = set()
        """The pipes whose end the agent has not seen."""
        self._pieces: dict[str, list[bytes]] = {}
        self._size = 0

    def add(self, pipe: str, piece: bytes | str) -> None:
        self._size += len(piece)
        if self._size > LARGEST_CONTENT:
            self._pieces.clear()
        else:
            data = piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else bytes(piece)
            self._pieces.setdefault(pipe, []).append(data)

    def end(self) -> None:
        call = self.call
        if call.ended:
            return
        with contextlib.suppress(ValueError):
            call.handler.at_end.remove(self.end)
        try:
            if too_large := self._size > LARGEST_CONTENT:
                note_too_large(call, "a program's output")
            output: dict[str, Value] = {"returncode": self.returncode}
            output |= {pipe: stored(b"".join(pieces), call.handler.scrubber) for pipe, pieces in self._pieces.items()}
            self._pieces.clear()
            partial = too_large or bool(self.unread)
            failure = call.handler.failure(self.error) if self.error else None
            call.finish(output, failure, {"protocol": self.protocol}, exit_code=self.returncode, partial=partial)
        except Exception as fault:
            call.handler.note_fault(fault)


class Outcome:
    """What a recorded program did. Making one raises the exception of a program that did not start."""

    def __init__(self, call: Call, step: Step) -> None:
        output = call.handler.revive(step.output)
        if not isinstance(output, dict):
            call.handler.result(step)
            ask_for_the_rest(call)
        self.call, self.partial, self._output = call, step.partial, output
        self.protocol = step.meta.get("protocol", {})
        # A twin keeps the exit code in the skeleton. A result that the user has set has no protocol.
        self.returncode: int | None = step.exit_code if "protocol" in step.meta else output.get("returncode", 0)

    def read(self, pipe: str) -> bytes:
        content = self._output.get(pipe) or b""
        return content if isinstance(content, bytes) else str(content).encode("utf-8", "surrogatepass")
