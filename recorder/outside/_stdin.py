"""Makes what a script reads from standard input a step, so that a replay can answer it."""

import builtins
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, Self

from ..seam import current


def _step(read: Callable[[], Any]) -> Any:
    scope = current()
    if scope is None or scope.call is None:
        return read()
    with scope.begin("input", "stdin") as call:
        if call.answer is not None:
            return call.result()
        text = read()
        call.finish(text)
        return text


class _Stdin:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int | None = -1, /) -> Any:
        return _step(lambda: self._stream.read(size))

    def readline(self, size: int = -1, /) -> Any:
        return _step(lambda: self._stream.readline(size))

    def readlines(self, hint: int = -1, /) -> Any:
        return _step(lambda: self._stream.readlines(hint))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()


@contextlib.contextmanager
def recorded_stdin() -> Iterator[None]:
    stream, ask = sys.stdin, builtins.input

    def read_line(prompt: object) -> str | None:
        # `input` reads through `sys.stdin` unless that is a terminal, which would make a second step.
        ours, sys.stdin = sys.stdin, stream if isinstance(sys.stdin, _Stdin) else sys.stdin
        try:
            return ask(prompt)
        except EOFError:  # The end of the input is no failure of this step.
            return None
        finally:
            sys.stdin = ours

    def input(prompt: object = "", /) -> str:
        # What is typed at a debugger's prompt is no input of the script's.
        bdb = sys.modules.get("bdb")
        debugging = bdb and isinstance(sys._getframe(1).f_locals.get("self"), bdb.Bdb)
        line: str | None = read_line(prompt) if debugging else _step(lambda: read_line(prompt))
        if line is None:
            raise EOFError("EOF when reading a line")
        return line

    sys.stdin, builtins.input = stream and _Stdin(stream), input
    try:
        yield
    finally:
        sys.stdin, builtins.input = stream, ask
