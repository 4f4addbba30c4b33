"""Records agent runs. Only the names in `__all__` are public."""

from ..schemas import add_describer
from .ambient import watch_process
from .api import Run, agent, export, join_session, mount, outputs, record, tool, workspace
from .objects import describe_object

__all__ = ["Run", "agent", "export", "join_session", "mount", "outputs", "record", "tool", "workspace"]

add_describer(describe_object)
watch_process()
