"""One sandbox during one run: its lifetime, its billable minutes, and the files that it made."""

import hashlib
import math
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath
from typing import Any

from agents.sandbox import Manifest as SandboxManifest
from agents.sandbox.files import EntryKind
from agents.sandbox.session import BaseSandboxSession

from ....schemas import ProtocolFacts, skeleton_token
from ...gates import stays_inside
from ...run import add_artifact
from ...seam import Call, Handler, Scope
from ._commands import covering
from ._entries import LOCAL

_NOT_OUTPUTS = {".git", ".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_RUNS: dict[Handler, "_Sandboxes"] = {}


class _Sandboxes:
    def __init__(self, handler: Handler) -> None:
        self.by_id: dict[str, Sandbox] = {}
        self.all: list[Sandbox] = []
        self._handler = handler
        handler.at_end.append(self._close)

    def _close(self) -> None:
        del _RUNS[self._handler]
        for sandbox in self.all:
            sandbox.end()
        for sandbox in self.by_id.values():
            sandbox.remove_leftovers()


def sandbox_of(handler: Handler, session: BaseSandboxSession) -> "Sandbox | None":
    return _RUNS[handler].by_id.get(str(session.state.session_id)) if handler in _RUNS else None


def begin_lifetime(scope: Scope, backend: object, how: str) -> Call:
    return scope.begin("sandbox", skeleton_token(backend) or "sandbox", {"from": how})


class Sandbox:
    def __init__(self, scope: Scope, lifetime: Call, session: Any, since: float) -> None:
        self.scope, self.handler, self.lifetime, self.session = scope, scope.handler, lifetime, session
        self.started = self.used = self.stopped = False
        self.digests: dict[str, str] | None = None
        """The workspace's files as they were given, or as they were last collected."""
        self._since = since
        if self.handler not in _RUNS:
            _RUNS[self.handler] = _Sandboxes(self.handler)
        run, key = _RUNS[self.handler], str(session.state.session_id)
        earlier = run.by_id.get(key)
        self._folder: str = earlier._folder if earlier else f"sandbox-{len(run.by_id) + 1}/" if run.by_id else ""
        run.by_id[key] = self
        run.all.append(self)
        root = session.state.manifest.root
        if root != SandboxManifest().root and len(PurePosixPath(root).parts) > 2:
            self.handler.aliases[root] = SandboxManifest().root

    def end(self) -> None:
        if self.lifetime.ended or self.handler.replaying:
            self.lifetime.finish()
            return
        manifest = self.session.state.manifest.model_dump(mode="json", include={"root", "entries"})
        now = time.monotonic()
        output: ProtocolFacts = {"seconds": round(now - self._since, 3), "billable_minutes": self._bill(now)}
        self.lifetime.finish(
            output, meta={"protocol": {**output, "pty": self.session.supports_pty()}, "wire": manifest}
        )

    def _bill(self, now: float) -> float:
        """Whole minutes since it was made, at least the minimum, less what earlier runs have recorded for it."""
        minimum = self.handler.policy.sandbox_minimum_minutes
        made, billed = getattr(self.session, "_tracemask_billed", (self._since, 0))
        total: float = max(minimum, billed, math.ceil((now - made) / 60))
        self.session._tracemask_billed = made, total
        return total - billed

    def remove_leftovers(self) -> None:
        """The SDK leaves a local workspace in the temporary folder unless `client.delete` is called."""
        state = self.session.state
        if self.stopped and self.handler.above_lowest_tier and state.type == LOCAL and state.workspace_root_owned:
            shutil.rmtree(state.manifest.root, ignore_errors=True)

    async def _files(self, folder: PurePosixPath) -> AsyncIterator[tuple[str, bytes]]:
        """Through `ls` and `read`, which every back end has. Links are not followed."""
        for entry in await self.session.ls(Path(folder)):
            path = folder / PurePosixPath(entry.path).name
            if path.name in _NOT_OUTPUTS or path == folder or path.name == "..":
                continue
            try:
                if entry.kind == EntryKind.DIRECTORY:
                    async for found in self._files(path):
                        yield found
                elif entry.kind == EntryKind.FILE:
                    with await self.session.read(Path(path)) as file:
                        yield str(path), file.read()
            except Exception as error:
                self.handler.note_fault(error)

    async def note_start(self) -> None:
        self.started = True
        if self.digests is None and not self.handler.replaying:
            self.digests = {}
            await self._scan(keep=False)

    async def collect(self) -> None:
        """Make an artifact of each file that is new or changed."""
        if not (self.started and self.used):
            return
        self.used = False
        with self.scope.begin("sandbox", "collect") as call:
            if call.answer is not None:
                await call.result_async()
            else:
                call.finish(await self._scan(keep=True))

    async def _scan(self, *, keep: bool) -> list[str]:
        digests, changed = self.digests or {}, []
        try:
            with covering():
                async for name, content in self._files(PurePosixPath()):
                    digest = hashlib.sha256(content).hexdigest()
                    if keep and digests.get(name) != digest and self._keep(name, content):
                        changed.append(name)
                    digests[name] = digest
        except Exception as error:
            self.handler.note_fault(error)
        self.digests = digests
        return sorted(changed)

    def _keep(self, name: str, content: bytes) -> bool:
        try:
            if not stays_inside(name):
                raise ValueError
            add_artifact(self.handler, self._folder + name, content)
        except (OSError, ValueError) as error:
            self.handler.note_fault(error)
            return False
        return True
