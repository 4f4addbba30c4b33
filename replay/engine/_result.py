"""What a replay is asked to do, and what it found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...schemas import Recording, Step, Value

Verdict = Literal["reproduced", "fixed", "played", "diverged", "lost", "unproven"]
NEGATIVE = ("diverged", "lost", "unproven")
"""The verdicts that end a command with status 1."""


@dataclass(frozen=True)
class Change:
    """One step's argument or result, replaced for this replay."""

    step_id: str
    argument: str | None
    """None to replace the result."""
    value: Value = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Options:
    code: tuple[Path, ...] = (Path(),)
    """Folders to look for the code in. With none, nothing is executed."""
    rerun: tuple[str, ...] = ()
    """Tools to execute although they are not marked `rerun`."""
    tools: str | None = None
    """A module whose functions stand for the tools of a run that has no code."""
    change: Change | None = None
    check: str | None = None
    """MODULE:FUNCTION, for a twin of a wrong result: the check's failure is the one to keep."""
    pdb: bool = False
    sandbox_only: bool = False
    """Execute nothing if there is no real sandbox."""
    timeout: float = 120
    """Seconds for one execution."""
    memory: int = 4096
    """MiB."""
    budget: int = 400
    """Executions that the search for a twin may use."""
    progress: Callable[[str, int], None] | None = None
    """Told what the search is doing, and how many executions it has used."""


@dataclass(kw_only=True)
class ReplayedStep:
    recorded: Step | None
    """None for a call that the recording lacks."""
    replayed: Step | None
    """What happened this time. None if the replay did not come to this step."""
    depth: int = 0
    executed: bool = False
    difference: str | None = field(default=None, repr=False)
    verdict: Verdict | None = None
    """Only for a step that failed in the recording."""

    @property
    def step(self) -> Step:
        step = self.replayed or self.recorded
        assert step is not None
        return step


@dataclass(kw_only=True)
class Replay:
    verdict: Verdict
    reason: str = field(repr=False)
    """One or two sentences for the reader."""
    recording: Recording
    """The run, or its twin."""
    isolation: str
    """bubblewrap, sandlock, guards, or none when nothing was executed."""
    steps: list[ReplayedStep] = field(repr=False)
    first_difference: str | None = field(default=None, repr=False)
    changed_files: list[str] = field(default_factory=list)
    output: str = field(default="", repr=False)
    """The end of what the code printed."""
    alone: bool = False
    """Only tools were executed, and not the agent."""
    not_rerun: list[str] = field(default_factory=list)
    """The failing tools that --rerun could execute."""

    @property
    def checked_on(self) -> Literal["mocks", "real"]:
        return "mocks" if self.masked else "real"

    @property
    def commit(self) -> str | None:
        """The one that was checked out when the run was recorded."""
        return self.recording.code.commit if self.recording.code else None

    @property
    def masked(self) -> bool:
        return self.recording.masked

    @property
    def disclosed(self) -> list[str]:
        return self.recording.twin.disclosed if self.recording.twin else []

    @property
    def exit_status(self) -> int:
        return int(self.verdict in NEGATIVE)
