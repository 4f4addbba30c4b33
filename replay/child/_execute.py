"""Sets the process up, loads the user's code and calls it."""

import asyncio
import importlib
import importlib.util
import inspect
import os
import resource
import runpy
import signal
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ...recorder import _runs
from ...recorder._api import AGENT_MARK, TOOL_MARK, finish_tool
from ...recorder._code import Entry
from ...recorder._failures import describe
from ...recorder._script import run_script
from ...recorder._seam import Scope
from ...recorder._wrapping import with_arguments
from ...schemas._recording import Code
from ...schemas._values import unpack
from .._bundle import unpack_recording
from . import _guards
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
        observer = Observer(root / CODE, job.observe, report) if job.observe else None
        player = Player(unpack_recording((root / RECORDING).read_bytes()), job, root, report, observer)
        sys.path[:0] = [str(root / CODE / folder) for folder in code.import_roots] + [str(root / LIBRARIES)]
        _runs.install()
        if job.guards:
            _guards.install(**job.guards)
        if job.tools:
            _call_tools(player, _load(code, root / CODE))
        else:
            _call_entry(player, code, root / CODE)
        report.stop("no entry")
    except BaseException as error:
        report.stop(
            "memory" if isinstance(error, MemoryError) else "error", error=describe(error, root / CODE).stored()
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


def _load(code: Code, folder: Path) -> ModuleType:
    file = folder / code.file
    if code.module:
        path = code.module.replace(".", "/")
        for root in code.import_roots:
            if file in (folder / root / f"{path}.py", folder / root / path / "__init__.py"):
                return importlib.import_module(code.module)
    spec = importlib.util.spec_from_file_location(code.module or file.stem, file)
    assert spec and spec.loader
    # It was `__main__` in the run, and its classes were recorded under that name.
    module = sys.modules[spec.name] = sys.modules["__main__"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _call_entry(player: Player, code: Code, folder: Path) -> None:
    """The player stops the process when the run's root step ends."""
    file = folder / code.file

    def scope_for(entry: Entry | None) -> Scope:
        ours = entry is not None and entry.file == file and entry.function == code.function
        return Scope(player, lane="" if ours else player.OTHER_AGENT)

    _runs.outside_a_run = scope_for
    sys.argv = [str(file)]
    if code.function is None:
        run_script(file, [str(arg) for arg in player.arguments().get("args", [])], _runs.Labels())
        return
    function: Any = _load(code, folder)
    for name in code.function.split("."):
        function = getattr(function, name, None)
    # Only an @agent is ever called: a bundle must not be able to name any function that it likes.
    if hasattr(function, AGENT_MARK) and "self" not in inspect.signature(function).parameters:
        args, kwargs = with_arguments(function, (), {}, player.arguments())
        _drive(function(*args, **kwargs))
    else:
        # A method or a closure. The file's own main block may build it and call it.
        try:
            runpy.run_path(str(file), run_name="__main__")
        except (Exception, SystemExit):
            return


def _drive(result: Any) -> Any:
    async def drain() -> list[Any]:
        return [item async for item in result]

    if inspect.iscoroutine(result):
        return asyncio.run(result)
    if inspect.isasyncgen(result):
        return asyncio.run(drain())
    return list(result) if inspect.isgenerator(result) else result


def _call_tools(player: Player, module: ModuleType) -> NoReturn:
    functions = {
        getattr(value, TOOL_MARK, {}).get("name", name): value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and not name.startswith("_")
        if hasattr(value, TOOL_MARK) or inspect.unwrap(value).__code__.co_filename.startswith(str(player.code_folder))
    }
    for step in player.steps_outside_tools():
        function = functions.get(step.name) if step.kind == "tool" else None
        call = player.begin_recorded(step, execute=function is not None)
        if function is None or call.answer is not None:
            call.finish()
            continue
        mark = getattr(function, TOOL_MARK, None)
        function = function.__wrapped__ if mark else function  # type: ignore[attr-defined]
        try:
            given = player.revive(step.input)
            args, kwargs = ((), given) if isinstance(given, dict) else (() if given is None else (given,), {})
            args, kwargs = with_arguments(function, args, {}, kwargs | (call.changed or {}))
            with call.inside():
                result = _drive(function(*args, **kwargs))
        except Exception as error:
            call.fail(error)
        else:
            finish_tool(call, result, mark and mark["failed"])
    player.report.stop("done")
