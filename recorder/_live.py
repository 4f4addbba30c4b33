"""The handler that records."""

import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..schemas._errors import Refused
from ..schemas._manifest import Manifest
from ..schemas._recording import ROOT_ALIAS
from ..schemas._retention import retention_seconds
from ..schemas._steps import Failure
from ..schemas._tiers import Tiers
from ..schemas._values import Value, replace_text
from ._code import Entry, resource_paths
from ._failures import describe
from ._files import RunFiles
from ._mounts import Admitted, admit, load_manifest
from ._runlog import RunLog, cause_of
from ._seam import Call, Handler
from ._spans import end_span, start_span, users_tracer
from ._workspace import Listing
from .store._audit import audit
from .store._audit import entry as audit_entry
from .store._store import Store, log, new_id, now, open_store
from .store._upkeep import compact_if_due

if TYPE_CHECKING:
    from opentelemetry.trace import Span


class _Open:
    __slots__ = ("before", "pid", "span")

    def __init__(self, span: "Span | None", before: Listing | None) -> None:
        self.span, self.before, self.pid = span, before, os.getpid()


class Recorder(Handler):
    """Making one passes the mount gate, so a refusal comes before the agent's body starts."""

    replaying = False

    def __init__(
        self,
        name: str,
        *,
        entry: Entry | None = None,
        manifest: Manifest | Path | None = None,
        tier: str | None = None,
        session: str | None = None,
    ) -> None:
        super().__init__()
        self.run_id = new_id()
        self.store = _store_for_recording()
        self.tiers = self.store.tiers if self.store else Tiers()
        self._pid, self._started = os.getpid(), now()
        self._order = itertools.count()
        self._running: set[Call] = set()
        self._tracer = users_tracer()
        self.retention: int | None = None

        loaded, folder, mounts = self._gate(manifest)
        labels = [self.tiers.parse(label) for label in (tier, loaded.tier) if label is not None]
        self.tier = self.tiers.highest([*labels, *(mount.tier for mount in mounts)])
        self.log = RunLog(self.store, self.run_id, self.tier)
        self.files = RunFiles(self.log, entry)
        if self.files.base:
            self.files.resources = resource_paths(loaded.code, folder, self.files.base)
        skeleton = {"name": name, "origin": "recorded", "started_at": self._started}
        if self.store:
            skeleton["recorded_by"] = self.store.who
            skeleton["session_id"] = self.store.keyring.derive_id("session", session) if session else None
        self.log.write(lambda writer: writer.run({"meta": {"session": session}} if session else None, **skeleton))
        try:
            self._stage(mounts)
            self.files.note_code()
        except BaseException:
            self.close("error")
            raise

    def _gate(self, given: Manifest | Path | None) -> tuple[Manifest, Path, list[Admitted]]:
        manifest, folder = load_manifest(Manifest() if given is None else given)
        try:
            return manifest, folder, admit(self.tiers, manifest, folder)
        except Refused:
            if self.store:
                audit(self.store, "mount", decision="refused", run_id=self.run_id)
            raise

    def _stage(self, mounts: list[Admitted]) -> None:
        periods = [retention_seconds(mount.retention) for mount in mounts]
        if periods and (self.retention is None or min(periods) < self.retention):
            self.retention = min(periods)
            self._expire_after(self.retention)
        for mount in mounts:
            self.files.mount(mount)
        self._apply_policy_retention()

    def _apply_policy_retention(self) -> None:
        if self.retention is None and self.store and (period := self.store.policy.rules(self.tier).retention):
            self._expire_after(retention_seconds(period))

    def _expire_after(self, seconds: int) -> None:
        self.log.write(lambda writer: writer.run(expires_at=self._started + seconds * 1_000_000))

    def mount(self, manifest: Manifest | Path) -> None:
        loaded, _, mounts = self._gate(manifest)
        for tier in filter(None, [loaded.tier, *(mount.tier for mount in mounts)]):
            self.raise_tier(tier, "a late mount")
        self._stage(mounts)

    def raise_tier(self, tier: str, cause: str) -> None:
        tier = self.tiers.highest([self.tier, self.tiers.parse(tier)]) if self.store else self.tier
        if self.store and tier != self.tier:
            self.tier = self.log.tier = tier
            self.log.write(None, [audit_entry(self.store, "rise", run_id=self.run_id, subject=cause, tier=tier)])
            self._apply_policy_retention()

    def folder(self, name: str) -> Path:
        root = self.files.root()
        self.aliases.setdefault(str(root), ROOT_ALIAS)
        return root / name

    def failure(self, error: BaseException) -> Failure:
        return describe(error, self.files.base)

    def begin(self, call: Call, input: Value, meta: dict[str, Value], skeleton: dict[str, Any]) -> None:
        call.step_id = new_id(16)
        parent = call.parent
        row = {"step_id": call.step_id, "parent_id": parent and parent.step_id, "seq": next(self._order)}
        row |= {"kind": call.kind, "name": call.name, "started_at": now(), **skeleton}
        model = call.kind == "model"
        payload = {"input": replace_text(input, self.aliases) if model else input}
        if meta:
            payload["meta"] = meta
        self._running.add(call)
        self.log.write(lambda writer: writer.step_part(row, payload, model=model))
        span = None
        if self._tracer:
            span = start_span(self._tracer, row, self.tier, parent.state.span if parent else None)
        skipped_in_replay = call.kind == "tool" and not skeleton.get("rerun")
        call.state = _Open(span, self.files.listing() if skipped_in_replay else None)

    def end(
        self, call: Call, output: Value, error: Failure | None, meta: dict[str, Value], skeleton: dict[str, Any]
    ) -> None:
        state: _Open = call.state
        if state.pid != os.getpid():
            return  # A forked child is leaving a step that its parent began.
        row = {"step_id": call.step_id, "status": "error" if error else "ok", "ended_at": now(), **skeleton}
        payload = {"output": output}
        if error:
            row["error_type"], payload["error"] = error.type, error.stored()
        if meta:
            payload["meta"] = meta
        if state.before is not None and self.files.workspace and self.active:
            self.files.note_changes(state.before, call.step_id)
        self.log.write(lambda writer: writer.step_part(row, payload, model=call.kind == "model"))
        if state.span:
            end_span(state.span, row)
        self._running.discard(call)
        if not self.active and not self._running:
            self.log.close()

    def close(self, status: str) -> None:
        """End the run. Steps still running in other threads are recorded when they end."""
        if os.getpid() != self._pid:
            return
        try:
            self.files.note_code()
            self.log.write(lambda writer: writer.run(status=status, ended_at=now()))
        finally:
            self.active = False
            if self.files.workspace:
                self.files.workspace.remove()
            if not self._running:
                self.log.close()
        if self.store:
            compact_if_due(self.store)


def _store_for_recording() -> Store | None:
    try:
        return open_store(create=True)
    except OSError as error:
        log.warning("tracemask: this run is not recorded, as the store cannot be made (%s).", cause_of(error))
        return None
