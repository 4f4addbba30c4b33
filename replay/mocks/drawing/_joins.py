"""Which kept cells must have one mock."""

from collections import defaultdict
from collections.abc import Iterable

from ..survey import Mentions, is_telling, join_text
from ..values import kind_of
from ._layout import Cell


def joined_cells(cells: Iterable[Cell], mentions: Mentions) -> dict[str, list[Cell]]:
    """By their text. The first of each is the one whose mock they all take."""
    alike: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        shape = cell.scalars
        is_member = (
            shape is not None and shape.is_category and not shape.recipe.refers and not cell.spot.column.holds_keys
        )
        if cell.role != "structure" and not is_member and (text := join_text(cell.original)):
            alike[text].append(cell)
    joined = {}
    for text, group in alike.items():
        if len(group) == 1 and text not in mentions.said:
            continue
        kind = kind_of(text)
        if kind == "number" and not is_telling(text):
            # Only as keys, or as what a key is looked up by.
            group = [cell for cell in group if _rank(cell) <= 3]
            joins = any(_rank(cell) <= 1 for cell in group)
        else:
            travels = text in mentions.passed or text in mentions.said or any(_rank(cell) <= 1 for cell in group)
            joins = kind in ("identifier", "text") or (kind not in ("empty", "choice") and travels)
        if joins:
            joined[text] = sorted(group, key=_rank)
    return joined


def _rank(cell: Cell) -> int:
    shape, column = cell.scalars, cell.spot.column
    if shape is None:
        return 0
    if shape.recipe.refers:
        return 2
    if shape.is_key:
        return 1 if column.in_records else 2
    return 3 if column.source.role in ("argument", "reply") else 4
