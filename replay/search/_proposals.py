"""Which cells a step read, and which facts about them might bring its outcome back."""

import contextlib
import datetime as dt
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from ...schemas import Value
from ..engine import Observed
from ..mocks import Cell
from ._facts import Fact, Plans
from ._scales import point, sign

_FIELDS = re.compile(r'[^,;\t\r\n"|\[\]{}]+')
_PAIRED = 6


def plain(value: Value) -> Hashable:
    """Equal for a cell and for what code makes of it by trimming, changing case or parsing a number."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        text = value.strip().casefold()
        if text[-1:].isdigit() and len(text) < 30:
            with contextlib.suppress(ValueError):
                return float(text)
        return text
    if isinstance(value, int | float | Decimal):
        return float(value) if point(value) is not None else None
    return str(value)


def _token(value: Value) -> Hashable:
    """Like `plain`, but exact enough to decide that the code names this very value."""
    return value.strip().casefold() if isinstance(value, str) else point(value)


class Proposals:
    def __init__(self, plans: Plans, literals: set[Any], visible: Iterable[bytes]) -> None:
        self._plans = plans
        self._literals = {_token(value) for value in literals if not isinstance(value, bool)} - {None, ""}
        self._literals |= {-value for value in self._literals if isinstance(value, Decimal)}
        self._names = {plain(value) for value in literals}
        parts = sorted(
            (v for v in literals if isinstance(v, str) and 0 < len(v) < 80 and re.search(r"[^\W_]", v)),
            key=len,
            reverse=True,
        )
        anywhere = "|".join(re.escape(part) for part in parts if len(part) > 1) or "(?!)"
        self._parts = re.compile(
            rf"^(?:{'|'.join(map(re.escape, parts)) or '(?!)'})|(?:{anywhere})$|(?<![^\W_])(?:{anywhere})(?![^\W_])",
            re.IGNORECASE,
        )
        self._public = {found.strip() for data in visible for found in _FIELDS.findall(data.decode("utf-8", "replace"))}
        self._by_value: dict[Hashable, list[Cell]] = defaultdict(list)
        for cell in plans.cells:
            self._by_value[plain(cell.original)].append(cell)
        self._shown_keys = {word for _, column in plans.columns for word in re.findall(r"[\w-]+", column)}

    def read(self, observed: list[Observed], steps: set[str | None] | None = None) -> list[Cell]:
        """The cells whose value and keys the code handled, the most recent first. `steps` limits where they lie."""
        seen = {plain(value): at for at, value in enumerate(value for part in observed for value in part.values)}
        found = [
            cell
            for value in seen
            for cell in self._by_value.get(value, ())
            if (steps is None or cell.step_id in steps)
            and all(plain(key) in seen or plain(key) in self._names for key in cell.keys)
        ]
        # A value can recur in many records. The one that was read last is the one whose other values were, too.
        times: dict[Hashable, list[int]] = defaultdict(list)
        for cell in found:
            times[cell.place, cell.record].append(seen[plain(cell.original)])
        lateness = {record: sum(ats) / len(ats) for record, ats in times.items()}
        found.sort(key=lambda cell: (-lateness[cell.place, cell.record], -seen[plain(cell.original)]))
        named = (
            c for name in self._names - seen.keys() for c in self._by_value.get(name, ()) if c.is_key and not c.keys
        )
        return found + sorted(named, key=lambda cell: cell.id)

    def exact(self, cells: list[Cell]) -> list[Fact]:
        return [Fact(kind, cell) for cell in self._distinct(cells) if (kind := self._exact_kind(cell))]

    def _distinct(self, cells: list[Cell]) -> Iterator[Cell]:
        """One of each set of cells that share a mock."""
        seen = set()
        for cell in cells:
            key = cell.id if cell.identity is None else (cell.identity, str(cell.mock))
            if key not in seen:
                seen.add(key)
                yield cell

    def _exact_kind(self, cell: Cell) -> str | None:
        value = cell.original
        if cell.kind == "empty" or value is None:
            return None
        if cell.kind == "boolean" or isinstance(value, bool):
            return "boolean"
        scale = self._plans.scale(cell) if cell.kind == "number" else None
        number = scale.read(value) if scale else None
        if number == 0:
            return "zero"
        if _token(value) in self._literals or number in self._literals or str(value) in self._literals:
            return "literal"
        if str(value).strip() in self._public:
            return "public"
        return "key" if cell.kind in ("category", "words") and value in self._shown_keys else None

    def _inexact(self, cells: list[Cell]) -> list[Cell]:
        return [c for c in self._distinct(cells) if c.kind not in ("empty", "boolean") and not self._exact_kind(c)]

    def joined(self, cells: list[Cell]) -> list[Fact]:
        """The exact facts, and the equalities that a lookup by a category or a number needs."""
        equal = self._equal(self._inexact(cells))
        return [*self.exact(cells), *(fact for fact in equal if str(fact.cell.mock) != str(fact.value))]

    def all(self, cells: list[Cell], reference: list[Observed], mocked: list[Observed]) -> list[Fact]:
        facts, rest = self.exact(cells), self._inexact(cells)
        for cell in rest:
            if isinstance(cell.original, str) and isinstance(cell.mock, str):
                facts += [Fact("length", cell)] * (len(cell.original) != len(cell.mock))
                facts += [
                    Fact("part", cell, part)
                    for part in dict.fromkeys(self._parts.findall(cell.original))
                    if part != cell.original
                ]
        ordered = {cell.id: at for cell in cells if (at := self._point(cell)) is not None}
        measured = [cell for cell in cells if cell.id in ordered]
        # A cell whose mock is right already needs its fact only if another fact changes one of the two.
        moved = {plain(fact.cell.original) for fact in facts}
        equal = [f for f in self._equal(rest) if str(f.cell.mock) != str(f.value) or plain(f.cell.original) in moved]
        return [
            *facts,
            *equal,
            *self._sides(measured, ordered, reference, mocked),
            *_orders(self._plans, measured, ordered),
            *self._sorted(measured),
        ]

    def _point(self, cell: Cell) -> Decimal | None:
        scale = self._plans.scale(cell) if cell.kind in ("number", "date", "time") and not cell.is_key else None
        return scale.read(cell.original) if scale and scale.read(cell.mock) is not None else None

    def _equal(self, cells: list[Cell]) -> Iterator[Fact]:
        groups: dict[Hashable, list[Cell]] = defaultdict(list)
        for cell in cells:
            groups[plain(cell.original)].append(cell)
        taken = set()
        for value, group in groups.items():
            anchor = next((cell for cell in self._by_value[value] if cell.is_key), None)
            if anchor is None and len(group) < 2:
                continue
            anchor = anchor or next((cell for cell in group if cell.identity is not None), group[0])
            mock = anchor.mock
            for attempt in range(20):
                if anchor.identity is not None or plain(mock) not in taken:
                    break
                mock = self._plans.draw.redraw(anchor, self._plans.random("equal", anchor.id, attempt))
            taken.add(plain(mock))
            # Cells with one identity follow each other already.
            others = (cell for cell in group if anchor.identity is None or cell.identity != anchor.identity)
            yield from (Fact("equal", cell, mock, anchor) for cell in others)

    def _sides(
        self, cells: list[Cell], points: dict[int, Decimal], reference: list[Observed], mocked: list[Observed]
    ) -> Iterator[Fact]:
        """A threshold is what the code compares a cell with, if it is a literal or came out the same on mocks."""
        known = {(c[0], point(operand)) for part in mocked for c in part.comparisons for operand in c[3:]}
        compared: dict[Decimal | None, set[Decimal]] = defaultdict(set)
        for site, _, _, *operands in (comparison for part in reference for comparison in part.comparisons):
            for value, limit in itertools.permutations(map(point, operands)):
                if limit is not None and (limit in self._literals or (site, limit) in known):
                    compared[value].add(limit)
        columns: dict[Hashable, list[Cell]] = defaultdict(list)
        for cell in cells:
            columns[cell.place, cell.column].append(cell)
        for column in columns.values():
            scale = self._plans.scale(column[0])
            limits = {limit for cell in column for limit in compared.get(points[cell.id], ())}
            if scale and scale.is_time:
                limits |= {
                    at for text in self._literals if isinstance(text, str) and (at := scale.read(text) or _iso(text))
                }
            for limit in sorted(limits) if len(limits) <= 12 else ():
                # Equal to a threshold that is no literal would give the value away.
                sides = [(cell, sign(points[cell.id] - limit)) for cell in column]
                yield from (Fact("side", cell, limit, sign=side) for cell, side in sides if side)

    def _sorted(self, cells: list[Cell]) -> Iterator[Fact]:
        """Code that checks a sequence needs the rows before the odd one in order."""
        for column in (self._plans.columns[key] for key in dict.fromkeys((cell.place, cell.column) for cell in cells)):
            scale = self._plans.scale(column[0])
            valid = [(cell, at) for cell in column if (at := self._point(cell)) is not None] if scale else []
            rising = [before <= after for (_, before), (_, after) in itertools.pairwise(valid)]
            if scale and len(rising) >= 4 and sum(rising) >= 0.9 * len(rising):
                mocks = sorted((cell.mock for cell, _ in valid), key=lambda mock: scale.read(mock) or 0)
                for row in (row for row, in_order in enumerate(rising) if not in_order):
                    mocks[row], mocks[row + 1] = mocks[row + 1], mocks[row]
                yield from (Fact("sorted", cell, mock) for (cell, _), mock in zip(valid, mocks, strict=True))


def _iso(text: str) -> Decimal | None:
    with contextlib.suppress(ValueError):
        return point(dt.datetime.fromisoformat(text))
    return None


def _orders(plans: Plans, cells: list[Cell], points: dict[int, Decimal]) -> Iterator[Fact]:
    records: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in cells:
        scale = plans.scale(cell)
        records[cell.place, cell.record, scale and scale.is_time].append(cell)
    for record in records.values():
        for first, second in itertools.combinations(sorted(record[:_PAIRED], key=lambda cell: cell.id), 2):
            yield Fact("order", first, other=second, sign=sign(points[first.id] - points[second.id]))
