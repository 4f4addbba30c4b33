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


_LISTED = 20


def _field(cell: Cell) -> str:
    """A masked key's mock would tell the owner nothing, so the name above it is given."""
    names = cell.column.split(".")
    named = [at for at, name in enumerate(names) if name != "*" and not name.isdigit()]
    return ".".join(names[named[-1] :]) if named and names[-1] == "*" else cell.label


def _subject(cells: list[Cell]) -> str:
    first = cells[0]
    noun = "key" if first.is_key else "cell" if first.step_id is None else "value"
    amount = f"one {noun}" if len(cells) == 1 else f"{len(cells):,} {noun}s"
    return f"{amount}{f' of `{_field(first)}`' if _field(first) and not first.is_key else ''} in {first.place}"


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
            if any(cell.kind != "text" and len(str(cell.original).split()) > 1 for cell in cells):
                said += ", and that of each word"
        case "part":
            said = f"{keeps} the part {fact.value!r}, which the code tests for"
        case "equal":
            others = {"a key" if f.other.is_key else f"a value of `{_field(f.other)}`" for f in facts if f.other}
            said = f"{is_} equal to {' or '.join(sorted(others)).replace(' of ``', '')}, as in the data"
        case "side":
            said = f"{is_} {relation} {scale.words(fact.value) if scale else fact.value}, as in the data"
        case "order":
            said = f"{is_} {relation} the same record's `{fact.other and fact.other.label}`, as in the data"
        case "sorted":
            said = "rise from row to row where the data does"
        case "pooled":
            pool = sorted({repr(fact.value) for fact in facts})
            values = ", ".join(pool[:_LISTED]) + f" and {len(pool) - _LISTED:,} more" * (len(pool) > _LISTED)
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
    lines = (f"{f'`{_field(cell)}` in ' if _field(cell) else ''}{cell.place}: {_shape(cell)}" for cell in cells[:200])
    return list(dict.fromkeys(lines))[:8]


def _shape(cell: Cell) -> str:
    # Its own shape would tell which member it is, and that is what drawing it anew hides.
    return "one of a few values" if cell.kind in ("category", "boolean") else shape_of(cell.original)
