from typing import Annotated

import typer

from ...schemas import BadInput
from ..arguments import Failed, command
from ..terminal import count, say

_VIEWS = {"skeleton": "as skeletons", "twin": "as twins, with mocks", "real": "with real values"}


@command("Share")
def send(
    to: Annotated[
        str, typer.Option("--to", metavar="DESTINATION", help="A destination in the policy, an OTLP URL or a folder.")
    ],
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Ids, prefixes or `last`.")] = None,
    all_: Annotated[bool, typer.Option("--all", help="Every run.")] = False,
    failed: Failed = False,
    as_: Annotated[
        str | None,
        typer.Option("--as", metavar="TIER", help="Send what this clearance sees: twins of the runs above it."),
    ] = None,
) -> None:
    """Send runs to another tracing back end as OTLP. Without --as, only their skeletons."""
    from ...replay.export.otlp import send_runs
    from ...replay.reader import Filters, Reader

    if bool(runs) == (all_ or failed):
        raise BadInput("Say which runs to send: name them, or give --all or --failed.")
    reader = Reader.open(clearance=as_)
    found = [reader.find(run) for run in runs] if runs else reader.runs(Filters(failed=failed))
    if not found:
        say("No run matches, so nothing was sent.")
        return
    views = send_runs(reader, list({run.run_id: run for run in found}.values()), to, values=as_ is not None)
    say(f"Sent {count(views.total(), 'run')}: {'; '.join(f'{n:,} {_VIEWS[view]}' for view, n in views.items())}.")
