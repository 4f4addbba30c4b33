"""Shows replays: one in full, or many as a table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from ...replay.display import banner, cause_json, cause_lines, fold_outside, folded_step, step_json
from ...schemas import RunSkeleton, Twin
from ._output import count, labelled, print_json, print_table, progress, safe, say
from ._tree import folded_line, step_lines

if TYPE_CHECKING:  # Every command loads this module, and most need no engine.
    from ...replay.engine import Replay, ReplayedStep
    from ...replay.runner import Outcome

STYLES = {
    "reproduced": "bold cyan",
    "fixed": "bold green",
    "played": "bold",
    "diverged": "bold red",
    "lost": "bold yellow",
    "unproven": "bold yellow",
}
_CHECKED_ON = {"real": "the run's real values", "mocks": "mocks, not the run's real values"}
_ISOLATION = {
    "guards": "in-process guards only, as no sandbox is in use; replay only code that you trust",
    "none": "",
}


def replay_json(result: Replay) -> dict[str, object]:
    def step(row: ReplayedStep) -> dict[str, object]:
        found = {"executed": row.executed, "reached": row.replayed is not None}
        recorded = step_json(row.recorded) if row.recorded and row.difference else None
        return (
            step_json(row.step) | found | {"verdict": row.verdict, "difference": row.difference, "recorded": recorded}
        )

    twin = result.recording.twin
    return {
        "run_id": result.recording.run.run_id,
        "tier": result.recording.run.tier,
        "verdict": result.verdict,
        "reason": result.reason,
        "masked": result.masked,
        "checked_on": result.checked_on,
        "tools_alone": result.alone,
        "commit": result.commit,
        "isolation": result.isolation,
        "cause": cause_json(result.recording),
        "disclosed": result.disclosed,
        "pending": result.recording.pending,
        "shapes": twin.shapes if twin else [],
        "first_difference": result.first_difference,
        "changed_files": result.changed_files,
        "output": result.output,
        "steps": [step(row) for row in result.steps],
    }


def step_row(row: ReplayedStep, number: int) -> Text:
    step = row.step
    how = (
        "executed"
        if row.executed
        else "from the recording"
        if row.recorded and row.replayed
        else "not reached"
        if row.recorded
        else "not in the recording"
    )
    mark = (
        ("·", "dim")
        if row.replayed is None
        else ("✗", "bold red")
        if step.status == "error"
        else ("✓", "green")
        if step.status == "ok"
        else ("…", "yellow")
    )
    return Text.assemble(
        "  " * min(row.depth, 12),
        mark,
        (f" {number} " if row.recorded else " + ", "dim"),
        f"{safe(step.kind)} ",
        (safe(step.name), "bold"),
        (f"  {how}", "" if row.executed else "dim"),
        (f"  {safe(step.error_type or '')}" if row.replayed and step.status == "error" else "", "red"),
        (f"  {row.verdict}", STYLES[row.verdict]) if row.verdict else "",
    )


def verdict_line(verdict: str, reason: str) -> RenderableType:
    return labelled(f"{verdict:<10} ", STYLES[verdict], reason)


def twin_lines(twin: Twin) -> list[RenderableType]:
    causes = cause_lines(twin)
    facts = [fact for fact in twin.disclosed if fact not in causes]
    facts = ["the cause"] * bool(twin.cause) + facts or ["nothing beyond structure and formats"]
    return [
        *(labelled("cause      ", "bold red", cause) for cause in causes),
        *(labelled("disclosed  ", "yellow", fact) for fact in facts),
        *(labelled("it needs   ", "yellow", shape) for shape in twin.shapes),
    ]


def replay_view(result: Replay, width: int, start: str | None = None, to_execute: str | None = None) -> RenderableType:
    """`start` is the step to show from. `to_execute` is the command that executes a tool which was only played."""
    recording = result.recording
    lines: list[RenderableType] = [
        Text.assemble("Replay of ", (safe(recording.run.name or ""), "bold"), f"  {recording.run.run_id[:8]}"),
        Text(safe(banner(recording)), "bold yellow" if result.masked else "cyan"),
        "",
    ]
    first = next((index for index, row in enumerate(result.steps) if row.step.step_id == start), 0)
    rows = result.steps
    tree = [(row.depth, row.step) for row in rows]
    for places in fold_outside(tree, lambda at: at == first or bool(rows[at].difference) or not rows[at].replayed):
        row = rows[places.start]
        indent = 2 * min(row.depth, 12)
        if places.start < first:
            continue
        if len(places) > 1:
            lines.append(
                Text(" " * indent) + folded_line([rows[at].step for at in places], places, "from the recording")
            )
            continue
        lines.append(step_row(row, places.start + 1))
        if row.replayed and (row.verdict or row.recorded is None or (start and row.executed)):
            shown = folded_step(row.step) if recording.twin else row.step
            lines += step_lines(shown, max(30, width - indent - 11), indent=indent)
        if row.difference and row.recorded and row.replayed:
            lines.append(labelled(f"{' ' * indent}  differs ", "yellow", row.difference, "yellow"))
    lines += ["", verdict_line(result.verdict, result.reason)]
    facts = {
        "to execute": to_execute,
        "checked on": _CHECKED_ON[result.checked_on] if any(row.executed for row in rows) else "",
        "difference": result.first_difference if result.verdict != "fixed" else "",
        "recorded": f"at commit {result.commit[:12]}" if result.commit and result.isolation != "none" else "",
        "edited": ", ".join(result.changed_files),
        "isolation": _ISOLATION.get(result.isolation, result.isolation),
        "output": result.output.strip()[-1500:] if result.verdict == "diverged" else "",
    }
    lines += [labelled(f"{name:<11}", "dim", text) for name, text in facts.items() if text]
    return Group(*lines, *(twin_lines(recording.twin) if recording.twin else []))


def print_outcomes(runs: list[RunSkeleton], outcomes: Iterable[Outcome], doing: str, as_json: bool) -> int:
    """Returns the exit status."""
    with progress() as bars:
        done = list(bars.track(outcomes, total=len(runs), description=doing))
    if as_json:
        print_json(
            [
                asdict(outcome) | {"name": run.name, "checked_on": outcome.checked_on}
                for run, outcome in zip(runs, done, strict=True)
            ]
        )
    elif done:
        rows = [
            [
                run.run_id[:8],
                run.name,
                (outcome.checked_on or "") + ", pending" * outcome.pending,
                Text(outcome.verdict or "not done", STYLES.get(outcome.verdict or "", "red")),
                outcome.problem or ", ".join(f"{n} {word}" for word, n in outcome.failures.items() if n),
                outcome.facts_disclosed if outcome.masked else "",
            ]
            for run, outcome in zip(runs, done, strict=True)
        ]
        print_table(["run", "name", "values", "verdict", "failures", "disclosed"], rows, right=["disclosed"])
        words = [outcome.verdict or "not done" for outcome in done]
        say(f"{count(len(done), 'run')}: {', '.join(f'{words.count(word)} {word}' for word in dict.fromkeys(words))}.")
        if pending := sum(outcome.pending for outcome in done):
            say(f"Pending, and closed to their readers: {count(pending, 'twin')}. See `tracemask review`.", "yellow")
    else:
        say("No run matches.")
    return int(any(outcome.verdict in (None, "diverged", "lost", "unproven") for outcome in done))
