"""Finds the cells that a failure needs: those for which a value from the background will not do."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....schemas import Value
from ...mocks.drawing import Cell
from ...mocks.survey import CROWD, Spot
from ...mocks.values import as_text
from ..cause import Blame
from ..trials import as_handled, essence, minimal
from ._rules import is_named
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


def needed_units(setting: Setting, barred: Collection[Cell]) -> list[Unit] | None:
    """Culprits are always among them, also where the first draw fails by luck. None if a `barred` cell is needed."""
    units = [unit for unit in _atoms(setting) if unit.leader not in barred]
    blamed = [unit for unit in units if unit.blame]
    # A background that happens to be as the real value is would hide that the failure needs it.
    contrary = {unit: _contrary(unit.leader, blamed, setting) for unit in units if not unit.blame}
    others = [unit for unit, other in contrary.items() if other is not None or _differs(unit)]
    handled = setting.cause.handled
    others.sort(key=lambda unit: (unit.leader.role != "structure", -handled.get(as_handled(unit.leader.original), -1)))

    def with_real(real: Sequence[Unit]) -> dict[Hashable, Value]:
        values: dict[Hashable, Value] = {u.leader.key: other for u, other in contrary.items() if other is not None}
        return values | {cell.key: cell.original for unit in (*blamed, *real) for cell in unit.cells}

    if barred and not setting.holds(with_real(others)):
        return None
    needed = minimal(others, lambda real: setting.holds(with_real(real)), _MOST_NEEDED)
    if any(other is not None for unit, other in contrary.items() if unit not in needed):
        # The twin will not have the contrary values, and one of them may have made two cells agree.
        contrary.clear()
        rest = [unit for unit in others if unit not in needed]
        needed += minimal(rest, lambda real: setting.holds(with_real([*needed, *real])), _MOST_NEEDED)
    if setting.has_control and not setting.passes_without_culprit(with_real(needed)):
        setting.is_wary = setting.passes_without_culprit(setting.real)
        if setting.is_wary:
            needed = minimal(others, lambda real: setting.holds(with_real(real)), _MOST_NEEDED)
    return _merged([*blamed, *needed], setting)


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


def _differs(unit: Unit) -> bool:
    return any(not _is_same(cell.mock, cell.original) for cell in unit.cells)


def _contrary(cell: Cell, blamed: list[Unit], setting: Setting) -> Value:
    """Another member of the cell's column, if its mock is the real one. Or a point on the other side of a culprit."""
    shape = cell.scalars
    if shape is None or setting.draw.keeps_wording(cell) or any(cell in g for g in setting.draw.joined.values()):
        return None
    if _is_same(cell.mock, cell.original):
        members = setting.draw.background.some(cell.spot.column, shape)
        return next((member for member in members if member != cell.original), None)
    form = shape.recipe.form
    for culprit in (unit.leader for unit in blamed if unit.leader.spot.document is cell.spot.document):
        real, mock, faulty = map(form.point, (cell.original, cell.mock, culprit.original))
        is_alike = culprit.scalars and culprit.scalars.recipe.form == form
        if form.scale and is_alike and real and mock and faulty and (real - faulty) * (mock - faulty) > 0:
            return form.typed(form.scale.write(faulty + form.scale.unit * (1 if real < faulty else -1)))
    return None


def _merged(units: list[Unit], setting: Setting) -> list[Unit]:
    """Needed cells that are one thing, however spelt, stay one thing."""
    alike: dict[Hashable, list[Unit]] = defaultdict(list)
    for unit in units:
        # Members of a category that the code names are equal with no help.
        shape = unit.leader.scalars
        is_named_member = shape and shape.is_category and is_named(unit.leader.original, setting.draw.run)
        alike[unit if is_named_member else essence(unit.leader.original) or unit].append(unit)
    merged = []
    for group in alike.values():
        cells = sorted(
            (cell for unit in group for cell in unit.cells), key=lambda cell: _lead(cell, setting.cause.culprits)
        )
        merged.append(Unit(cells, next((unit.blame for unit in group if unit.blame), None)))
    return merged


def _lead(cell: Cell, culprits: Mapping[Spot, Blame]) -> tuple[bool, ...]:
    """The culprit leads, since it is the one to be described. Only a spelling with accents goes before it."""
    has_accents = not (as_text(cell.original) or "").isascii()
    blame = culprits.get(cell.spot)
    return not has_accents, blame is None, blame is None or blame.is_near_match, cell.role != "name"
