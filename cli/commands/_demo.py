import sys
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import command
from ..terminal import console, say


@command("Start")
def demo(
    view: Annotated[
        bool | None, typer.Option("--view/--no-view", help="Open the viewer afterwards. By default a terminal asks.")
    ] = None,
) -> None:
    """See a failure replayed on real data and on mocks. It records sample runs, and needs no API key or network."""
    from ...recorder.store import compact, open_store
    from ...replay.reader import Filters, Reader
    from ...replay.runner import replay_run
    from ...schemas import BadInput
    from ..demo import record_runs, side_by_side, write_project

    store = open_store(create=True)
    if (
        "internal" not in store.tiers.names
        or not store.tiers.covers(store.keyring.clearance, "restricted")
        or "restricted" not in store.tiers.names
    ):
        raise BadInput("The demo needs a store with the default tiers, and its top key. Run it in an empty folder.")
    folder, terminal = write_project(), console()
    with console(stderr=True).status("Recording, then replaying twice"):
        recorded = record_runs(folder, store)
        run = Reader(store).runs(Filters(agent="demo-billing"), 1)[0].run_id[:8]
        cleared, masked = (replay_run(Reader(store, tier), run) for tier in ("restricted", "internal"))
        compact(store)
    say(f"Recorded {recorded} runs of a billing agent (real openai client, scripted model).")
    say("One failed on a cell of a Restricted file. Its code was run again, twice:", "bold")
    terminal.print(side_by_side(cleared, masked, terminal.width))
    real = [value.fact for value in (masked.recording.twin and masked.recording.twin.real_values) or ()]
    say(f"Real values in the twin: {'; '.join(real) or 'none'}. Isolation: {masked.isolation}.", "dim")
    say(f"Next: tracemask replay {run} --as internal --pdb")
    say(f"      fix {folder}/agent.py, and the same replay says `fixed`")
    if view is None and sys.stdin.isatty() and sys.stdout.isatty():
        view = typer.confirm("Open the viewer?", default=True)
    if view:
        from ...viewer import serve

        links = {"Ana (Restricted)": "restricted", "Ben (Internal)": "internal"}
        serve(store, links=links, code=[Path.cwd()], port=None, open_browser=True)
    else:
        say("      tracemask demo --view, for the viewer with a link for each reader")
    raise typer.Exit(max(cleared.exit_status, masked.exit_status))
