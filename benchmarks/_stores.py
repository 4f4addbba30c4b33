"""Makes a large store quickly, by cloning the runs of a small one."""

import itertools
import os

import pyarrow as pa
import pyarrow.compute as pc

from tracemask.recorder.store._compaction import Change, compact
from tracemask.recorder.store._snapshot import reading
from tracemask.schemas.tables._tables import TABLES, TIME

_CLONED = ("runs", "steps", "files", "keys", "chunks", "audit")
_UNIQUE = {"run_id": 32, "request_id": 32, "response_id": 32, "prompt_hash": 64, "entry_id": 32}
_BATCH_STEPS = 100_000
_DAYS = 90


def grow(store, runs):
    """Add clones until the store has this many runs, spread over the last 90 days, oldest first.

    Clones have ids of their own and rows in every table, but their ciphertext is bound to the original's id. So only
    the originals can be opened, and `verify` would fail.
    """
    compact(store, full=True)
    seed = reading(store, lambda s: {t: s.arrow(f"FROM stored_{t} WHERE run_id IS NOT NULL") for t in _CLONED})
    ids = seed["runs"]["run_id"].combine_chunks()
    missing = runs - len(ids)
    copies = -(-missing // len(ids))
    batches = iter(range(copies))
    while batch := list(itertools.islice(batches, max(1, _BATCH_STEPS // len(seed["steps"])))):
        clones = {table: [] for table in _CLONED}
        for number in batch:
            old = ids[: missing - number * len(ids)]
            new, earlier = _random(len(old), 32), (copies - number) * _DAYS * 86400 * 10**6 // copies
            for table, rows in seed.items():
                clones[table].append(_clone(rows.filter(pc.is_in(rows["run_id"], old)), old, new, earlier))
        with store.folder.lock("compaction"):
            change = Change(store)
            for table, pieces in clones.items():
                change.add(table, pa.concat_tables(pieces).cast(TABLES[table]), merge=False)
            assert change.commit()
    compact(store, full=True)


def _random(count, length):
    digits = pa.py_buffer(os.urandom(count * length // 2).hex().encode())
    return pa.Array.from_buffers(pa.binary(length), count, [None, digits]).cast(pa.binary()).cast(pa.string())


def _clone(rows, old, new, earlier):
    columns = []
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if name == "run_id":
            column = new.take(pc.index_in(column, old))
        elif name in _UNIQUE:
            column = pc.if_else(column.is_valid(), _random(len(rows), _UNIQUE[name]), None)
        elif pa.types.is_timestamp(column.type) and name != "expires_at":
            column = pc.subtract(column.cast(pa.int64()), earlier).cast(TIME)
        columns.append(column)
    return pa.table(columns, names=rows.column_names)
