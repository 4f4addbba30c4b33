"""The sandbox of a replay. There is none: every operation on it is a step that the recording answers."""

import uuid
from typing import Any, Literal, NoReturn

from agents.sandbox import Manifest as SandboxManifest
from agents.sandbox.session import BaseSandboxSession, SandboxSession, SandboxSessionState
from agents.sandbox.snapshot import NoopSnapshot


class AbsentState(SandboxSessionState):
    type: Literal["tracemask_replay"] = "tracemask_replay"


def absent_state(manifest: SandboxManifest | None = None, session_id: uuid.UUID | None = None) -> AbsentState:
    return AbsentState(
        snapshot=NoopSnapshot(id="replay"),
        manifest=manifest or SandboxManifest(),
        session_id=session_id or uuid.uuid4(),
    )


class _AbsentSession(BaseSandboxSession):
    def __init__(self, state: AbsentState, pty: bool) -> None:
        self.state, self._pty = state, pty

    def supports_pty(self) -> bool:
        """It decides which tools the agent has."""
        return self._pty

    async def _nothing(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError("A replay has no sandbox, so this cannot be executed. Replay without --rerun for this tool.")

    _exec_internal = read = write = running = persist_workspace = hydrate_workspace = _nothing


def absent_session(state: AbsentState, pty: bool) -> SandboxSession:
    return SandboxSession(_AbsentSession(state, pty))
