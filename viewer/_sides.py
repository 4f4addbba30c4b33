"""Two versions of a step, side by side."""

import difflib

from ..replay.display import folded_step
from ..schemas import Step, Value
from ._dom import Child, Node, h
from ._parts import notice, section
from ._steps import step_values
from ._values import PART, start_of
from ._visit import Visit

_MOST_LINES = 1000


def side(visit: Visit, title: Child, slot: str, step: Step | None, missing: str, *, masked: bool) -> Node:
    values = list(step_values(visit, folded_step(step) if masked else step, slot)) if step else []
    return h("div.side", h("h3.side-title", title), values or h("p.dim", "No values." if step else missing))


def side_by_side(left: Node, right: Node, difference: str | None) -> Child:
    differs = difference and notice("warn", "difference", "Differs:", difference[:2000])
    return [differs, h("div.sides-by-side", left, right)]


def changed_lines(left: Step | None, right: Step | None) -> Child:
    """Where long values differ, which is hard to see in two columns."""
    if left is None or right is None:
        return None
    pairs = [("input", left.input, right.input), ("result", left.output, right.output)]
    return [section(f"Changed lines of the {name}", lines) for name, *values in pairs if (lines := _diff(*values))]


def _diff(left: Value, right: Value) -> Child:
    sides = [start_of(value, PART).split("\n")[:_MOST_LINES] for value in (left, right)]
    if min(map(len, sides)) < 8:
        return None
    lines = list(difflib.unified_diff(sides[0], sides[1], lineterm="", n=2))[2:]
    tones = {"-": ".bad", "+": ".good", "@": ".dim"}
    shown = [h(f"span{tones.get(line[0], '')}", "…" if line[0] == "@" else line) for line in lines]
    return h("div.code.diff", h("pre", shown)) if shown else None
