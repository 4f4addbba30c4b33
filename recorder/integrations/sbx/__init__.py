"""Records and gates sbx-agents, with Codex, OpenCode or any other agent back end."""

from ._install import install
from ._sandbox import GatedSandbox

__all__ = ["GatedSandbox"]
