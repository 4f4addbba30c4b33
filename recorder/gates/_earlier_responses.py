"""Finds the labels of the runs that got a model response, for a run that continues from it. It takes no key."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ...schemas import RunRow
from ..store import Store


class EarlierRun(NamedTuple):
    run_id: str
    tier: str
    retention: int | None
    """In seconds."""

    @classmethod
    def of(cls, store: Store, run: RunRow) -> "EarlierRun":
        started, expires = run.get("started_at"), run.get("expires_at")
        retention = max(1, (expires - started) // 10**6) if started and expires else None
        return cls(run["run_id"], store.tiers.highest([run.get("tier")]), retention)


def runs_with_responses(store: Store, response_ids: Collection[str]) -> dict[str, list[EarlierRun]]:
    """By response id. Some servers use an id more than once, so it can have several runs."""
    if not response_ids:
        return {}
    from ..store import Snapshot, reading

    def look(snapshot: Snapshot) -> dict[str, list[EarlierRun]]:
        pairs = {(row["response_id"], row["run_id"]) for row in snapshot.lookup("steps", "response_id", response_ids)}
        runs = {run["run_id"]: run for run in snapshot.lookup("runs", "run_id", {run_id for _, run_id in pairs})}
        found = defaultdict(list)
        for response_id, run_id in sorted(pairs):
            found[str(response_id)].append(EarlierRun.of(store, runs.get(run_id) or {"run_id": run_id}))
        return dict(found)

    return reading(store, look)
