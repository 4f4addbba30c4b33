from typing import Annotated

import typer
from rich.text import Text

from ..arguments import AgentFilter, As, Failed, Json, Limit, ModelFilter, TierFilter, ToolFilter, command
from ..terminal import count, local_time, print_json, print_table, say

_PAGE = 50


@command("Read")
def runs(
    failed: Failed = False,
    agent: AgentFilter = None,
    tool: ToolFilter = None,
    model: ModelFilter = None,
    tier: TierFilter = None,
    request_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the run with this request or response id.")
    ] = None,
    limit: Limit = None,
    as_: As = None,
    json: Json = False,
) -> None:
    """List runs, newest first."""
    from ...replay.display import cost, run_json, tokens
    from ...replay.reader import Filters, Reader

    reader = Reader.open(clearance=as_)
    tier = tier and reader.store.tiers.parse(tier)
    filters = Filters(failed=failed, agent=agent, tool=tool, model=model, tier=tier, request_id=request_id)
    if json:
        print_json([run_json(run) for run in reader.runs(filters, limit)])
        return
    found = reader.runs(filters, _PAGE if limit is None else limit)
    if not found:
        say("No run matches." if reader.count() else "No runs yet. Record one, or try `tracemask demo`.")
        return
    rows = [
        [
            run.run_id[:8],
            local_time(run.started_at)[5:-3],
            run.name,
            run.tier,
            Text(
                "purged" if run.purged_at else (run.status or "") + ", held" * run.held,
                "" if run.status == "ok" else "red",
            ),
            run.steps,
            Text(str(run.failed_steps or ""), "red"),
            tokens(run),
            cost(run.cost_usd, run.cost_partial),
        ]
        for run in found
    ]
    numbers = ["steps", "failed", "tokens", "cost"]
    columns = ["run", "started", "name", "tier", "status", *numbers]
    print_table(columns, rows, right=numbers, optional=["cost", "steps", "tokens"])
    if limit is None and len(found) == _PAGE and (total := reader.count(filters)) > _PAGE:
        say(f"The newest {_PAGE} of {count(total, 'run')}. Use --limit for more.", "dim")
