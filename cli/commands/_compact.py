from ..arguments import command
from ..terminal import count, say


@command("Govern")
def compact() -> None:
    """Fold journals into Parquet and merge small files. This also happens by itself."""
    from ...recorder.store import compact, open_store

    say(f"Folded {count(compact(open_store(), full=True), 'journal')}.")
