from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import BUDGET, MEMORY, TIMEOUT, Budget, Cluster, Code, Json, Memory, Rerun, Timeout, command, searching
from ..terminal import console, print_json, say


@command("Replay")
def twin(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, a unique prefix of it, or `last`.")
    ] = None,
    as_: Annotated[
        str | None, typer.Option("--as", metavar="TIER", help="The clearance of the twin's readers.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="For every failed run above that tier.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the bundle. With --failed, a folder."),
    ] = None,
    code: Code = Path(),
    rerun: Rerun = None,
    check: Annotated[
        str | None,
        typer.Option(
            "--check",
            metavar="MODULE:FUNCTION",
            help="For a wrong result with no error: a function that takes the result, and raises or returns False.",
        ),
    ] = None,
    cluster: Cluster = None,
    budget: Budget = BUDGET,
    timeout: Timeout = TIMEOUT,
    memory: Memory = MEMORY,
    json: Json = False,
) -> None:
    """Find mocks that keep a failure, for readers who are not cleared. The run with these mocks is its twin.

    It searches by executing the recorded code, and stores the twin where those readers can replay it.

      tracemask twin last --as internal -o failure.tmbundle
    """
    from ...replay.engine import NEGATIVE
    from ...replay.export import save_bundle
    from ...replay.reader import Filters, Reader
    from ...replay.runner import changed_files, each_run, make_twin, twin_verdict
    from ...schemas import BadInput
    from ..terminal import print_outcomes, twin_lines, verdict_line

    if failed == (run is not None):
        raise BadInput("Give one run, or --failed for all that failed.")
    if failed and check:
        raise BadInput("--check is for one run. Give its id in place of --failed.")
    reader = Reader.open(clearance=as_)
    with searching(
        code, rerun, shown=not failed, budget=budget, timeout=timeout, memory=memory, check=check
    ) as options:
        if run is None:
            if as_ is None:
                raise BadInput("Say who the twins are for, as in --as internal.")
            runs = [found for found in reader.runs(Filters(failed=True)) if not reader.is_cleared(found)]
            status = print_outcomes(
                runs, each_run(reader, runs, options, cluster, twin_only=True), "Making twins", json
            )
            for made in (reader.read(found.run_id) for found in runs) if output else ():
                if made.twin and output:
                    for notice in save_bundle(reader, made, output / f"{made.run.run_id[:8]}.tmbundle", options.code):
                        say(f"Run {made.run.run_id[:8]}: {notice}", "yellow", stderr=True)
            raise typer.Exit(status)
        recording = make_twin(reader, run, options)
    about = recording.twin
    assert about
    for notice in save_bundle(reader, recording, output, options.code) if output else ():
        say(notice, "yellow", stderr=True)
    verdict, reason = twin_verdict(recording)
    commit, changed = recording.code and recording.code.commit, changed_files(recording, options)
    if json:
        facts = {"run_id": recording.run.run_id, "verdict": verdict, "masked": True, "bundle": output}
        print_json(asdict(about) | facts | {"reason": reason, "commit": commit, "changed_files": changed})
    else:
        say(f"Stored the twin of run {recording.run.run_id[:8]} for {about.clearance} readers. Its values are mocks.")
        if about.searched and (commit or changed):
            differ = f" These files differ here: {', '.join(changed)}." if changed else ""
            say(f"It was searched on the recorded code{f', of commit {commit[:12]}' if commit else ''}.{differ}")
        console().print(verdict_line(verdict, reason), *twin_lines(about), crop=False)
        if output:
            say(f"Wrote {output}. In the code's folder, with no store or keys: tracemask replay {output.name}")
    raise typer.Exit(int(verdict in NEGATIVE))
