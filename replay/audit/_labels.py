"""Checks the labels in skeletons against the sealed keys and the audit trail: tiers, holds and retention."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from ...recorder.store import Snapshot, Store, holds, is_order
from ...schemas import AuditRow, RunRow
from ..display import iso
from ._chain import Finding

OVERDUE = "overdue run"


def lowered_tiers(snapshot: Snapshot) -> Iterator[Finding]:
    """Finds skeletons with a lower tier than the run's sealed keys or signed audit entries have."""
    relabels: dict[str, list[AuditRow]] = defaultdict(list)
    for row in snapshot.rows("FROM stored_audit WHERE action = 'relabel' ORDER BY time"):
        if is_order(snapshot.store, entry := cast(AuditRow, row)):
            relabels[row["run_id"]].append(entry)
    # A run's last relabel takes the place of all that the trail said of its tier before.
    last = [entries[-1]["entry_id"] for entries in relabels.values()]
    rows = snapshot.rows(
        """WITH relabels AS (FROM stored_audit WHERE entry_id IN (SELECT unnest($2::VARCHAR[]))),
        witnesses AS (
            SELECT run_id, tier, 'its key' AS witness FROM stored_keys
            UNION SELECT run_id, tier, 'its last relabel' FROM relabels
            UNION SELECT run_id, a.tier, 'the audit trail' FROM stored_audit a LEFT JOIN relabels r USING (run_id)
            WHERE a.decision = 'allowed' AND a.action IN ('record', 'mount', 'source', 'rise', 'artifact', 'purge')
                AND (r.time IS NULL OR a.time > r.time))
        SELECT run_id, runs.tier AS shown, arg_max(w.tier, list_position($1, w.tier)) AS sealed,
            arg_max(witness, list_position($1, w.tier)) AS witness
        FROM runs JOIN witnesses w USING (run_id) WHERE list_position($1, w.tier) > list_position($1, runs.tier)
        GROUP BY run_id, shown ORDER BY run_id""",
        [list(snapshot.store.tiers.names), last],
    )
    for row in rows:
        message = f"The tier of run {row['run_id']} was lowered: its skeleton says {row['shown']}, "
        advice = " If that was interrupted, relabel it again." * (row["witness"] == "its last relabel")
        yield Finding("lowered tier", row["run_id"], f"{message}and {row['witness']} says {row['sealed']}.{advice}")
    for row in snapshot.rows(
        """SELECT run_id, f.file_id, coalesce(f.name, f.file_id) AS name, f.tier AS shown, list(a.tier)[1] AS audited
        FROM stored_files f JOIN stored_audit a USING (run_id)
        WHERE a.action = f.role AND a.decision = 'allowed' AND a.subject = coalesce(f.name, f.file_id)
        GROUP BY ALL HAVING NOT list_contains(list(a.tier), f.tier)"""
    ):
        if all(entry["tier"] != row["shown"] for entry in relabels.get(row["run_id"], [])):
            message = f"The tier of {row['name']} in run {row['run_id']} was changed: its skeleton says "
            message += f"{row['shown']}, and the audit trail says {row['audited']}."
            yield Finding("lowered tier", row["file_id"], message)


def altered_holds(snapshot: Snapshot) -> Iterator[Finding]:
    signed = holds(snapshot)
    sql = "SELECT run_id, held, purged_at FROM runs WHERE held OR list_contains(?::VARCHAR[], run_id) ORDER BY run_id"
    for run in snapshot.rows(sql, [list(signed)]):
        if run["run_id"] not in signed:
            what = "is marked as held, but the audit trail has no signed hold. Place the hold again, or lift it."
        elif run["purged_at"]:
            what = "was marked as purged although it is under a hold."
        elif not run["held"]:
            what = "has a signed hold that its skeleton does not show. Place the hold again."
        else:
            continue
        yield Finding("altered hold", run["run_id"], f"Run {run['run_id']} {what}")


def unfinished_relabels(store: Store) -> Iterator[Finding]:
    for run_id in sorted({name.partition("/")[2].partition(".")[0] for name in store.folder.names("relabelling")}):
        yield Finding("unfinished relabel", run_id, f"The relabelling of run {run_id} has not finished. Repeat it.")


def overdue(run: RunRow) -> Finding:
    when = (iso(run["expires_at"]) or "")[:19]
    return Finding(OVERDUE, run["run_id"], f"Run {run['run_id']} expired at {when}, and has not been destroyed.")
