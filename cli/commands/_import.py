from pathlib import Path
from typing import Annotated

import typer

from .._app import command
from .._output import count, say


@command("Record", "import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    tier: Annotated[str | None, typer.Option(help="The runs' tier. With no label at all, the top one.")] = None,
) -> None:
    """Read traces and transcripts into the store."""
    from ...recorder.importers._chat import read_file
    from ...recorder.importers._ingest import ingest
    from ...recorder.store._compaction import compact
    from ...recorder.store._store import open_store

    runs = [run for file in files for run in read_file(file)]
    store = open_store(create=True)
    ingest(store, runs, store.tiers.top if tier is None else store.tiers.parse(tier))
    compact(store)
    say(f"Imported {count(len(runs), 'run')}.")
