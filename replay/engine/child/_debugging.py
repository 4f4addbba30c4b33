"""Opens pdb in the frame where a step failed."""

import pdb
import sys
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

from ....recorder.seam import Call
from ....schemas import Failure


class _Pdb(pdb.Pdb):
    left = False

    def set_quit(self) -> None:
        self.left = True
        super().set_quit()


class Debugger:
    def __init__(self, code_folder: Path, masked: bool) -> None:
        self._prefix, self._masked = str(code_folder), masked
        self._error: BaseException | None = None
        self._returns: list[tuple[FrameType, int, Any]] = []
        self._left = False

    def watch(self) -> None:
        """A step that returns its error leaves no traceback, so the frames that return are kept."""

        def note(frame: FrameType, event: str, value: Any) -> None:
            if event == "return" and frame.f_code.co_filename.startswith(self._prefix):
                self._returns = [*self._returns[-20:], (frame, frame.f_lineno, value)]

        sys.setprofile(note)

    def raised(self, error: BaseException) -> None:
        self._error = error

    def stop_at(self, call: Call, failure: Failure, output: Any) -> None:
        sys.setprofile(None)
        if failure.module and self._error:
            frames, trace = [], self._error.__traceback__
            while trace:
                frames.append((trace.tb_frame, trace.tb_lineno))
                trace = trace.tb_next
            frames = [(frame, line) for frame, line in frames if frame.f_code.co_filename.startswith(self._prefix)]
        else:
            frames = [(frame, line) for frame, line, value in reversed(self._returns) if value is output]
        trace = None
        for frame, line in reversed(frames):
            trace = TracebackType(trace, frame, frame.f_lasti, line)
        if trace is None or self._left:
            return
        message = failure.message.encode("unicode_escape").decode()[:500]
        print(f"\n{call.kind} {call.name} failed: {failure.type}: {message}")
        print(f"The values here are {'mocks' if self._masked else 'real'}. `c` goes on, `q` leaves the debugger.")
        debugger = _Pdb(nosigint=True, readrc=False)
        debugger.reset()
        debugger.interaction(None, trace)
        sys.settrace(None)
        self._left = debugger.left
