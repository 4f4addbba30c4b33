"""Notes each LangGraph graph that starts in a run. Its nodes are the agent's own code, and replay executes them."""

import uuid
import weakref
from types import ModuleType
from typing import Any

from ...patching import Invocation, intercept, require
from ...seam import Handler

_names: "weakref.WeakKeyDictionary[Handler, set[str]]" = weakref.WeakKeyDictionary()
_memories: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


def install(module: ModuleType) -> None:
    intercept(require(module, "Pregel"), "_resolve_checkpointer", _on_use)


def graph_names(handler: Handler) -> set[str]:
    """The nodes and state keys of the graphs that have started in this run."""
    return _names.setdefault(handler, set())


async def _on_use(invocation: Invocation) -> Any:
    """Running a graph and reading its saved state both start by finding its checkpointer."""
    graph, handler = invocation.instance, invocation.scope.handler
    graph_names(handler).update(graph.nodes, graph.channels, ["__end__"])
    checkpointer = await invocation.proceed()
    thread = (invocation.named()["config"].get("configurable") or {}).get("thread_id")
    if checkpointer and thread is not None:
        # A thread's earlier turns come back in the prompt, so their tier must too.
        handler.join_session(f"{_memory_of(checkpointer)}{thread}")
    return checkpointer


def _memory_of(checkpointer: object) -> str:
    """Threads of one name in two in-memory savers have nothing in common. Any other saver may be shared."""
    from langgraph.checkpoint.memory import InMemorySaver

    if type(checkpointer) is not InMemorySaver:
        return ""
    # LangGraph copies savers, and the copies share this.
    return _memories.setdefault(checkpointer.stack, f"{uuid.uuid4().hex}:")
