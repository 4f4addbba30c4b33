"""Finds what nearly matched.

A lookup that fails on "ana lim" fails on any table, even an empty one, so shrinking loses the record of "Ana Lim".
A fix would find that record, so the twin needs it.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

from ....schemas import Value
from ...mocks.drawing import SurveyedRun
from ...mocks.survey import Scalars, Spot, leaves_of
from ...mocks.values import as_text, whole_words
from ..trials import essence

_MOST_SCANNED = 50_000
_SHORTEST = 2


def scalars_in(spot: Spot, depth: int = 0) -> Iterator[Spot]:
    """Those outside any collection, and those in very short ones."""
    if isinstance(spot.shape, Scalars):
        yield spot
    for part in spot.parts():
        yield from scalars_in(part, depth)
    if spot in spot.collections() and len(spot.items) <= 8 and depth < 3:
        for part in (part for index in range(len(spot.items)) for part in spot.record(index)):
            yield from scalars_in(part, depth + 1)


def _first(collections: Iterable[Spot], is_wanted: Callable[[Value], bool]) -> Iterator[Spot]:
    """In each collection, the first cell that is wanted."""
    for collection in collections:
        pairs = zip(collection.keys or itertools.repeat(None), collection.items, strict=False)
        for index, pair in enumerate(itertools.islice(pairs, _MOST_SCANNED)):
            if any(is_wanted(leaf) or _may_hold_more(leaf) for leaf in leaves_of(pair)):
                cells = (cell for part in collection.record(index) for cell in scalars_in(part))
                if found := next((cell for cell in cells if is_wanted(cell.value)), None):
                    yield found
                    break


def _may_hold_more(leaf: Value) -> bool:
    return isinstance(leaf, str) and leaf.startswith("{")


def near_matches(values: Iterable[Spot], collections: Iterable[Spot]) -> list[tuple[Spot, Spot]]:
    """Pairs of a value, and a cell that is the same but for its case, spacing, accents, zeros or type."""
    wanted = {key: spot for spot in values if (key := essence(spot.value)) and len(key) >= _SHORTEST}

    def is_near(value: Value) -> bool:
        spot = wanted.get(essence(value) or "")
        return spot is not None and (as_text(value), type(value) is str) != (
            as_text(spot.value),
            type(spot.value) is str,
        )

    found = _first(collections, is_near) if wanted else ()
    keys = [cell for cell in found if isinstance(cell.shape, Scalars) and _may_be_looked_up(cell.shape)]
    return [(wanted[essence(cell.value) or ""], cell) for cell in keys]


def _may_be_looked_up(shape: Scalars) -> bool:
    return shape.is_key or not (shape.is_category or shape.recipe.form.scale)


def nearly_named(
    run: SurveyedRun, cells: list[Spot], collections: list[Spot], sought: list[str], code: str
) -> list[Spot]:
    """Cells that are what the failing step `sought` in another case, or hold a piece of the `code`'s pattern."""
    texts = {essence(text): text for text in sought if len(essence(text) or "") > _SHORTEST}
    pieces = [piece for piece in run.constraints.fragments if len(piece) > 3 and piece.split()[0] in code]
    has_piece = whole_words(pieces).search if pieces else None

    def is_near(value: Value) -> bool:
        if not isinstance(value, str) or value in run.constraints.texts or value in run.survey.field_names:
            return False
        return essence(value) in texts or bool(has_piece and has_piece(value))

    return [*_first(collections, is_near), *(cell for cell in cells if is_near(cell.value))]
