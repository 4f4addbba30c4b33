"""Says what a twin keeps, in words for the data's owner."""

from collections import defaultdict
from collections.abc import Hashable

from ..mocks import Cell, shape_of
from ._facts import EXACT, Fact, Plans

_WHY = {
    "literal": "which the code tests for",
    "public": "which is in a mount that the reader may see",
    "key": "which is the name of a field",
}


def _subject(cells: list[Cell]) -> str:
    first = cells[0]
    noun = "key" if first.is_key else "cell" if first.step_id is None else "value"
    amount = f"one {noun}" if len(cells) == 1 else f"{len(cells):,} {noun}s"
    return f"{amount}{f' of `{first.label}`' if first.label and not first.is_key else ''} in {first.place}"


def disclosed(plans: Plans, facts: list[Fact]) -> list[str]:
    lines: dict[Hashable, list[Fact]] = defaultdict(list)
    for fact in facts:
        kept = repr(fact.cell.original) if fact.kind in EXACT else None
        lines[fact.group, kept, fact.sign].append(fact)
    return [_line(plans, group) for group in lines.values()]


def _line(plans: Plans, facts: list[Fact]) -> str:
    fact = facts[0]
    cells = list({fact.cell.id: fact.cell for fact in facts}.values())
    one = len(cells) == 1
    keeps, is_, was, its = ("keeps", "is", "was", "its") if one else ("keep", "are", "were", "their")
    scale = plans.scale(fact.cell)
    relation = (("equal to", "after", "before") if scale and scale.is_time else ("equal to", "above", "below"))[
        fact.sign
    ]
    match fact.kind:
        case "literal" | "public" | "key":
            said = f"{keeps} the value {fact.cell.original!r}, {_WHY[fact.kind]}"
        case "boolean":
            said = f"{keeps} the value {fact.cell.original!r}"
        case "zero":
            said = f"{is_} zero, as in the data"
        case "length":
            said = f"{keeps} {its} length" + (f" of {len(fact.cell.original):,} characters" if one else "")
        case "part":
            said = f"{keeps} the part {fact.value!r}, which the code tests for"
        case "equal":
            said = f"{is_} equal to other values exactly where the data is"
        case "side":
            said = f"{is_} {relation} {scale.words(fact.value) if scale else fact.value}, as in the data"
        case "order":
            said = f"{is_} {relation} the same record's `{fact.other and fact.other.label}`, as in the data"
        case "sorted":
            said = "rise from row to row where the data does"
        case "pooled":
            values = ", ".join(sorted({repr(fact.value) for fact in facts})[:20])
            among = (
                "mocks that occur elsewhere"
                if fact.sign
                else f"values that the column has and the reader knows of ({values})"
            )
            said = f"{was} drawn at random from {among}"
        case _:
            said = f"{was} drawn again until the code's conditions came out as in the run"
    copies = sum(len(plans.fellows(cell)) - 1 for cell in cells) if fact.kind in (*EXACT, "part", "length") else 0
    return f"{_subject(cells)} {said}" + (f" (as do {copies:,} equal values elsewhere)" if copies else "")


def shapes(cells: list[Cell]) -> list[str]:
    """For a failure that was lost: what the step read last."""
    lines = (f"{f'`{cell.label}` in ' if cell.label else ''}{cell.place}: {shape_of(cell.original)}" for cell in cells)
    return list(dict.fromkeys(line for line, _ in zip(lines, range(200), strict=False)))[:8]
