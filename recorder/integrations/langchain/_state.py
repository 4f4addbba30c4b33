"""What the LangChain and OpenSandbox captures remember during a run."""

import contextlib
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ...seam import Handler


@dataclass(repr=False)
class RunState:
    names: set[str] = field(default_factory=set)
    """The nodes and state keys of the graphs that have started."""
    sandboxes: dict[str, Any] = field(default_factory=dict)


_states: "weakref.WeakKeyDictionary[Handler, RunState]" = weakref.WeakKeyDictionary()


def state_of(handler: Handler) -> RunState:
    return _states.setdefault(handler, RunState())


@dataclass(repr=False)
class Operation:
    """A step that stands for the sandbox traffic under it, which is not recorded again."""

    admitted: list[bytes] = field(default_factory=list)
    """What has passed the mount gate on its way down to the sandbox."""
    labelled: bool = False
    """The run has inherited the sandbox's labels."""


operation: ContextVar[Operation | None] = ContextVar("tracemask_sandbox_operation", default=None)
tool_input: ContextVar[Any] = ContextVar("tracemask_tool_input", default=None)
"""The arguments of the LangChain tool in progress."""


@contextlib.contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
