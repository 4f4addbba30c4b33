"""Stores the files of a live run: its mounts, its code, and what its tools change."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..schemas._steps import File, rounded_size
from ..schemas._values import pack
from ._code import Entry, describe_code
from ._mounts import Admitted, copy_in
from ._runlog import RunLog
from ._workspace import Listing, Workspace
from .store._audit import entry as audit_entry
from .store._blobs import blob_id, file_chunks, put_blob
from .store._store import new_id, now


class RunFiles:
    def __init__(self, log: RunLog, entry: Entry | None) -> None:
        self._log, self._entry = log, entry
        self.base = entry.base if entry else None
        self.resources: list[Path] = []
        self.workspace: Workspace | None = None
        self._sources: dict[str, str] | None = None

    def root(self) -> Path:
        """Made on first use, as many runs have no files."""
        if self.workspace is None:
            self.workspace = Workspace()
            root = str(self.workspace.root)
            self._log.write(lambda writer: writer.run({"root": root}))
        return self.workspace.root

    def add(self, content: Callable[[], Iterable[bytes]] | None, sha256: str | None, size: int, **fields: Any) -> File:
        """Record a file, and store its content unless its tier already holds the same."""
        file = File(file_id=new_id(16), added_at=now(), sha256=sha256, **{"tier": self._log.tier, **fields})
        store = self._log.store
        if store is None:
            return file
        if sha256:
            file.size, file.meta["size"] = rounded_size(size), size
            file.content_hash = store.keyring.keyed_hash(file.tier, sha256)
            file.blob = blob_id(store, file.tier, sha256)
        entries = []
        if file.role == "mount":
            entries.append(audit_entry(store, "mount", run_id=self._log.run_id, subject=file.name, tier=file.tier))
        # The row goes first, so that a purge never sees the content as unused.
        self._log.write(lambda writer: writer.file(file), entries)
        try:
            if file.blob and content:
                put_blob(store, file.blob, file.tier, content())
        except OSError as error:
            self._log.fault(error)
        return file

    def mount(self, mount: Admitted) -> None:
        path = f"workspace/{mount.name}"
        target = self.root() / path
        sha256, size = copy_in(mount, target)
        meta = {}
        if self._entry and not self._entry.function and self.base and mount.source.is_relative_to(self.base):
            # An unchanged script opens its input where it always has, so replay must put it there too.
            meta["beside_code"] = [mount.source.relative_to(self.base).as_posix()]
        labels = {"name": mount.name, "tier": mount.tier, "retention": mount.retention, "owner": mount.owner}
        self.add(
            lambda: file_chunks(target),
            sha256,
            size,
            role="mount",
            path=path,
            source=str(mount.source),
            meta=meta,
            **labels,
        )

    def note_code(self) -> None:
        """Called at the start, and at the end for modules imported on the way."""
        if self._entry is None or self.base is None:
            return
        code, files = describe_code(self._entry, self.base, self.resources)
        if self._sources is None or not code.sources.keys() <= self._sources.keys():
            # A file edited during the run was executed as it was at the start.
            self._sources = code.sources = code.sources | (self._sources or {})
            packed = pack(files)
            self.add(lambda: [packed], hashlib.sha256(packed).hexdigest(), len(packed), role="code")
            self._log.write(lambda writer: writer.run({"code": asdict(code)}))

    def listing(self) -> Listing:
        return self.workspace.listing() if self.workspace else {}

    def note_changes(self, before: Listing, step_id: str) -> None:
        """Keep what a tool changed, for replays that skip the tool."""
        after = self.listing()
        for path in sorted(before.keys() - after.keys()):
            self.add(None, None, 0, role="change", path=path, step_id=step_id)
        for path in sorted(path for path in after if after[path] != before.get(path)):
            self.add_from_workspace(path, role="change", step_id=step_id)

    def add_from_workspace(self, path: str, **fields: Any) -> File | None:
        target = self.root() / path
        try:
            with open(target, "rb") as file:
                sha256, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
        except OSError as error:
            self._log.fault(error)
            return None
        return self.add(lambda: file_chunks(target), sha256, size, path=path, **fields)
