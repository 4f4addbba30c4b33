"""Erases runs. Their skeletons and the audit trail stay.

A run is marked first, and from then on no reader opens it. `finish` then works from the marks alone, for every run
that was ever marked, so the next purge completes one that was killed at any point.
"""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas import Refused, RunRow
from ._audit import append_audit, audit, audit_entry
from ._authority import check_current
from ._blobs import file_chunks
from ._compaction import compact
from ._snapshot import Snapshot, reading
from ._store import Store, now

_AMONG = "run_id IN (SELECT unnest(?::VARCHAR[]))"


@dataclass
class Remains:
    """What the store holds of some runs and of no other."""

    runs: list[str] = field(default_factory=list)
    keys: int = 0
    twins: list[str] = field(default_factory=list)
    blobs: list[str] = field(default_factory=list)
    shared: int = 0
    """Stored files that stay, as other runs use them."""
    damaged: list[str] = field(default_factory=list)


def expired_runs(snapshot: Snapshot) -> list[RunRow]:
    return snapshot.runs("WHERE purged_at IS NULL AND epoch_us(expires_at) <= ? ORDER BY started_at", [now()])


def unpurged_runs(snapshot: Snapshot, run_ids: Sequence[str]) -> list[RunRow]:
    return snapshot.runs(f"WHERE purged_at IS NULL AND {_AMONG} ORDER BY started_at", [list(run_ids)])


def remains(snapshot: Snapshot, also: Sequence[str] = ()) -> Remains:
    """What the store still holds of the runs that are marked as purged, and of those in `also`."""
    folder = snapshot.store.folder
    runs = {*also, *(row["run_id"] for row in snapshot.rows("SELECT run_id FROM runs WHERE purged_at IS NOT NULL"))}
    twins = _unwanted_twins(snapshot, runs)
    if not runs:
        return Remains(twins=twins)
    ids = sorted(runs)
    uses = snapshot.rows(
        f"""SELECT blob, bool_and(erased) AS unshared FROM (SELECT blob, {_AMONG} AS erased FROM stored_files)
        WHERE blob IS NOT NULL GROUP BY blob HAVING bool_or(erased)""",
        [ids],
    )
    stored = {name.partition("/")[2] for kind in ("blobs", "purging") for name in folder.names(kind)}
    return Remains(
        runs=ids,
        keys=snapshot.rows(f"SELECT count(*) AS n FROM stored_keys WHERE {_AMONG}", [ids])[0]["n"],
        twins=twins,
        blobs=[use["blob"] for use in uses if use["unshared"] and use["blob"] in stored],
        shared=sum(not use["unshared"] for use in uses),
        damaged=list(snapshot.damaged),
    )


def _unwanted_twins(snapshot: Snapshot, erased: set[str]) -> list[str]:
    """The twins of erased runs, and twins made before their run's tier rose, which readers are no longer given."""
    names, rank = snapshot.store.folder.names("twins"), snapshot.store.tiers.rank
    made = {name: parts[:2] for name in names if len(parts := name.removeprefix("twins/").split(".")) > 1}
    runs = snapshot.lookup("runs", "run_id", {run_id for run_id, _ in made.values()})
    ranks = {run["run_id"]: rank(run["tier"]) for run in runs}
    return [name for name, (run_id, tier) in made.items() if run_id in erased or rank(tier) < ranks.get(run_id, 0)]


def check_may_purge(store: Store, runs: Sequence[RunRow], *, audited: bool = True) -> None:
    """Anyone may purge what has expired. Before that it takes a clearance for the run."""
    check_current(store, "purge", audited=audited)
    if any((run["expires_at"] or 2**63) > now() for run in runs):
        store.keyring.unlock()  # Without its passphrase, a keyring is cleared for nothing.
    clearance = store.keyring.clearance
    for run in runs:
        if (run["expires_at"] or 2**63) > now() and not store.tiers.covers(clearance, run["tier"]):
            if audited:
                audit(store, "purge", decision="refused", run_id=run["run_id"], tier=run["tier"], clearance=clearance)
            raise Refused(
                f"Nothing was purged. Run {run['run_id'][:8]} is {run['tier']} and has not expired, "
                f"so only a {run['tier']} keyring can purge it. Ask its holder."
            )


def mark_purged(store: Store, runs: Sequence[RunRow], reasons: dict[str, str]) -> None:
    """Mark all of these runs as purged or none of them, in one write with their audit entries."""
    check_may_purge(store, runs)
    at, clearance = now(), store.keyring.clearance
    marks: list[RunRow] = [
        {"run_id": run["run_id"], "tier": run["tier"], "purged_at": at, "written_at": at} for run in runs
    ]
    append_audit(
        store,
        [
            audit_entry(
                store,
                "purge",
                subject=reasons[run["run_id"]],
                clearance=clearance,
                run_id=run["run_id"],
                tier=run["tier"],
            )
            for run in runs
        ],
        also=[("runs", mark) for mark in marks],
    )


def finish_purge(store: Store) -> tuple[Remains, Remains]:
    """Destroy what is left of the marked runs. Returns what there was, and what there still is."""
    with store.folder.lock("upkeep"):
        store.folder.ship()
        before = reading(store, remains)
        for name in before.twins:
            store.folder.delete(name)
        if before.runs:
            erased = pa.array(before.runs, pa.string())

            def without(table: pa.Table) -> pa.Table:
                return table.filter(pc.invert(pc.is_in(table["run_id"], value_set=erased)))

            # Also when no key is listed: a killed purge may have left the parts that its catalog replaced.
            compact(store, rewrite={"keys": without, "chunks": without}, runs=before.runs)
        _erase_blobs(store, before)
        return before, reading(store, remains)


def _erase_blobs(store: Store, found: Remains) -> None:
    """A new run writes its file's row, and then stores the content only if it is not there.

    So content is first set aside. A run that found it still there has its row in the next snapshot, and gets it back.
    """
    for blob in found.blobs:
        _move(store, f"blobs/{blob}", f"purging/{blob}")
    if aside := store.folder.names("purging"):
        latest = reading(store, remains)
        # A damaged file may hide a run that needs the content.
        unused = set() if latest.damaged else set(latest.blobs)
        for name in aside:
            if (blob := name.removeprefix("purging/")) in unused:
                store.folder.delete(name)
            else:
                _move(store, name, f"blobs/{blob}")


def _move(store: Store, old: str, new: str) -> None:
    folder = store.folder
    with contextlib.suppress(FileNotFoundError):
        if not folder.remote:
            folder.path(new).parent.mkdir(exist_ok=True)
            os.replace(folder.path(old), folder.path(new))
        else:
            folder.write(new, file_chunks(folder.path(old)))
            folder.delete(old)
