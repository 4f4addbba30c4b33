"""Captures SDKs and frameworks. Each is patched when the user's code imports it, and acts only inside a run."""

import functools
import importlib
import threading
from types import ModuleType

import wrapt

from ..seam import carry_runs_into_threads

# The library, and the module here whose `install(library)` patches it.
_INTEGRATIONS = [
    ("httpx2", "_http"),
    ("httpx", "_http"),
    ("agents", "openai_agents._install"),
    ("sbx_agents", "sbx._install"),
    ("langchain_core", "langchain._install"),
    ("opensandbox", "opensandbox._install"),
]

_installing = threading.Lock()


def install() -> None:
    """Patch what has to be patched, once. Outside a run the patches pass every call on."""
    with _installing:
        _install()


@functools.cache
def _install() -> None:
    carry_runs_into_threads()
    for library, ours in _INTEGRATIONS:

        def hook(module: ModuleType, ours: str = ours) -> None:
            importlib.import_module(f"{__name__}.{ours}").install(module)

        wrapt.register_post_import_hook(hook, library)
