"""Keeps what the code reads from a database while it is imported, since a replay imports it again.

That happens once in a process, before any run. So each later run gets a copy, under one step named `AT_IMPORT`.
"""

import contextlib
import functools
import linecache
import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from types import FrameType

from ....schemas import AT_IMPORT, Address, BadInput, Failure, Step, Value, pack, snapshot
from ...seam import Call, Handler, current, describe_error, is_own_work
from .. import is_turned_off
from ._answers import Answer, output_and_meta
from ._requests import Request

MOST_STEPS = 500
MOST_BYTES = 1 << 20

_MAIN_GUARD = re.compile(r"""if\s+__name__\s*==\s*["']__main__["']""")
_READS = frozenset({"SELECT", "WITH", "VALUES", "TABLE", "SHOW", "PRAGMA", "CALL", "FETCH"})
# What `create_all` asks. If it finds no table, it creates one, and that too is only answered.
_ABOUT_TABLES = re.compile(r"\bpragma\b|\bsqlite_\w*(?:master|schema)\b|\bpg_catalog\.|\binformation_schema\.", re.I)


@dataclass(repr=False)
class _Kept:
    file: str
    request: Request
    input: Value
    output: Value
    error: Failure | None


@dataclass(repr=False)
class _Imports:
    kept: list[_Kept] = field(default_factory=list)
    size: int = 0
    open: bool = True
    """Until the first run, or the limit. After that a server is serving, and what it reads belongs to its clients."""


_imports = _Imports()


def _is_read(request: Request) -> bool:
    return request.kind == "redis" or request.name in _READS


@functools.cache
def _main_guard(file: str) -> int:
    """The line of `if __name__ == "__main__"`. A replay does not need what comes after it."""
    lines = enumerate(linecache.getlines(file), 1)
    return next((number for number, line in lines if _MAIN_GUARD.match(line)), sys.maxsize)


def _file_being_imported() -> str | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and not (
        frame.f_code.co_name == "<module>" and frame.f_code.co_filename == frame.f_globals.get("__file__")
    ):
        frame = frame.f_back
    if frame is None:
        return None
    path = PurePath(frame.f_code.co_filename)
    if frame.f_globals.get("__name__") == "__main__" and frame.f_lineno >= _main_guard(str(path)):
        return None
    return f"{path.parent.name}/{path.name}" if path.stem == "__init__" else path.name


def importing_file(request: Request) -> str | None:
    """The file whose import makes this request, if its answer is to be kept."""
    if not _imports.open or not _is_read(request) or current() or is_turned_off(request.kind, request.address):
        return None
    return None if is_own_work() else _file_being_imported()


def keep(file: str, request: Request, pages: Callable[[], Iterable[Answer]], error: Exception | None = None) -> None:
    """If this fails, a replay says that it lacks the answer. The user's import goes on."""
    with contextlib.suppress(Exception):
        for page in pages():
            _imports.size += len(pack(page))
            if _imports.size > MOST_BYTES or len(_imports.kept) >= MOST_STEPS:
                _imports.open = False
                return
            failure = describe_error(error, None) if error else None
            _imports.kept.append(_Kept(file, request, snapshot(request.input()), snapshot(page), failure))
            request = request.continued()


def attach_imports(root: Call) -> None:
    _imports.open = False
    handler = root.handler
    if handler.replaying:
        if any(step.name == AT_IMPORT for step in handler.waiting(root, "sql")):
            root.scope.begin("sql", AT_IMPORT).finish()
        return
    # The run may have nothing to do with this data, and a lower tier than it.
    addresses: set[Address] = set(filter(handler.covers, {kept.request.address for kept in _imports.kept}))
    if not addresses:
        return
    for address in addresses:
        handler.touch(address)
    with root.scope.begin("sql", AT_IMPORT) as call:
        for kept in _imports.kept:
            request = kept.request
            if request.address in addresses:
                output, meta = output_and_meta(kept.output)
                meta.setdefault("protocol", {})["module"] = kept.file
                call.scope.begin(request.kind, request.name, kept.input).finish(output, kept.error, meta)


@functools.cache
def _recorded(handler: Handler) -> dict[tuple[str, str, str], deque[Step]]:
    """By file and verb, not by text: a twin's statements are masked."""
    steps: dict[tuple[str, str, str], deque[Step]] = defaultdict(deque)
    for step in [*handler.recorded("sql"), *handler.recorded("redis")]:
        if file := step.meta.get("protocol", {}).get("module"):
            steps[file, step.kind, step.name].append(step)
    return steps


def upcoming_at_import(handler: Handler, request: Request) -> deque[Step]:
    return _recorded(handler)[_file_being_imported() or "", request.kind, request.name]


def answer_at_import(handler: Handler, request: Request) -> Step | None:
    """In a replay, before the run. None if any answer will do."""
    if steps := upcoming_at_import(handler, request):
        # A replay may import a file twice, as its main module and under its name.
        steps.rotate(-1)
        return steps[-1]
    if not _is_read(request) or _ABOUT_TABLES.search(request.text) or request.name == "PING":
        return None
    raise BadInput(
        f"The code sent a {request.name} to a database before the run, and the recording lacks its answer. "
        "Label that database in the manifest, or read it inside the run."
    )
