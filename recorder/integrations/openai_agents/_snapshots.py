"""Above the lowest tier a workspace snapshot is sealed in the store, and only a reference to it goes elsewhere."""

import contextlib
import hashlib
import io
import tempfile
from collections.abc import Iterator
from typing import Any, Literal

from agents.sandbox.session import Dependencies, SandboxSessionState
from agents.sandbox.snapshot import NoopSnapshot, SnapshotBase, SnapshotSpec
from agents.sandbox.snapshot_defaults import default_local_snapshot_base_dir, resolve_default_local_snapshot_spec
from pydantic import ConfigDict, SerializeAsAny, field_validator

from ....schemas import Refused
from ...run import Labels, agent_step
from ...seam import Handler, current, current_handler
from ...store import open_store
from .. import install

_REFERENCE = b"tracemask sealed snapshot 1\n"
OUTSIDE = "It was sealed by tracemask, so it opens only inside a run. Do this under an @agent function."


def _chunks(data: Any) -> Iterator[bytes]:
    while chunk := data.read(1 << 20):
        yield chunk


def _spooled(chunks: Iterator[bytes]) -> tuple[io.BufferedRandom, str]:
    """The content in a file that has no name, and its SHA-256."""
    file, digest = tempfile.TemporaryFile(), hashlib.sha256()  # noqa: SIM115
    for chunk in chunks:
        file.write(chunk)
        digest.update(chunk)
    file.seek(0)
    return file, digest.hexdigest()


def seal(handler: Handler, archive: io.IOBase) -> io.IOBase:
    """What to store outside the run for this archive: above the lowest tier, only a reference to a sealed copy."""
    if handler.above_lowest_tier:
        return io.BytesIO(_REFERENCE + handler.save_state(_chunks(archive)).encode())
    plain, digest = _spooled(_chunks(archive))
    handler.join_session(digest, "snapshot")
    return plain


def unseal(handler: Handler | None, stored: io.IOBase) -> io.IOBase:
    """The archive. The run inherits its labels."""
    content, digest = _spooled(_chunks(stored))
    if content.read(len(_REFERENCE)) == _REFERENCE:
        with content:
            return _reopened(handler, content.read(100).decode("ascii", "replace").strip())
    if handler:
        handler.inherit_from(digest, "snapshot")
    content.seek(0)
    return content


def _reopened(handler: Handler | None, token: str) -> io.IOBase:
    if handler is None:
        raise Refused(f"The sandbox's snapshot cannot be restored. {OUTSIDE}")
    return _spooled(handler.open_state(token))[0]


class SealedSnapshot(SnapshotBase):
    """Wraps the snapshot that the user chose. Whether to seal is decided on saving, when the tier is known."""

    model_config = ConfigDict(frozen=False)

    type: Literal["tracemask_sealed"] = "tracemask_sealed"
    chosen: SerializeAsAny[SnapshotBase] | None = None
    """None for the SDK's default, a file in the home folder."""
    sandbox: str = ""
    in_store: bool = False

    @field_validator("chosen", mode="before")
    @classmethod
    def _parse(cls, value: object) -> SnapshotBase | None:
        return None if value is None else SnapshotBase.parse(value)

    @property
    def _session(self) -> str:
        return f"sandbox {self.id}"

    def _plain(self) -> SnapshotBase:
        return self.chosen or SnapshotBase.parse(
            {"type": "local", "id": self.id, "base_path": default_local_snapshot_base_dir()}
        )

    def _token(self, handler: Handler | None) -> str | None:
        if handler is None and self.in_store:
            raise Refused(f"The sandbox's snapshot cannot be restored. {OUTSIDE}")
        return handler.latest_state(self._session) if handler and self.chosen is None else None

    @contextlib.contextmanager
    def _in_a_run(self) -> Iterator[Handler]:
        """A sandbox that outlives its run is saved in a short run of its own, which inherits its labels."""
        with contextlib.ExitStack() as stack:
            if current() is None:
                labels = Labels(tier=open_store(create=True).tiers.lowest)
                install()
                call = stack.enter_context(agent_step("sandbox snapshot", None, labels))
                stack.enter_context(call.inside())
            handler = current_handler("A snapshot")
            handler.inherit_from(self.sandbox, "sandbox")
            yield handler

    async def persist(self, data: io.IOBase, *, dependencies: Dependencies | None = None) -> None:
        with self._in_a_run() as handler:
            if self.chosen is None and handler.above_lowest_tier:
                handler.save_state(_chunks(data), self._session)
                self.in_store = True
                return
            if self.chosen is None:
                resolve_default_local_snapshot_spec()  # Makes its folder private.
            with seal(handler, data) as stored:
                await self._plain().persist(stored, dependencies=dependencies)

    async def restore(self, *, dependencies: Dependencies | None = None) -> io.IOBase:
        scope = current()
        handler = scope.handler if scope else None
        if token := self._token(handler):
            return _reopened(handler, token)
        with await self._plain().restore(dependencies=dependencies) as stored:
            return unseal(handler, stored)

    async def restorable(self, *, dependencies: Dependencies | None = None) -> bool:
        scope = current()
        if self._token(scope.handler if scope else None):
            return True
        return await self._plain().restorable(dependencies=dependencies)


class DefaultSnapshot(SnapshotSpec):
    type: Literal["tracemask_sealed"] = "tracemask_sealed"

    def build(self, snapshot_id: str) -> SnapshotBase:
        return SealedSnapshot(id=snapshot_id)


def protect(state: SandboxSessionState) -> None:
    snapshot = state.snapshot
    if isinstance(snapshot, NoopSnapshot):
        return
    if not isinstance(snapshot, SealedSnapshot):
        snapshot = SealedSnapshot(id=snapshot.id, chosen=snapshot)
    state.snapshot = snapshot.model_copy(update={"sandbox": str(state.session_id)})
