"""The labels of imported runs, from `--tier` and `--manifest`."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas import AuditRow, retention_seconds
from ..store import RunWriter, Store, append_audit, audit_entry, file_chunks, put_blob
from ._data_sources import DataSource
from ._mounts import Fetched, admit, fetch, source_entry, stop_at_problems, write_file_row
from ._workspace import Workspace


@dataclass
class ImportLabels:
    store: Store
    tier: str
    retention: str | None
    """The shortest retention among the mounts and sources. None if there are none, and then the policy's applies."""
    mounts: list[Fetched] = field(default_factory=list, repr=False)
    sources: list[DataSource] = field(default_factory=list, repr=False)

    def add_mounts(self, writer: RunWriter) -> None:
        """Add the mounts' rows to a new run. Call it before the writer's `take`."""
        for mount in self.mounts:
            write_file_row(writer, mount.file(self.store))

    def imported(self, runs: Iterable[tuple[str, str, str]]) -> None:
        """Audit the runs and store their mounts. Call it with each new one's id, tier and format."""
        entries: list[AuditRow] = []
        for run_id, tier, origin in runs:
            entries.append(audit_entry(self.store, "import", run_id=run_id, subject=origin, tier=tier))
            entries.extend(row for mount in self.mounts for row in mount.entries(self.store, run_id))
            entries.extend(source_entry(self.store, source, run_id) for source in self.sources)
        for mount in self.mounts if entries else ():
            file = mount.file(self.store)
            put_blob(self.store, str(file.blob), file.tier, file_chunks(mount.copy))
        append_audit(self.store, entries)


@contextlib.contextmanager
def import_labels(store: Store, manifest: Path | None, tier: str | None) -> Iterator[ImportLabels]:
    """Pass the mount gate. With no label at all, the tier is the top one."""
    given = None if tier is None else store.tiers.parse(tier)
    if manifest is None:
        yield ImportLabels(store, store.tiers.highest([given]), None)
        return
    review, workspace = admit(store, manifest, None), Workspace()
    try:
        fetched = [item for mount in review.mounts if (item := fetch(store, review, mount, workspace.root))]
        stop_at_problems(store, review, None)
        highest = store.tiers.highest([given, *review.tiers, *(item.mount.tier for item in fetched)])
        periods = [mount.retention for mount in review.mounts] + [s.retention for s in review.sources if s.retention]
        yield ImportLabels(store, highest, min(periods, key=retention_seconds, default=None), fetched, review.sources)
    finally:
        workspace.remove()
