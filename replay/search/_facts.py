"""The facts that a twin may keep about its run, and the mocks that follow from a set of them.

No other original value ever reaches a twin: `overrides` reads a cell's original only for the `EXACT` kinds.
"""

import random
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...schemas import Value
from ..mocks import Cell, Draw
from ._scales import Scale, sign

EXACT = ("literal", "zero", "public", "key", "boolean")
# Applied in this order, so the later kind wins.
_ORDER = ("length", "part", "equal", "sorted", "pooled", *EXACT, "drawn")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True, eq=False, repr=False)
class Fact:
    kind: str
    """One of `EXACT`, or:

    - length; part: the cell holds the literal `value`; equal: it shares the mock `value` with its equals,
      or whatever other facts make of the cell `other`
    - side: it lies on side `sign` of the threshold `value`; order: likewise, of the cell `other`
    - sorted, pooled, drawn: its mock is `value`, which does not come from the cell's own original
    """
    cell: Cell
    value: Any = None
    other: Cell | None = None
    sign: int = 0

    @property
    def group(self) -> Hashable:
        other = self.other.column if self.other and self.kind == "order" else None
        return self.kind, self.cell.place, self.cell.column, self.value if self.kind in ("side", "part") else other


def like(cell: Cell, value: Value) -> Value:
    """One mock can stand as text in one place and as a number in another."""
    if type(value) is type(cell.mock):
        return value
    try:
        return type(cell.mock)(value if isinstance(value, str) else str(value))
    except (TypeError, ValueError, ArithmeticError):
        return cell.mock


@dataclass(repr=False)
class Plans:
    draw: Draw
    cells: list[Cell]
    seed: bytes
    _scales: dict[tuple[str, str], Scale | None] = field(default_factory=dict)
    _settled: dict[Hashable, dict[int, Value]] = field(default_factory=dict)
    _sized: dict[int, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sharing: dict[Hashable, list[Cell]] = defaultdict(list)
        self.columns: dict[tuple[str, str], list[Cell]] = defaultdict(list)
        for cell in self.cells:
            self.columns[cell.place, cell.column].append(cell)
            if cell.identity is not None:
                self.sharing[cell.identity].append(cell)

    def random(self, *purpose: object) -> random.Random:
        return random.Random(self.seed + repr(purpose).encode())

    def fellows(self, cell: Cell) -> list[Cell]:
        """The cells that must keep one mock with this one, itself included."""
        return [cell] if cell.identity is None else self.sharing[cell.identity]

    def scale(self, cell: Cell) -> Scale | None:
        key = (cell.place, cell.column)
        if key not in self._scales:
            self._scales[key] = Scale.of(other.original for other in self.columns[key][:30])
        return self._scales[key]

    def overrides(self, facts: Iterable[Fact]) -> dict[int, Value]:
        values: dict[int, Value] = {}
        by_kind: dict[str, list[Fact]] = defaultdict(list)
        for fact in facts:
            by_kind[fact.kind].append(fact)
        pinned = set()
        for kind in _ORDER:
            for fact in by_kind[kind]:
                if kind == "equal" and fact.other and fact.other.id in values:
                    value = like(fact.cell, values[fact.other.id])
                else:
                    value = self._value(fact, values.get(fact.cell.id, fact.cell.mock))
                self._put(values, fact.cell, value)
                if kind in (*EXACT, "drawn"):
                    pinned.add(fact.cell.id)
        records: dict[Hashable, list[Fact]] = defaultdict(list)
        for fact in by_kind["side"] + by_kind["order"]:
            records[fact.cell.place, fact.cell.record].append(fact)
        for bounds in records.values():
            cells = {cell.id: cell for fact in bounds for cell in (fact.cell, fact.other) if cell}
            start = {id: values.get(id, cell.mock) for id, cell in cells.items()}
            key = (tuple(bounds), tuple(start.values()), tuple(id in pinned for id in cells))
            if key not in self._settled:
                self._settled[key] = self._settle(bounds, [c for c in cells.values() if c.id not in pinned], start)
            for id, value in self._settled[key].items():
                self._put(values, cells[id], value)
        return values

    def _put(self, values: dict[int, Value], cell: Cell, value: Value) -> None:
        if values.get(cell.id, cell.mock) != value:
            for fellow in self.fellows(cell):
                # A fellow that is written otherwise, such as in another case, keeps its own mock.
                if fellow is cell or str(fellow.mock) == str(cell.mock):
                    values[fellow.id] = like(fellow, value)

    def _value(self, fact: Fact, current: Value) -> Value:
        cell = fact.cell
        if fact.kind in EXACT:
            return cell.original
        if fact.kind == "length":
            if cell.id not in self._sized:
                self._sized[cell.id] = self.draw.same_length(cell, self.random("length", cell.id))
            return self._sized[cell.id]
        return _with_part(current, cell.original, fact.value) if fact.kind == "part" else like(cell, fact.value)

    def _settle(self, bounds: list[Fact], free: list[Cell], start: dict[int, Value]) -> dict[int, Value]:
        """Move one record's numbers and dates until its `side` and `order` facts hold."""
        values = dict(start)
        for cell in free * 2:
            scale = self.scale(cell)
            sides = [(fact.sign, fact.value) for fact in bounds if fact.kind == "side" and fact.cell is cell]
            orders = []
            for fact in bounds:
                if fact.other and cell in (fact.cell, fact.other):
                    other, side = (fact.other, fact.sign) if cell is fact.cell else (fact.cell, -fact.sign)
                    if (theirs := self.scale(other)) and (at := theirs.read(values[other.id])) is not None:
                        orders.append((side, at))
            for limits in (sides + orders, sides):
                if scale and (value := self._within(cell, scale, values[cell.id], limits)) is not None:
                    values[cell.id] = value
                    break
        return {id: value for id, value in values.items() if value is not start[id]}

    def _within(self, cell: Cell, scale: Scale, current: Value, limits: list[tuple[int, Decimal]]) -> Value:
        def fits(value: Value) -> bool:
            at = scale.read(value)
            return at is not None and all(sign(at - limit) == side for side, limit in limits)

        if fits(current):
            return current
        rng, unit = self.random("within", cell.id), scale.unit(cell.mock)
        for _ in range(5):
            if fits(value := self.draw.redraw(cell, rng)):
                return value
        low = max((limit + unit * side for side, limit in limits if side >= 0), default=None)
        high = min((limit + unit * side for side, limit in limits if side <= 0), default=None)
        anchor = high if low is None else low
        if anchor is None:
            return None
        reach = Decimal(365 * 86400) if scale.is_time else max(abs(anchor), 9 * unit)
        low = anchor - reach if low is None else low
        high = anchor + reach if high is None else high
        value = scale.write(low + unit * rng.randint(0, max(0, int((high - low) / unit))), cell.mock)
        return value if fits(value) else None


def _with_part(mock: str, original: str, part: str) -> str:
    """The mock with a literal where the original has it."""
    if original.startswith(part) or original.endswith(part):
        # At least one made-up character stays, or the value would be the literal itself.
        room = min(len(part), len(mock) - 1) if len(mock) == len(original) or not _is_whole(original, part) else 0
        if room:
            return part + mock[room:] if original.startswith(part) else mock[:-room] + part
    start = original.index(part)
    if len(mock) == len(original):
        return mock[:start] + part + mock[start + len(part) :]
    words, first, inside = list(_WORD.finditer(mock)), len(_WORD.findall(original[:start])), _WORD.findall(part)
    if inside and len(words) == len(_WORD.findall(original)) and first + len(inside) <= len(words):
        core = part[part.index(inside[0]) : part.rindex(inside[-1]) + len(inside[-1])]
        return mock[: words[first].start()] + core + mock[words[first + len(inside) - 1].end() :]
    return f"{part} {mock}" if start == 0 else f"{mock} {part}"


def _is_whole(original: str, part: str) -> bool:
    return set(_WORD.findall(part)) <= set(_WORD.findall(original))
