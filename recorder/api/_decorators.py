"""The capture API."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, overload

from ...schemas import BadInput, Manifest, Mount
from .. import run
from ..integrations import install
from ..run import Entry, Labels, agent_step, export_live, mount_one
from ..seam import AGENT_MARK, TOOL_MARK, Call, Handler, argument_namer, current, current_handler, finish_tool, wrap

F = TypeVar("F", bound=Callable[..., Any])
ManifestLike = Manifest | str | os.PathLike[str]


class Run:
    """The run that `record` yields."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    @property
    def id(self) -> str:
        return self._handler.run_id

    @property
    def tier(self) -> str:
        """It can rise while the run goes on."""
        return self._handler.tier

    def __repr__(self) -> str:
        return f"Run(id={self.id!r}, tier={self.tier!r})"


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    rerun: bool = False,
    tier: str | None = None,
    failed: Callable[[Any], bool] | None = None,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    rerun: bool = False,
    tier: str | None = None,
    failed: Callable[[Any], bool] | None = None,
) -> F | Callable[[F], F]:
    """Record each call of a function as a tool step. Outside a run it stays a plain function.

    Args:
        name: The step's name. By default, the function's.
        rerun: Replay may execute it. Otherwise its result comes from the recording, so a side effect happens once.
        tier: The tier of what it returns. Calling it raises the run's tier to that.
        failed: Says whether a result is a failure, in place of the default rule. An exception is always one.
    """

    def decorate(function: F) -> F:
        if hasattr(function, "on_invoke_tool"):
            # An Agents SDK tool. Its integration records the calls, and reads these options.
            own_name = name or getattr(function, "name", None)
            setattr(function, TOOL_MARK, {"name": own_name, "rerun": rerun, "tier": tier, "failed": failed})
            return function
        step_name = name or _name_of(function, "tool")
        named = argument_namer(function)

        def opening(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
            scope = current()
            if scope is None:
                return None
            if tier is not None:
                scope.handler.raise_tier(tier, f"tool {step_name}")
            return scope.begin("tool", step_name, named(args, kwargs), rerun=rerun)

        def closing(call: Call, result: Any) -> None:
            finish_tool(call, result, failed)

        wrapped: F = wrap(function, opening, closing)
        setattr(wrapped, TOOL_MARK, {"name": step_name, "rerun": rerun, "tier": tier, "failed": failed})
        return wrapped

    return decorate if function is None else decorate(function)


@overload
def agent(function: F, /) -> F: ...
@overload
def agent(
    *, name: str | None = None, manifest: ManifestLike | None = None, tier: str | None = None
) -> Callable[[F], F]: ...
def agent(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    manifest: ManifestLike | None = None,
    tier: str | None = None,
) -> F | Callable[[F], F]:
    """Record each call of a function as one run that can be replayed. Inside another run it is a step of that run.

    Args:
        name: The run's name. By default, the function's.
        manifest: A `Manifest` or its path, relative to the current folder or else to the function's file.
        tier: The run's least tier. A run with no label at all gets the top tier.
    """

    def decorate(function: F) -> F:
        run_name = name or _name_of(function, "agent")
        named = argument_namer(function)
        entry = _entry_of(function)

        def opening(args: tuple[Any, ...], kwargs: dict[str, Any]) -> contextlib.AbstractContextManager[Call]:
            install()
            labels = Labels(_manifest(manifest, entry), tier)
            return agent_step(run_name, named(args, kwargs), labels, entry)

        wrapped: F = wrap(function, opening, Call.finish)
        setattr(wrapped, AGENT_MARK, entry)
        return wrapped

    return decorate if function is None else decorate(function)


@contextlib.contextmanager
def record(
    name: str = "run", *, manifest: ManifestLike | None = None, tier: str | None = None, session: str | None = None
) -> Iterator[Run]:
    """Record a block as one run. It has no entry point, so replay executes only the tools that `--tools` names.

    Args:
        name: The run's name, which every reader of the store can see.
        manifest: A `Manifest` or its path.
        tier: The run's least tier. A run with no label at all gets the top tier.
        session: Names a conversation. The run inherits the tier and retention of the earlier runs in it.
    """
    install()
    with agent_step(name, None, Labels(_manifest(manifest, None), tier, session)) as call, call.inside():
        yield Run(call.handler)


def workspace() -> Path:
    """The private folder that holds the current run's mounts. It is removed when the run ends."""
    return current_handler("workspace()").folder("workspace")


def outputs() -> Path:
    """The folder for the current run's artifacts."""
    return current_handler("outputs()").folder("outputs")


def mount(what: Mount | ManifestLike, /) -> Path:
    """Add inputs to the current run through the mount gate. They can raise its tier and shorten its retention.

    Returns the path of a `Mount` in the workspace, or for a manifest the workspace itself.
    """
    handler = current_handler("mount()")
    if isinstance(what, Mount):
        return mount_one(handler, what)
    handler.mount(what if isinstance(what, Manifest) else Path(what))
    return handler.folder("workspace")


def export(*files: str | os.PathLike[str], to: str | os.PathLike[str]) -> list[str]:
    """Send files of the current run through the export gate: all of them or none. Returns where they went.

    A refusal raises `Refused` and removes the run's workspace. A replay sends nothing.

    Args:
        files: Paths in `outputs()` or `workspace()`, or relative to them.
        to: A destination that the policy names. Any other folder accepts only the lowest tier.
    """
    if not files:
        raise BadInput("export() needs at least one file. Name a file in outputs().")
    return export_live(current_handler("export()"), files, to)


def join_session(name: str) -> None:
    """Continue a conversation: the current run inherits the tier and retention of the earlier runs in it."""
    run.join_session(current_handler("join_session()"), name)


def _name_of(function: Callable[..., Any], decorator: str) -> str:
    if not callable(function):
        raise BadInput(f"@{decorator} takes its options by keyword, as in @{decorator}(name=...).")
    return str(getattr(function, "__name__", type(function).__name__))


def _entry_of(function: Callable[..., Any]) -> Entry | None:
    """None for a function that replay could not find again, such as one typed at a prompt."""
    function = inspect.unwrap(function)
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    if not file.endswith(".py") or not os.path.isfile(file):
        return None
    spec = getattr(sys.modules.get(function.__module__), "__spec__", None)
    return Entry(Path(os.path.abspath(file)), spec.name if spec else None, function.__qualname__)


def _manifest(given: ManifestLike | None, entry: Entry | None) -> Manifest | Path | None:
    if given is None or isinstance(given, Manifest):
        return given
    path = Path(given)
    beside = entry.file.parent / path if entry else path
    return beside if not path.exists() and beside.exists() else path
