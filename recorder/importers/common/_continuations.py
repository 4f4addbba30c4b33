"""An imported run that continues what a provider holds inherits the labels of the runs that put it there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ....schemas import Held, Step
from ...gates import EarlierRun, Session, runs_with_responses
from ...store import Store, Unreachable, audit_entry
from ._target import Batch, Target, TargetLabels


def first_start(steps: Iterable[Step]) -> int:
    """When a run began, or 0 if that is unknown."""
    return min((step.started_at for step in steps if step.started_at), default=0)


class Continuations:
    """For the runs of one batch, which must be added oldest first: call `inherit`, add the run, then `pass_on`."""

    def __init__(self, store: Store, response_ids: Iterable[str]) -> None:
        """`response_ids` are those that the batch continues from."""
        self._store, self._wanted = store, set(response_ids)
        self._unknown = False
        self._sessions: dict[tuple[str, str], Session] = {}
        """Those of the run that is being added."""
        try:
            self._runs = runs_with_responses(store, self._wanted)
        except Unreachable:
            self._runs, self._unknown = {}, True

    def _earlier(self, run_id: str, held: Held) -> set[EarlierRun]:
        return {run for response in held.responses for run in self._runs.get(response, ()) if run.run_id != run_id}

    def inherit(self, run_id: str, held: Held, labels: TargetLabels) -> TargetLabels:
        store = self._store
        self._sessions = {pair: Session(store, *pair) for pair in held.sessions()}
        if not held:
            return labels
        found: list[tuple[str | None, int | None]] = [(run.tier, run.retention) for run in self._earlier(run_id, held)]
        unknown = self._unknown and bool(held.responses & self._wanted)
        try:
            found += [session.inherited(labels.tier) for session in self._sessions.values()]
        except Unreachable:
            unknown = True
        tier = store.tiers.top if unknown else store.tiers.highest([labels.tier, *(tier for tier, _ in found)])
        retention = min(filter(None, [labels.retention, *(retention for _, retention in found)]), default=None)
        return replace(labels, tier=tier, retention=retention)

    def pass_on(self, batch: Batch, target: Target, held: Held, steps: Sequence[Step]) -> None:
        """`steps` are those that were new."""
        store, run_id, tier = self._store, target.run_id, target.tier
        if tier is None:
            return
        links = [("continue", run.run_id) for run in sorted(self._earlier(run_id, held), key=lambda run: run.run_id)]
        new = {pair: session for pair, session in self._sessions.items() if pair not in target.conversations}
        links += [("join", session.id) for session in new.values()]
        target.conversations |= new
        if steps:
            batch.rises += [audit_entry(store, action, run_id=run_id, subject=to, tier=tier) for action, to in links]
        for session in (new if target.passed_on == (tier, target.retention) else target.conversations).values():
            session.mark(tier, target.retention)
        target.passed_on = tier, target.retention
        for step in steps:
            if step.response_id in self._wanted:
                self._runs.setdefault(step.response_id, []).append(EarlierRun(run_id, tier, target.retention))
