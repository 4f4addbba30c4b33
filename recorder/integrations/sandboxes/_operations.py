"""The tool call or sandbox operation in progress, which the captures under it must not record again."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from ....schemas import Value


@dataclass(repr=False)
class Operation:
    """A step that stands for the sandbox traffic under it, which is not recorded again."""

    admitted: list[bytes] = field(default_factory=list)
    """What has passed the mount gate on its way down to the sandbox."""
    labelled: bool = False
    """The run has inherited the sandbox's labels."""


operation: ContextVar[Operation | None] = ContextVar("tracemask_sandbox_operation", default=None)
tool_input: ContextVar[dict[str, Value] | None] = ContextVar("tracemask_tool_input", default=None)
"""The arguments of the framework's tool call in progress."""
