"""A run that continues an earlier one inherits its tier and retention."""

from ...schemas import BadInput, RunRow, cause_of
from ..store import Store, audit_entry
from ._live_run import LiveRun


def continue_from_response(recorder: LiveRun, response_id: str) -> None:
    if (store := recorder.store) is None:
        return
    from ..store import reading

    try:
        rows = reading(store, lambda snapshot: snapshot.lookup("steps", "response_id", [response_id]))
        for run_id in sorted({row["run_id"] for row in rows} - {recorder.run_id}):
            try:
                run = find_run(store, run_id)
            except BadInput as error:
                recorder.refuse("state with no label", str(error))
            inherit_labels(recorder, store, run)
    except OSError as error:
        recorder.log.warn(f"the label of its previous response is unknown ({cause_of(error)}), so it gets the top tier")
        recorder.take_label(None, "a previous response")


def find_run(store: Store, run_id: str) -> RunRow:
    from ..store import reading

    rows = reading(store, lambda snapshot: snapshot.lookup("runs", "run_id", [run_id]))
    if not rows:
        raise BadInput("The run to continue from is not in this store. Set TRACEMASK_STORE to the one that has it.")
    return rows[0] | {"tier": store.tiers.highest([rows[0]["tier"]])}


def inherit_labels(recorder: LiveRun, store: Store, run: RunRow) -> None:
    started, expires = run["started_at"], run["expires_at"]
    retention = max(1, (expires - started) // 10**6) if started and expires else None
    recorder.inherit(run["tier"], retention, f"run {run['run_id']}")
    recorder.audit([audit_entry(store, "continue", run_id=recorder.run_id, subject=run["run_id"], tier=recorder.tier)])
