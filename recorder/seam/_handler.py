"""The one seam. Every captured call goes through a `Handler`: recording is one, and replay's child installs another.

The operations on labels, gates and saved state default to what a replay needs. There the mounts are in place already
and nothing is stored or sent, so they do no harm. A handler that records overrides them.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ...schemas import Failure, File, Manifest, Policy, Refused, Step, Value

if TYPE_CHECKING:
    from ._calls import Call


class Handler(ABC):
    """One run, being recorded or replayed."""

    run_id: str
    replaying: bool
    tier: str
    active: bool = True
    """False once the run has ended."""
    retention: int | None = None
    """In seconds. None for no limit."""

    def __init__(self) -> None:
        self.at_end: list[Callable[[], None]] = []
        """Called, last first, just before the run ends."""
        self.aliases: dict[str, str] = {}
        """Random text in prompts, such as a workspace path, and the fixed text that stands for it."""

    @abstractmethod
    def begin(self, call: "Call", input: Value, meta: dict[str, Value], skeleton: dict[str, Any]) -> None:
        """Give the call its `step_id`, and an `answer` if it must not be executed."""

    @abstractmethod
    def end(
        self, call: "Call", output: Value, error: Failure | None, meta: dict[str, Value], skeleton: dict[str, Any]
    ) -> None: ...

    @abstractmethod
    def failure(self, error: BaseException) -> Failure: ...

    @abstractmethod
    def raise_tier(self, tier: str, cause: str) -> None:
        """`cause` goes in the audit trail unsealed."""

    @abstractmethod
    def mount(self, manifest: Manifest | Path) -> None:
        """Pass a manifest through the mount gate and into the workspace."""

    @abstractmethod
    def folder(self, name: str) -> Path:
        """The run's `workspace` or `outputs`."""

    def result(self, answer: Step) -> Any:
        """What a recorded step returned, as live objects. Raises what it raised."""
        raise RuntimeError("only a replay answers calls")

    def revive(self, value: Value) -> Any:
        """A recorded value as live objects."""
        raise RuntimeError("only a replay answers calls")

    def is_due(self, call: "Call") -> bool:
        """Whether an answer may be handed over, so that concurrent calls end in their recorded order."""
        return True

    def run_end_hooks(self) -> None:
        while self.at_end:
            self.at_end.pop()()

    def note_fault(self, error: Exception) -> None:
        """Part of the run could not be recorded. That marks it incomplete, and does not stop the agent."""
        return

    @property
    def policy(self) -> Policy:
        return Policy()

    # Labels

    @property
    def above_lowest_tier(self) -> bool:
        return False

    @property
    def expires_at(self) -> int | None:
        """Microseconds since the epoch. None for no limit. A later mount or session can bring it forward."""
        return None

    def take_label(self, label: str | None, cause: str) -> None:
        """Rise to a tier that something outside the store names. No label, or an unknown one, means the top tier."""
        return

    def join_session(self, name: str, kind: str = "session") -> bool:
        """Inherit the tier and retention of the runs that have joined, and pass on this run's, now and as they change.

        `kind` keeps names apart: a word of our own, such as `sandbox`. Calling it again picks up what other runs have
        added since. True if any run had joined before this call.
        """
        return False

    def inherit_from(self, name: str, kind: str, label: str | None = None) -> None:
        """Take on the labels of a sandbox or snapshot that this run did not make.

        They are the `label` that it carries, and those of the runs that have used it. With neither, it is top tier.
        """
        if label:
            self.take_label(label, f"a {kind}'s label")
        if not self.join_session(name, kind) and not label:
            self.take_label(None, f"a {kind} with no label")

    def continue_from_response(self, response_id: str) -> None:
        """Inherit the labels of the runs that got this model response. The provider adds its history to the prompt."""
        return

    # Gates

    def mounts(self) -> list[File]:
        """The run's mounts so far, each at `folder("workspace") / name`."""
        return []

    def mount_late(self, manifest: Manifest, content: bytes | None = None) -> None:
        """Mount one more file. With `content`, those bytes are mounted and its source only says where they are from."""
        return

    def holds(self, content: bytes | Path) -> bool:
        """Whether bytes or a local file are a mount of the run, or something in its workspace or outputs."""
        return True

    def refuse(self, subject: str, message: str, action: str = "mount") -> NoReturn:
        """Audit a refusal and raise it. `subject` is stored unsealed, so it holds no name that the run made up."""
        raise Refused(message)

    def export(self, paths: Sequence[str | os.PathLike[str]], to: str | os.PathLike[str]) -> list[str]:
        """Send files of the run through the export gate, and say where they went. A refusal removes the workspace."""
        return [f"{to}/{self.run_id}/{Path(path).name}" for path in paths]

    # Saved state

    def save_state(self, content: bytes | Iterable[bytes], session: str | None = None) -> str:
        """Seal a sandbox's or an agent's state with the run. Returns a token, which holds no payload."""
        return f"{self.run_id}-{os.urandom(16).hex()}"

    def latest_state(self, session: str) -> str | None:
        """The token of the last state that was saved for a session."""
        return None

    def open_state(self, token: str) -> Iterator[bytes]:
        """Saved state. The run inherits the labels of the one that saved it."""
        return iter(())
