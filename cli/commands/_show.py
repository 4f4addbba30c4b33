from typing import Annotated

import typer

from ..arguments import As, Json, RunArgument, command
from ..terminal import console, print_json, say


@command("Read")
def show(
    run: RunArgument,
    full: Annotated[
        bool, typer.Option("--full", help="Do not shorten values, or fold outside steps and a twin's filler.")
    ] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Show a run's steps as a tree. Below the run's tier, show its twin."""
    from ...replay.display import recording_json
    from ...replay.reader import Reader
    from ...schemas import OUTSIDE_KINDS
    from ..terminal import heading, run_tree

    recording = Reader.open(clearance=as_).read(run)
    if json:
        print_json(recording_json(recording))
        return
    terminal = console()
    terminal.print(heading(recording), "", run_tree(recording, None if full else terminal.width))
    if not full and any(step.kind in OUTSIDE_KINDS and step.status == "ok" for step in recording.steps):
        say("--full opens the folded steps.", "dim")
