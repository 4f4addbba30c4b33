"""Patches each part of LangChain, LangGraph and deepagents once the user's code has imported it.

A hook runs in the middle of the library's own imports, so it imports nothing of the library. Doing so would fire
other hooks early, and LangChain's lazy attributes swallow the error that follows.
"""

import importlib
from types import ModuleType
from typing import Any

from ...patching import Interceptor, Invocation, intercept, require, when_imported
from . import _backends, _graphs, _langsmith


def _lazy(module: str, function: str) -> Interceptor:
    """An interceptor from a module that imports the library, and so is loaded only at its first call."""

    async def interceptor(invocation: Invocation) -> Any:
        return await getattr(importlib.import_module(f"{__package__}.{module}"), function)(invocation)

    return interceptor


def _base_tool(module: ModuleType) -> None:
    base = require(module, "BaseTool")
    require(base, "_filter_injected_args")
    for name in ("run", "arun"):
        intercept(base, name, _lazy("_tools", "run"))


def _tool_node(module: ModuleType) -> None:
    intercept(require(module, "ToolNode"), "_validate_tool_call", _lazy("_tools", "check_name"))


def _chat_models(module: ModuleType) -> None:
    base = require(module, "BaseChatModel")
    for name in ("_generate_with_cache", "_agenerate_with_cache", "_should_stream"):
        intercept(base, name, _lazy("_models", "before_call"))
    for name in ("_iter_v2_events", "_aiter_v2_events"):
        if hasattr(base, name):
            intercept(base, name, _lazy("_models", "before_events"))


def _text_models(module: ModuleType) -> None:
    for name in ("generate", "agenerate", "stream", "astream"):
        intercept(require(module, "BaseLLM"), name, _lazy("_models", "before_call"))


def install(module: ModuleType) -> None:
    for library, hook in (
        ("langchain_core.tools.base", _base_tool),
        ("langchain_core.language_models.chat_models", _chat_models),
        ("langchain_core.language_models.llms", _text_models),
        ("langgraph.prebuilt.tool_node", _tool_node),
        ("langgraph.pregel.main", _graphs.install),
        ("langsmith.client", _langsmith.install),
        ("deepagents.backends.protocol", _backends.install),
    ):
        when_imported(library, hook)
