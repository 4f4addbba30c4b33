"""Patches each part of LangChain, LangGraph and deepagents once the user's code has imported it."""

import importlib
from types import ModuleType

import wrapt

# A library's module, and the module and function here that patch it.
_PARTS = [
    ("langchain_core.tools.base", "_tools", "install"),
    ("langchain_core.language_models.chat_models", "_models", "install"),
    ("langchain_core.language_models.llms", "_models", "install_text_models"),
    ("langgraph.prebuilt.tool_node", "_tools", "install_tool_node"),
    ("langgraph.pregel.main", "_graphs", "install"),
    ("langsmith.client", "_langsmith", "install"),
    ("deepagents.backends.protocol", "_backends", "install"),
]


def install(module: ModuleType) -> None:
    for library, ours, function in _PARTS:

        def hook(imported: ModuleType, ours: str = ours, function: str = function) -> None:
            getattr(importlib.import_module(f"{__package__}.{ours}"), function)(imported)

        wrapt.register_post_import_hook(hook, library)
