"""Captures SDKs and frameworks. Each is patched when the user's code imports it, and acts only inside a run."""

import importlib
from types import ModuleType

import wrapt

# The library, and the module here whose `install(library)` patches it.
_INTEGRATIONS = [
    ("httpx2", "_http"),
    ("httpx", "_http"),
    ("agents", "openai_agents._install"),
    ("sbx_agents", "sbx._install"),
    ("langchain_core", "langchain._install"),
    ("opensandbox", "opensandbox._install"),
]


def install() -> None:
    for library, ours in _INTEGRATIONS:

        def hook(module: ModuleType, ours: str = ours) -> None:
            importlib.import_module(f"{__name__}.{ours}").install(module)

        wrapt.register_post_import_hook(hook, library)
