import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..arguments import (
    BUDGET,
    MEMORY,
    TIMEOUT,
    AgentFilter,
    As,
    Budget,
    Cluster,
    Code,
    Failed,
    Json,
    Limit,
    Memory,
    ModelFilter,
    Rerun,
    TierFilter,
    Timeout,
    ToolFilter,
    command,
    searching,
)
from ..terminal import console, outcome_in_words, print_json, say, verdict_line

if TYPE_CHECKING:
    from ...replay.engine import Options
    from ...replay.reader import Reader

_WHAT_IF = "Change one step"


@command("Replay")
def replay(
    run: Annotated[
        str | None,
        typer.Argument(metavar="RUN|BUNDLE", help="A run's id, a unique prefix, `last`, or a bundle's file."),
    ] = None,
    as_: As = None,
    code: Code = Path(),
    rerun: Rerun = None,
    tools: Annotated[
        str | None,
        typer.Option(metavar="MODULE", help="Execute only the tool calls, with this module's functions."),
    ] = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Stop in the frame that fails.")] = False,
    confirm: Annotated[
        bool,
        typer.Option(
            "--confirm", help="Have a key holder execute your fix on the real run, and get the verdict alone."
        ),
    ] = False,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="STEP", help="The step's number in `show`.", rich_help_panel=_WHAT_IF),
    ] = None,
    input: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="Replace one of its arguments.", rich_help_panel=_WHAT_IF)
    ] = None,
    result: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Replace its result, as JSON or text.", rich_help_panel=_WHAT_IF)
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Replay many runs, and print a table. The options below choose which.")
    ] = False,
    failed: Failed = False,
    agent: AgentFilter = None,
    tool: ToolFilter = None,
    model: ModelFilter = None,
    tier: TierFilter = None,
    limit: Limit = None,
    cluster: Cluster = None,
    budget: Budget = BUDGET,
    timeout: Timeout = TIMEOUT,
    memory: Memory = MEMORY,
    json: Json = False,
) -> None:
    """Execute a run's code again, to debug it or prove a fix.

    Model calls and tools are answered from the recording, and `rerun` tools are executed in a sandbox. If your
    clearance is below the run's tier, the values are mocks. The verdict is reproduced, fixed or played (exit status 0),
    or diverged, lost or unproven (1).

    With --confirm, the exit status is 0 only for fixed, and 3 while the request waits or if it is denied. Run it again
    with the same code to see the answer.

      tracemask replay last --as internal --pdb
      tracemask replay --all --failed
    """
    from ...replay.bundles import open_bundle
    from ...replay.engine import change_of, find_step
    from ...replay.reader import Filters, Reader
    from ...replay.runner import audited_replay, each_run, names_a_bundle, recording_to_replay, replay
    from ...schemas import BadInput
    from ..terminal import print_outcomes, replay_json, replay_view

    changing = input is not None or result is not None
    filtered = failed or any(value is not None for value in (agent, tool, model, tier, limit, cluster))
    if every == (run is not None) or (filtered and not every):
        raise BadInput("Give one run or bundle, or --all with any filters.")
    if (changing and start is None) or (input is not None and result is not None):
        raise BadInput("To change a step, give --from STEP and one of --input and --result.")
    if (every and (pdb or start)) or (pdb and json):
        raise BadInput("--pdb and --from work on one run, and --pdb prints no JSON. Leave one of the options out.")
    if confirm and (run is None or names_a_bundle(run) or pdb or start or tools):
        raise BadInput("--confirm is for one run in a store. Leave out --all, --pdb, --from and --tools.")
    with searching(code, rerun, shown=not every, tools=tools, budget=budget, timeout=timeout, memory=memory) as options:
        is_bundle = run is not None and names_a_bundle(run)
        reader = None if is_bundle else Reader.open(clearance=as_)
        if run is None:
            assert reader
            tier = tier and reader.store.tiers.parse(tier)
            runs = reader.runs(Filters(failed=failed, agent=agent, tool=tool, model=model, tier=tier), limit)
            raise typer.Exit(
                print_outcomes(runs, each_run(reader, runs, options, cluster, twin_only=False), "Replaying", json)
            )
        if confirm and reader:
            raise typer.Exit(_confirm(reader, run, options, json))
        recording = recording_to_replay(reader, run, options) if reader else open_bundle(Path(run), run, options.code)
    first = find_step(recording, start).step_id if start else None
    change = change_of(recording, start, input, result) if start and changing else None
    options = dataclasses.replace(options, pdb=pdb, change=change)
    done = audited_replay(reader, recording, options) if reader else replay(recording, options, [])
    again = ["tracemask", "replay", run if is_bundle else recording.run.run_id[:8]]
    again += ["--as", as_] if as_ else []
    again += ["--code", str(code)] if code != Path() else []
    again += [word for name in (*options.rerun, *done.not_rerun) for word in ("--rerun", name)]
    to_execute = shlex.join(again) if done.not_rerun else None
    if json:
        print_json(replay_json(done) | {"rerun_command": to_execute})
    else:
        terminal = console()
        terminal.print(replay_view(done, terminal.width, first, to_execute), crop=False)
    raise typer.Exit(done.exit_status)


def _confirm(reader: "Reader", run: str, options: "Options", as_json: bool) -> int:
    """Returns the exit status."""
    from ...replay.review import ask_to_confirm
    from ...schemas import Refused

    filed = ask_to_confirm(reader, run, options)
    verdict = str(filed.result) if filed.state == "done" else None
    if as_json:
        print_json(
            {"run_id": filed.run.run_id, "state": filed.state, "verdict": verdict, "checked_on": verdict and "real"}
        )
    elif verdict:
        console().print(verdict_line(verdict, "Checked on the run's real values. Only the verdict comes back."))
    else:
        again = " Run this again to see the answer." * (filed.state in ("waiting", "approved"))
        say(f"The confirmation of this code on run {filed.run.run_id[:8]} is {outcome_in_words(filed)}.{again}")
    return int(verdict != "fixed") if verdict else Refused.exit_status
