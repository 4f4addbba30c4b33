from typing import Annotated

import typer
from rich.text import Text

from ..arguments import As, Json, command
from ..terminal import count, print_json, print_table, safe, say

_Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix of it, or `last`.")]


@command("Read")
def diff(first: _Run, second: _Run, as_: As = None, json: Json = False) -> None:
    """Say where two runs differ. Their steps are lined up, and the exit status is 0 either way."""
    from ...replay.display import align, banner, run_json, step_json
    from ...replay.reader import Reader
    from ...schemas import Step

    reader = Reader.open(clearance=as_)
    left, right = reader.read(first), reader.read(second)
    pairs, masked = align(left, right), left.masked or right.masked
    differing = sum(pair.difference is not None for pair in pairs)
    if json:
        steps = [
            {
                "first": p.left and step_json(p.left),
                "second": p.right and step_json(p.right),
                "difference": p.difference,
            }
            for p in pairs
        ]
        print_json(
            {
                "runs": [run_json(left.run), run_json(right.run)],
                "masked": masked,
                "differences": differing,
                "steps": steps,
            }
        )
        return

    def cell(step: Step | None, depth: int) -> Text:
        if step is None:
            return Text("")
        mark = {"ok": "✓", "error": "✗"}.get(step.status, "…")
        return Text(
            safe(f"{'  ' * min(depth, 6)}{mark} {step.kind} {step.name}"), "red" if step.status == "error" else ""
        )

    for recording in (left, right):
        say(f"{recording.run.run_id[:8]}  {banner(recording)}", "yellow" if recording.masked else "cyan")
    rows = [[cell(p.left, p.depth), cell(p.right, p.depth), Text(safe(p.difference or ""), "yellow")] for p in pairs]
    print_table([left.run.run_id[:8], right.run.run_id[:8], "difference"], rows)
    compared = " Only steps and outcomes were compared, since mocks differ whatever the data was." if masked else ""
    say(f"{differing:,} of {count(len(pairs), 'step')} differ.{compared}")
