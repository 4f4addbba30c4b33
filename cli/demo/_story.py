"""The cleared replay and the masked one, side by side."""

from rich import box
from rich.table import Table
from rich.text import Text

from ...replay.display import folded_step
from ...replay.engine import Replay
from ...schemas import text_of
from ..terminal import STYLES, brief


def _column(result: Replay, width: int) -> dict[str, Text]:
    steps = [folded_step(row.step) if result.masked else row.step for row in result.steps]
    root = steps[0]
    cells = {"asked": Text(brief(root.input["question"], width))}
    for row, step in zip(result.steps, steps, strict=True):
        if step.kind == "tool":
            how = "executed" if row.executed else "from the recording"
            call = f"{step.name}({', '.join(brief([value], None)[1:-1] for value in step.input.values())})"
            result_line = f"{step.error.type}: {step.error.message}" if step.error else step.output
            cells[f"tool\n{how}"] = Text.assemble(
                ("✗ ", "bold red") if step.error else ("✓ ", "green"),
                brief(call, 2 * width),
                "\n",
                (brief(result_line, 2 * width), "red" if step.error else "dim"),
            )
            if step.error and step.error.frames:
                file, line, _, source = step.error.frames[-1]
                cells["at"] = Text(f"{str(file).rpartition('/')[2]}:{line}  {source}", "dim")
    reply = next(step for step in reversed(steps) if step.kind == "model")
    cells["model said"] = Text(brief(text_of(reply.output), 2 * width))
    return cells | {"verdict": Text(result.verdict, STYLES[result.verdict])}


def side_by_side(cleared: Replay, masked: Replay, width: int) -> Table:
    table = Table(box=box.ROUNDED, width=min(width, 130), border_style="dim")
    table.add_column(style="dim", width=10)
    table.add_column(Text("Cleared for Restricted\nreal values", "cyan"), ratio=1, overflow="fold")
    table.add_column(Text("Cleared for Internal\nthese values are mocks", "yellow"), ratio=1, overflow="fold")
    left, right = (_column(result, (min(width, 130) - 20) // 2) for result in (cleared, masked))
    for label in left:
        table.add_row(label, left[label], right.get(label, ""), end_section=label == "model said")
    return table
