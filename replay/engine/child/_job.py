"""What the parent and the child tell each other, through files in the stage's folder."""

from dataclasses import dataclass, field
from typing import Any, Literal

JOB, RECORDING, REPORT, LOG = "job", "recording", "report", "log"
CODE, LIBRARIES, CHANGES, TEMP = "code", "libraries", "changes", "tmp"
Watch = Literal["comparisons", "values"]
"""Report what the code compares, or all the values that it handles too."""
NOT_STORED = "ValueNotStored"
"""The error type of code that used the placeholder for a value that could not be stored."""
WARM_ONLY = "-"
"""Among the libraries to load, it says that no job follows."""
WAYS = ("call", "main", "alone")
"""How to enter the code, best first: call the agent, let its file's main block call it, or call its tools alone."""


@dataclass(repr=False)
class Job:
    """One execution."""

    code: dict[str, Any]
    timeout: float
    memory: int
    rerun: list[str] = field(default_factory=list)
    scripted: list[str] = field(default_factory=list)
    """Steps to answer from the recording even if they are `rerun`."""
    tools: bool = False
    """The code is a module of tools, to be called with the recorded arguments."""
    way: str = WAYS[0]
    change: list[Any] | None = None
    """[step id, argument or None for the result, value]"""
    pdb: bool = False
    guards: dict[str, list[str]] | None = None
    """The `readable` and `writable` paths, when there is no sandbox."""
    until: str | None = None
    """Stop when this step has ended."""
    brief: bool = False
    """Leave prompts out of the report."""
    expected: dict[str, str] = field(default_factory=dict)
    """Stop when one of these steps ends with another status."""
    watch: Watch | None = None
    check: str | None = None
    """MODULE:FUNCTION, to be called with the agent's result as the recording's last step."""
