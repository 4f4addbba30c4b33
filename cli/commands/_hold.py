from typing import TYPE_CHECKING, Annotated

import typer

from ..arguments import Json, command
from ..terminal import brief, count, local_time, print_json, print_table, say

if TYPE_CHECKING:
    from ...replay.reader import Reader


@command("Govern")
def hold(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="With none, list the holds in force.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. It is sealed in the audit trail.")] = None,
    lift: Annotated[bool, typer.Option("--lift", help="End every hold on these runs.")] = False,
    json: Json = False,
) -> None:
    """Put runs under a legal hold, or lift it.

    A held run does not expire, and no purge destroys it. It takes a keyring that is cleared for the run.
    """
    from ...recorder.store import lift_holds, now, place_holds
    from ...replay.reader import Reader
    from ...schemas import BadInput

    if not runs and (lift or reason is not None):
        raise BadInput("Give the runs, as in `tracemask hold RUN --reason TEXT`.")
    reader = Reader.open()
    if not runs:
        _list(reader, json)
        return
    if not (reason and reason.strip()):
        raise BadInput("Say why with --reason, such as the number of the case.")
    ids = list(dict.fromkeys(reader.find(reference).run_id for reference in runs))
    (lift_holds if lift else place_holds)(reader.store, ids, reason)
    expired = [run_id for run_id in ids if lift and (reader.find(run_id).expires_at or 2**63) <= now()]
    if json:
        print_json({"runs": ids, "held": not lift, "expired_runs": expired})
    elif lift:
        say(f"Lifted the hold on {count(len(ids), 'run')}.")
        if expired:
            say(f"Expired meanwhile, so that the next purge destroys them: {count(len(expired), 'run')}.", "yellow")
    else:
        say(f"Under a legal hold, with no expiry and no purge until --lift: {count(len(ids), 'run')}.")


def _list(reader: "Reader", json: bool) -> None:
    from ...recorder.store import Row, holds
    from ...replay.display import iso

    rows: list[Row] = [{**entry} for entries in reader.query(holds).values() for entry in entries]
    reader.open_details(rows)
    for row in rows:
        row["reason"] = row["detail"]["reason"] if isinstance(row["detail"], dict) else row["detail"]
    if json:
        names = ("run_id", "tier", "who", "reason")
        print_json([{name: row[name] for name in names} | {"since": iso(row["time"])} for row in rows])
    elif rows:
        lines = [
            [
                row["run_id"][:8],
                row["tier"],
                local_time(row["time"]),
                row["who"],
                brief(row["reason"] or "(sealed)", 200),
            ]
            for row in rows
        ]
        print_table(["run", "tier", "since", "by", "reason"], lines)
    else:
        say("No run is under a hold.")
