from pathlib import Path
from typing import Annotated

import typer

from ..arguments import BUDGET, MEMORY, TIMEOUT, Budget, Code, Memory, Rerun, RunArgument, Timeout, command, searching
from ..terminal import console, say


@command("Replay")
def regress(
    run: RunArgument,
    as_: Annotated[
        str | None, typer.Option("--as", metavar="TIER", help="Who may read the test. By default, the lowest tier.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write it.")] = Path("tests"),
    code: Code = Path(),
    rerun: Rerun = None,
    budget: Budget = BUDGET,
    timeout: Timeout = TIMEOUT,
    memory: Memory = MEMORY,
) -> None:
    """Turn a failed run into a pytest test. The test comes with a bundle, and fails until the bug is fixed."""
    from ...recorder.store import open_store
    from ...replay.export import write_regression_test
    from ...replay.reader import Reader
    from ..terminal import twin_lines

    store = open_store()
    # Default to the lowest tier only with the run's key. Without it, only the reader's own stored twin can be used.
    holder = Reader(store)
    reader = Reader(store, as_ or (store.tiers.lowest if holder.holds_key(holder.find(run)) else None))
    with searching(code, rerun, budget=budget, timeout=timeout, memory=memory) as options:
        test, bundle, packed = write_regression_test(reader, run, output, options)
    say(f"Wrote {test} and {bundle}.")
    if twin := packed.recording.twin:
        say(f"The bundle's values are mocks, for {twin.clearance} readers.")
        console().print(*twin_lines(twin), crop=False)
    for notice in packed.notices:
        say(notice, "yellow")
    say(f"Run it with: pytest {test}")
