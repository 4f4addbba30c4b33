import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ..arguments import Json, command
from ..terminal import count, local_time, print_json, print_table, say

if TYPE_CHECKING:
    from ...recorder.store import Snapshot
    from ...schemas import RunRow


@command("Govern")
def purge(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Purge these, expired or not.")] = None,
    mount: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE", help="Purge every run that mounted this: a mount's name, path or URL."),
    ] = None,
    derived: Annotated[
        bool, typer.Option("--derived", help="Also the runs that used their artifacts or continued their sessions.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be destroyed.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="At a terminal, do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Erase the data of expired or chosen runs.

    Their keys, twins and files are destroyed. Skeletons and the audit trail stay.
    """
    from ...recorder.gates import sweep
    from ...recorder.store import Remains, check_may_purge, finish_purge, mark_purged, open_store, reading, remains

    store = open_store()
    chosen, reasons, left = reading(store, lambda snapshot: _runs_to_purge(snapshot, runs or [], mount or [], derived))
    ids = [run["run_id"] for run in chosen]
    check_may_purge(store, chosen, audited=not dry_run)
    if chosen and not json:
        rows = [
            [r["run_id"][:8], local_time(r["started_at"]), r["name"], r["tier"], reasons[r["run_id"]]] for r in chosen
        ]
        print_table(["run", "started", "name", "tier", "why"], rows)
    if chosen and (runs or mount) and not (dry_run or yes or json) and sys.stdin.isatty():
        typer.confirm("This cannot be undone. Purge them?", abort=True)
    if dry_run:
        found, after = reading(store, lambda snapshot: remains(snapshot, ids)), Remains()
    else:
        mark_purged(store, chosen, reasons)
        found, after = finish_purge(store)
        sweep()
    complete = not (after.keys or after.twins or after.blobs or after.damaged)
    counts = {"keys": found.keys, "twins": len(found.twins), "files": len(found.blobs)}
    if json:
        print_json({"dry_run": dry_run, "runs": ids, **counts, "derived_runs_left": left, "complete": complete})
    elif chosen or any(counts.values()):
        parts = ", ".join(count(number, noun[:-1]) for noun, number in counts.items())
        say(f"{'Would purge' if dry_run else 'Purged'} {count(len(ids), 'run')}: {parts}.")
        if found.shared:
            say(f"Kept, as other runs use the same content: {count(found.shared, 'file')}.")
    else:
        say("Nothing to purge: " + ("those runs are purged already." if runs or mount else "no run has expired."))
    if left and not json:
        say(
            f"Not purged: {count(len(left), 'later run')} that used their artifacts or sessions. Add --derived.",
            "yellow",
        )
    if not complete:
        say("The purge may be incomplete. Run `tracemask verify`, mend what it names, and purge again.", stderr=True)
        raise typer.Exit(1)


def _runs_to_purge(
    snapshot: "Snapshot", references: list[str], mounts: list[str], derived: bool
) -> tuple[list["RunRow"], dict[str, str], list[str]]:
    """The runs to purge, why, and the runs that come from them and would stay."""
    from ...recorder.store import expired_runs, unpurged_runs
    from ...replay.audit import Lineage, runs_that_mounted
    from ...replay.reader import find_run
    from ...schemas import BadInput

    if not references and not mounts:
        if derived:
            raise BadInput("--derived goes with a RUN or --mount. Give one.")
        expired = expired_runs(snapshot)
        return expired, {run["run_id"]: "expired" for run in expired}, []
    reasons = {find_run(snapshot, reference).run_id: "on request" for reference in references}
    for what in mounts:
        using = runs_that_mounted(snapshot, what)
        if not using:
            raise BadInput(f'No run mounted {what!r}. See the names with `tracemask sql "FROM mounts"`.')
        reasons |= dict.fromkeys(using, "erasure of a mount")
    later = Lineage(snapshot).with_derived(reasons) - reasons.keys()
    if derived:
        reasons |= dict.fromkeys(later, "derived from a purged run")
    left = [] if derived else [run["run_id"] for run in unpurged_runs(snapshot, sorted(later))]
    return unpurged_runs(snapshot, sorted(reasons)), reasons, left
