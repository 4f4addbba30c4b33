"""Folds finished journals into Parquet and merges small parts. It copies ciphertext and needs no key."""

import contextlib
import fcntl
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...schemas._tables import TABLES
from ._catalog import Catalog, catalog_name, commit_catalog, read_catalog
from ._fold import fold_rows
from ._journal import Row, is_live, read_frames
from ._store import Store, new_id

_LARGEST_MERGE = 64 << 20
_ROW_GROUP = {"chunks": 512, "steps": 16384}


Rewrite = Callable[[pa.Table], pa.Table]


def compact(
    store: Store, *, full: bool = False, wait: bool = True, rewrite: Mapping[str, Rewrite] | None = None
) -> int:
    """Returns how many journals were folded. `full` merges as many parts as it can.

    `rewrite` maps a table to a function that is applied to every part of it, as purge and key rotation need. When
    this returns, the files that held the earlier rows are gone.
    """
    with _compactor(store, wait) as chosen:
        if not chosen:
            return 0
        catalog = read_catalog(store.folder)
        _sweep(store, catalog)
        tables: dict[str, list[Row]] = defaultdict(list)
        folded = []
        for name in store.folder.names("journal"):
            if not is_live(store.folder.path(name)):
                rows, damaged = read_frames(store.folder.read(name))
                if not damaged:
                    folded.append(name)
                    for table, found in fold_rows(rows).items():
                        tables[table].extend(found)
        parts = [part for table in TABLES for part in _merge(store, catalog, table, tables[table], full)]
        parts = [_rewritten(store, part, (rewrite or {}).get(part["table"])) for part in parts]
        if folded or parts != catalog.parts:
            changed = Catalog(catalog.number + 1, parts, folded)
            if commit_catalog(store.folder, changed):
                _sweep(store, changed)
        return len(folded)


@contextlib.contextmanager
def _compactor(store: Store, wait: bool) -> Iterator[bool]:
    """One compaction at a time. Recorders and readers never take this lock."""
    with open(store.folder.root / "compaction.lock", "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True


def _merge(store: Store, catalog: Catalog, table: str, rows: list[Row], full: bool) -> list[dict[str, Any]]:
    """The table's parts after adding these rows. Merging with parts of like size keeps their number logarithmic."""
    parts = [part for part in catalog.parts if part["table"] == table]
    if not rows and not (full and len(parts) > 1):
        return parts
    pieces = [pa.Table.from_pylist(rows, schema=TABLES[table])]
    count, size = len(rows), 0
    for part in sorted(parts, key=lambda part: part["rows"]):
        if size + part["bytes"] > _LARGEST_MERGE or not (full or part["rows"] <= max(2 * count, 1000)):
            break
        with contextlib.suppress(OSError, pa.ArrowException):  # A damaged part stays as it is, to be restored.
            pieces.append(pq.ParquetFile(store.folder.path(part["file"]), page_checksum_verification=True).read())
            count, size = count + part["rows"], size + part["bytes"]
            parts.remove(part)
    return [*parts, write_part(store, table, pa.concat_tables(pieces))] if count else parts


def _rewritten(store: Store, part: dict[str, Any], rewrite: Rewrite | None) -> dict[str, Any]:
    if rewrite is None:
        return part
    before = pq.ParquetFile(store.folder.path(part["file"]), page_checksum_verification=True).read()
    after = rewrite(before)
    return part if after.equals(before) else write_part(store, part["table"], after)


def write_part(store: Store, table: str, rows: pa.Table) -> dict[str, Any]:
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows if table == "audit" else rows.sort_by("run_id"),
        sink,
        compression="zstd",
        row_group_size=_ROW_GROUP.get(table, 8192),
        write_statistics=[f.name for f in rows.schema if f.type != pa.binary()],
        write_page_checksum=True,
    )
    data = sink.getvalue().to_pybytes()
    name = f"{table}/{new_id(16)}.parquet"
    store.folder.write(name, data)
    digest = hashlib.sha256(data).hexdigest()
    return {"table": table, "file": name, "rows": len(rows), "bytes": len(data), "sha256": digest}


def _sweep(store: Store, catalog: Catalog) -> None:
    """Delete what the catalog has replaced, and what an interrupted compaction left."""
    current = {part["file"] for part in catalog.parts} | {catalog_name(catalog.number)}
    # With no catalog, parts may be all that is left of one that was lost.
    folders = [*TABLES, "catalog"] if catalog.number else []
    for name in [*catalog.folded, *(n for folder in folders for n in store.folder.names(folder) if n not in current)]:
        store.folder.delete(name)
