"""Records agent runs. Only the names in `__all__` are public."""

from .api import Run, agent, export, join_session, mount, outputs, record, tool, workspace

__all__ = ["Run", "agent", "export", "join_session", "mount", "outputs", "record", "tool", "workspace"]
