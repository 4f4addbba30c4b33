"""Stores imported runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...schemas._retention import retention_seconds
from ...schemas._steps import Step
from ...schemas._values import Value
from ..store._journal import Row, Rows
from ..store._store import Store, new_id, now
from ..store._writer import RunWriter, commit, commit_keys


@dataclass(kw_only=True)
class ImportedRun:
    name: str
    origin: str
    steps: list[Step] = field(repr=False)
    status: str = "ok"
    meta: dict[str, Value] = field(default_factory=dict, repr=False)


def ingest(store: Store, runs: Iterable[ImportedRun], tier: str, retention: str | None = None) -> list[str]:
    """Store all of the runs or none. Returns their ids."""
    retention = retention or store.policy.rules(tier).retention
    keys: list[Row] = []
    frames: list[Rows] = []
    for run in runs:
        writer = RunWriter(store, new_id(), tier)
        keys.append(writer.key_row)
        at = now()
        writer.run(
            {"meta": run.meta},
            name=run.name,
            origin=run.origin,
            status=run.status,
            recorded_by=store.who,
            started_at=at,
            ended_at=at,
            expires_at=at + retention_seconds(retention) * 10**6 if retention else None,
        )
        for step in _timed(run.steps, at):
            writer.step(step)
        frames.append(writer.take())
    commit_keys(store, keys)
    commit(store, frames)
    return [key["run_id"] for key in keys]


def _timed(steps: list[Step], at: int) -> Iterator[Step]:
    for seq, step in enumerate(steps):
        step.seq, step.started_at = seq, step.started_at or at
        yield step
