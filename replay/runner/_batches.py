"""Twins and replays of many runs, here or on a cluster. What comes back holds no payload."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from ...recorder.store import Store, map_store
from ...schemas import RunSkeleton, TracemaskError
from ..engine import Options
from ..reader import Reader
from ._replays import replay_run
from ._twins import make_twin, twin_verdict


@dataclass
class Outcome:
    run_id: str
    verdict: str | None = None
    masked: bool = False
    failures: dict[str, int] = dataclasses.field(default_factory=dict)
    """How many of the run's failures got each verdict."""
    facts_disclosed: int = 0
    problem: str | None = None
    pending: bool = False
    """Its twin waits for an approval."""

    @property
    def checked_on(self) -> str | None:
        return None if self.problem else "mocks" if self.masked else "real"


@dataclass
class _Task:
    run_id: str
    clearance: str | None
    own_clearance: str | None
    who: str
    options: Options
    twin_only: bool


def _work(store: Store, task: _Task) -> Outcome:
    try:
        reader = Reader(store, task.clearance, who=task.who, own_clearance=task.own_clearance)
        if task.twin_only:
            recording = make_twin(reader, task.run_id, task.options)
            assert recording.twin
            kept, failures = len(recording.twin.kept), len(recording.failures())
            tally = {"kept": kept, "not kept": failures - kept}
            facts = len(recording.twin.disclosed)
            return Outcome(task.run_id, twin_verdict(recording)[0], True, tally, facts, pending=recording.pending)
        result = replay_run(reader, task.run_id, task.options)
    except TracemaskError as error:
        return Outcome(task.run_id, problem=str(error))
    verdicts: list[str] = [row.verdict for row in result.steps if row.verdict]
    tally = {verdict: verdicts.count(verdict) for verdict in verdicts}
    pending = result.recording.pending
    return Outcome(task.run_id, result.verdict, result.masked, tally, len(result.disclosed), pending=pending)


def each_run(
    reader: Reader, runs: list[RunSkeleton], options: Options, cluster: str | None, *, twin_only: bool
) -> Iterator[Outcome]:
    options = dataclasses.replace(options, code=tuple(folder.absolute() for folder in options.code), progress=None)
    who = reader.who or reader.store.who
    tasks = [_Task(run.run_id, reader.clearance, reader.own_clearance, who, options, twin_only) for run in runs]
    yield from map_store(_work, reader.store, tasks, cluster=cluster)
