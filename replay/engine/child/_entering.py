"""Loads the user's code and calls it."""

import asyncio
import contextlib
import importlib
import importlib.util
import inspect
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ....recorder.api import run_as_main, run_script
from ....recorder.run import Entry, Labels, replay_instead
from ....recorder.seam import AGENT_MARK, TOOL_MARK, Scope, finish_tool, stream_in, with_arguments
from ....schemas import Code, Step, unstored
from ._job import Job
from ._player import Player
from ._reviving import client_for


def enter(player: Player, job: Job, code: Code, folder: Path) -> None:
    """Returns only if it found no way in. The player stops the process when the run's root step ends."""
    file = folder / code.file

    def scope_for(entry: Entry | None) -> Scope:
        if job.tools and entry is None:
            raise SystemExit  # The module has come to its `with record():`, so its tools are defined.
        ours = not job.tools and entry is not None and entry.file == file and entry.function == code.function
        return Scope(player, lane="" if ours else player.OTHER_AGENT)

    replay_instead(scope_for)
    sys.argv = [str(file)]
    if job.way == "alone":
        # Loading a script would run it, outside any run.
        if code.function is not None:
            _load(code, folder)
        _call_tools(player, _marked_tools(folder, job.rerun))
    elif job.tools:
        functions = _functions_of(_load(code, folder), folder)
        _call_tools(player, lambda step: functions.get(step.name))
    elif code.function is None:
        if job.way == "call":
            run_script(file, [str(arg) for arg in player.arguments().get("args", [])], Labels())
    else:
        if job.way == "main":
            _run_main_block(code, folder)
        _call_agent(player, _load(code, folder), code.function, with_defaults=job.way == "main")


def _is_importable(code: Code, folder: Path) -> bool:
    path = (code.module or "").replace(".", "/")
    places = [folder / root / name for root in code.import_roots for name in (f"{path}.py", f"{path}/__init__.py")]
    return bool(code.module) and folder / code.file in places


def _load(code: Code, folder: Path) -> ModuleType:
    file = folder / code.file
    if code.module and _is_importable(code, folder):
        return importlib.import_module(code.module)
    spec = importlib.util.spec_from_file_location(code.module or file.stem, file)
    assert spec and spec.loader
    # It was `__main__` in the run, and its classes were recorded under that name.
    module = sys.modules[spec.name] = sys.modules["__main__"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (SystemExit, IndexError, EOFError):
        # A file with no main guard ends by asking for its arguments. By then it has defined what replay calls.
        if code.function and code.function.split(".")[0] not in vars(module):
            raise
    return module


def _run_main_block(code: Code, folder: Path) -> None:
    """It may build the objects that the agent needs, and call it. The recorded arguments then replace its own."""
    with contextlib.suppress(Exception, SystemExit):
        if code.module and _is_importable(code, folder):
            runpy.run_module(code.module, run_name="__main__", alter_sys=True)
        else:
            run_as_main(folder / code.file)


def _call_agent(player: Player, module: ModuleType, name: str, *, with_defaults: bool) -> None:
    """A method's object is made anew if its class takes no arguments, or, `with_defaults`, needs none."""
    owner: Any = None
    function: Any = module
    for part in name.split("."):
        owner, function = function, getattr(function, part, None)
    # Only an @agent is ever called: a bundle must not be able to name any function that it likes.
    if not hasattr(function, AGENT_MARK):
        return
    if _is_method(function):
        if not isinstance(owner, type) or (not with_defaults and inspect.signature(owner).parameters):
            return
        try:
            function = function.__get__(owner())
        except Exception:
            return
    args, kwargs = with_arguments(function, (), {}, player.arguments())
    _drive(function(*args, **kwargs), player)


def _is_method(function: Any) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == "self"


def _drive(result: Any, player: Player) -> Any:
    """Does with a result what the code's caller did: awaits it, and drains its stream."""

    async def in_loop() -> Any:
        try:
            value = await result if inspect.iscoroutine(result) else result
            if inspect.isasyncgen(stream := stream_in(value)):
                return [item async for item in stream]
            return list(stream) if stream else value
        finally:
            if player.is_lingering:
                await asyncio.Event().wait()  # The tasks that outlived the run need their loop.

    stream = stream_in(result)
    if inspect.iscoroutine(result) or inspect.isasyncgen(stream):
        return asyncio.run(in_loop())
    return list(stream) if stream else result


def _functions_of(module: ModuleType, folder: Path) -> dict[str, Any]:
    return {
        getattr(value, TOOL_MARK, {}).get("name", name): value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and not name.startswith("_")
        if hasattr(value, TOOL_MARK) or inspect.unwrap(value).__code__.co_filename.startswith(str(folder))
    }


def _marked_tools(folder: Path, rerun: list[str]) -> Callable[[Step], Any]:
    """Finds a step's `rerun` tool among the code's modules, if it can be called with what was recorded."""
    modules = [
        m for m in list(sys.modules.values()) if str(getattr(m, "__dict__", {}).get("__file__")).startswith(str(folder))
    ]
    tools = {v for m in modules for v in vars(m).values() if inspect.isfunction(v) and hasattr(v, TOOL_MARK)}

    def find(step: Step) -> Any:
        named = [function for function in tools if getattr(function, TOOL_MARK)["name"] == step.name]
        if len(named) != 1 or any(client_for(value) is value for value in unstored(step.input)):
            return None
        return named[0] if getattr(named[0], TOOL_MARK)["rerun"] or step.name in rerun else None

    return find


def _by_position(function: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Arguments whose names are mocks fill the parameters that are left."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return given
    left = (name for name in parameters if name not in given)
    return {name if name in parameters else next(left, name): value for name, value in given.items()}


def _call_tools(player: Player, find: Callable[[Step], Any]) -> NoReturn:
    for step in player.steps_outside_tools():
        function = find(step) if step.kind == "tool" else None
        call = player.begin_recorded(step, execute=function is not None)
        if function is None or call.answer is not None:
            call.finish()
            continue
        mark = getattr(function, TOOL_MARK, None)
        function = function.__wrapped__ if mark else function
        args: tuple[Any, ...]
        try:
            if isinstance(step.input, dict):
                args, kwargs = (), player.revive_arguments(step.input)
                kwargs = _by_position(function, kwargs) if player.names_are_mocks else kwargs
            else:
                args, kwargs = () if step.input is None else (player.revive(step.input),), {}
            args, kwargs = with_arguments(function, args, {}, kwargs | (call.changed or {}))
            with call.inside():
                result = _drive(function(*args, **kwargs), player)
        except Exception as error:
            call.fail(error)
        else:
            finish_tool(call, result, mark and mark["failed"])
    player.report.stop("done")
