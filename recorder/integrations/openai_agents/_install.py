"""Patches the OpenAI Agents SDK."""

from types import ModuleType


def install(agents: ModuleType) -> None:
    """Called once, when the SDK has been imported and a run has started."""
