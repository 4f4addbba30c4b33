"""What commands are declared with: the program, its help, and the options that several share."""

# mypy: implicit-reexport
from ._app import app, command
from ._cluster import Cluster
from ._help import Command, Group
from ._options import (
    AgentFilter,
    As,
    Failed,
    Json,
    Limit,
    ManifestOption,
    ModelFilter,
    RunArgument,
    TierFilter,
    ToolFilter,
    Yes,
)
from ._replaying import BUDGET, MEMORY, TIMEOUT, Budget, Code, Memory, Rerun, Timeout, searching
