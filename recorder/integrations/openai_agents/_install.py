"""Patches the OpenAI Agents SDK, or refuses to let a version that we cannot capture take part in a run."""

import importlib
import sys
from types import ModuleType
from typing import Any

from ....schemas import BadInput
from ...patching import UnsupportedVersion, patch, when_imported

_PARTS = (
    "_upload",
    "_runner",
    "_tools",
    "_native_tools",
    "_guardrails",
    "_websocket",
    "_models",
    "_clients",
    "_sessions",
    "_saved",
)


def install(agents: ModuleType) -> None:
    """Called once, when a module named `agents` has been imported and a run has started."""
    # Many projects have an agents.py of their own.
    if not (hasattr(agents, "Runner") and hasattr(agents, "RunContextWrapper") and "agents.run" in sys.modules):
        return
    for part in _PARTS:
        _install_part(part)
    # The SDK loads this one on first use, as it is slow to import.
    when_imported("agents.mcp.server", lambda servers: _install_part("_mcp", servers))


def _install_part(name: str, *arguments: ModuleType) -> None:
    try:
        importlib.import_module(f"{__package__}.{name}").install(*arguments)
    except UnsupportedVersion as error:
        _refuse(error.missing)
    except ImportError as error:
        _refuse(error.name or "a module")


def _refuse(missing: str) -> None:
    version = getattr(sys.modules["agents"], "__version__", "of this version")

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise BadInput(
            f"openai-agents {version} cannot be recorded or replayed: tracemask needs {missing}, which it lacks. "
            "Install openai-agents 0.28, or upgrade tracemask."
        )

    for method in ("run", "run_sync", "run_streamed"):
        patch(f"agents.run:Runner.{method}", refuse)
