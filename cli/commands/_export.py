from typing import Annotated

import typer

from ..arguments import As, Json, RunArgument, command
from ..terminal import count, local_time, print_json, print_table, say


@command("Read")
def artifacts(run: RunArgument, as_: As = None, json: Json = False) -> None:
    """List the files that a run made. This output manifest has each one's hash, tier and retention."""
    from ...replay.display import iso
    from ...replay.export import output_manifest
    from ...replay.reader import Reader

    found = output_manifest(Reader.open(clearance=as_), run)
    if json:
        print_json([row | {"expires_at": iso(row["expires_at"])} for row in found])
    elif not found:
        say("The run has no artifacts. They are the files that it writes to outputs() or changes in its workspace.")
    else:
        rows = [
            [
                r["artifact_id"],
                r["name"] or "(sealed)",
                f"{r['size']:,}",
                r["tier"],
                r["retention"],
                (r["sha256"] or "")[:12],
            ]
            for r in found
        ]
        print_table(["artifact", "name", "bytes", "tier", "retention", "sha256"], rows, right=["bytes"])
        if found[0]["expires_at"]:
            say(f"Retention ends {local_time(found[0]['expires_at'])}.", "dim")


@command("Share")
def export(
    run: RunArgument,
    to: Annotated[str, typer.Option(metavar="DESTINATION", help="A destination that the policy names, or a folder.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="[ARTIFACT]...", help="Names or ids.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="Every artifact of the run.")] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Send a run's files through the export gate. All go or none, each with its label.

    They go to DESTINATION/RUN/NAME. A folder that the policy does not name accepts only the lowest tier.
    """
    from ...replay.export import export_artifacts
    from ...replay.reader import Reader
    from ...schemas import BadInput

    if bool(names) == all_:
        raise BadInput(f"Name the artifacts, or give --all. `tracemask artifacts {run}` lists them.")
    places = export_artifacts(Reader.open(clearance=as_), run, None if all_ else names, to)
    if json:
        print_json(places)
    else:
        say(f"Exported {count(len(places), 'artifact')}, each with a .label.json beside it:\n  " + "\n  ".join(places))
