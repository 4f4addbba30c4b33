"""Finds the cells that a failure needs: those for which a value from the background will not do."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from ....schemas import Value
from ...mocks.drawing import Cell
from ...mocks.survey import CROWD, Spot
from ...mocks.values import as_text
from ..cause import Blame
from ..trials import as_handled, essence, minimal
from ._setting import Setting

_MOST_NEEDED = 80


@dataclass(eq=False, repr=False)
class Unit:
    """Cells that get one mock, each in its own spelling and type."""

    cells: list[Cell]
    blame: Blame | None = None

    @property
    def leader(self) -> Cell:
        return self.cells[0]

    @property
    def picks_out_record(self) -> bool:
        return any(map(_picks_out_record, self.cells))


def _picks_out_record(cell: Cell) -> bool:
    shape, column = cell.scalars, cell.spot.column
    if shape is None or shape.is_category:
        return False
    if shape.is_key:
        return True
    is_alone = column.count >= CROWD and shape.values.count(cell.original) < 2
    return is_alone and shape.recipe.form.kind in ("words", "text", "identifier")


def needed_units(setting: Setting) -> list[Unit]:
    """Culprits are always among them, also where the first draw fails by luck."""
    units = list(_atoms(setting))
    blamed = [unit for unit in units if unit.blame]
    others = [unit for unit in units if not unit.blame and _differs(unit, setting)]
    handled = setting.cause.handled
    others.sort(key=lambda unit: (unit.leader.role != "structure", -handled.get(as_handled(unit.leader.original), -1)))
    # A background that happens to be the real value would hide that the failure needs it.
    contrary = {unit: other for unit in others if (other := _contrary(unit.leader, setting)) is not None}

    def with_real(real: Sequence[Unit]) -> dict[Hashable, Value]:
        values: dict[Hashable, Value] = {unit.leader.key: other for unit, other in contrary.items()}
        return values | {cell.key: cell.original for unit in (*blamed, *real) for cell in unit.cells}

    needed = minimal(others, lambda real: setting.holds(with_real(real)), _MOST_NEEDED)
    if setting.has_control and not setting.passes_without_culprit(with_real(needed)):
        setting.is_wary = setting.passes_without_culprit(setting.real)
        if setting.is_wary:
            needed = minimal(others, lambda real: setting.holds(with_real(real)), _MOST_NEEDED)
    return _merged([*blamed, *needed], setting.cause.culprits)


def _atoms(setting: Setting) -> Iterator[Unit]:
    groups = {cell: group for group in setting.draw.joined.values() for cell in group}
    seen: set[Cell] = set()
    for cell in setting.cells:
        if cell not in seen:
            cells = groups.get(cell, [cell])
            seen.update(cells)
            culprits = (c for c in cells if c.aspect in ("value", "type") and c.spot in setting.cause.culprits)
            yield Unit(list(cells), next((setting.cause.culprits[c.spot] for c in culprits), None))


def _is_same(one: Value, other: Value) -> bool:
    return type(one) is type(other) and repr(one) == repr(other)


def _differs(unit: Unit, setting: Setting) -> bool:
    return (
        any(not _is_same(cell.mock, cell.original) for cell in unit.cells)
        or _contrary(unit.leader, setting) is not None
    )


def _contrary(cell: Cell, setting: Setting) -> Value:
    """Another member of the cell's column, if its mock is the real member."""
    shape = cell.scalars
    if shape is None or not _is_same(cell.mock, cell.original) or setting.draw.keeps_wording(cell):
        return None
    members = setting.draw.background.some(cell.spot.column, shape)
    return next((member for member in members if member != cell.original), None)


def _merged(units: list[Unit], culprits: Collection[Spot]) -> list[Unit]:
    """Needed cells that are one thing, however spelt, stay one thing."""
    alike: dict[Hashable, list[Unit]] = defaultdict(list)
    for unit in units:
        alike[essence(unit.leader.original) or unit].append(unit)
    merged = []
    for group in alike.values():
        cells = sorted((cell for unit in group for cell in unit.cells), key=lambda cell: _lead(cell, culprits))
        merged.append(Unit(cells, next((unit.blame for unit in group if unit.blame), None)))
    return merged


def _lead(cell: Cell, culprits: Collection[Spot]) -> tuple[bool, ...]:
    """The culprit leads, since it is the one to be described. Only a spelling with accents goes before it."""
    has_accents = not (as_text(cell.original) or "").isascii()
    return not has_accents, cell.spot not in culprits, cell.role != "name"
