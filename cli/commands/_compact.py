from .._app import command
from .._output import count, say


@command("Govern")
def compact() -> None:
    """Fold journals into Parquet and merge small files. This also happens by itself."""
    from ...recorder.store._compaction import compact
    from ...recorder.store._store import open_store

    say(f"Folded {count(compact(open_store(), full=True), 'journal')}.")
