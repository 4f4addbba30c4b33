"""Notes each LangGraph graph that starts in a run. Its nodes are the agent's own code, and replay executes them."""

import uuid
import weakref
from types import ModuleType
from typing import Any

from ...run import join_session
from ._patching import Invocation, patch, seam
from ._state import state_of

_memories: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def install(module: ModuleType) -> None:
    patch(seam(module, "Pregel"), "_resolve_checkpointer", _on_use)


async def _on_use(invocation: Invocation) -> Any:
    """Running a graph and reading its saved state both start by finding its checkpointer."""
    graph, handler = invocation.instance, invocation.scope.handler
    state_of(handler).names.update(graph.nodes, graph.channels, ["__end__"])
    checkpointer = await invocation.proceed()
    thread = (invocation.named()["config"].get("configurable") or {}).get("thread_id")
    if checkpointer and thread is not None:
        # A thread's earlier turns come back in the prompt, so their tier must too.
        join_session(handler, f"{_memory_of(checkpointer)}{thread}")
    return checkpointer


def _memory_of(checkpointer: Any) -> str:
    """Threads of one name in two in-memory savers have nothing in common. Any other saver may be shared."""
    from langgraph.checkpoint.memory import InMemorySaver

    if type(checkpointer) is not InMemorySaver:
        return ""
    # LangGraph copies savers, and the copies share this.
    return _memories.setdefault(checkpointer.stack, f"{uuid.uuid4().hex}:")
