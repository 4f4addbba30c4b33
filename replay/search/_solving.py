"""Moves mock numbers until the code's comparisons come out as they did in the run.

Only how each comparison came out is taken from the run. The new numbers are worked out from other mocks.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from ..engine import Execution
from ..mocks import Cell
from ._facts import Fact, Plans
from ._scales import point
from ._trials import Trial, Trials

_OPERATORS = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_EXECUTIONS = 60
Place = tuple[int, str, int]


@dataclass(repr=False)
class _Comparison:
    operator: str
    left: Decimal
    right: Decimal

    @property
    def gap(self) -> Decimal:
        return self.left - self.right

    def holds(self, gap: Decimal | int | None = None) -> bool:
        return bool(_OPERATORS[self.operator](self.gap if gap is None else gap, 0))


class Solver:
    """For one step. Its executions go on as far as the step `until`."""

    def __init__(self, trials: Trials, plans: Plans, step_id: str, cells: list[Cell], until: str) -> None:
        self._trials, self._plans, self._step_id, self._until = trials, plans, step_id, until
        self._cells = [
            cell for cell in cells if cell.kind in ("number", "date", "time") and not cell.is_key and plans.scale(cell)
        ]
        self._wanted = self._comparisons(trials.reference)
        self._moved: dict[int, Place] = {}
        self._slopes: dict[tuple[Place, int], Decimal] = {}
        self._tried: set[tuple[Place, int, Decimal]] = set()
        self._stop_at = trials.used + _EXECUTIONS

    def _comparisons(self, execution: Execution) -> dict[Place, _Comparison]:
        found = {}
        for seen in self._trials.near(execution, self._step_id):
            for site, occurrence, name, *operands in seen.comparisons:
                left, right = map(point, operands)
                if left is not None and right is not None:
                    found[seen.position, site, occurrence] = _Comparison(name, left, right)
        return found

    def solve(self, trial: Trial) -> Trial | None:
        while not self._trials.passes(trial, self._step_id):
            found = self._comparisons(trial.execution)
            wrong = [
                place
                for place in found
                if place in self._wanted and found[place].holds() != self._wanted[place].holds()
            ]
            # What decides an outcome is most often the last comparison before it, in the run or here.
            wrong.sort(key=lambda place: place == next(reversed(self._wanted)))
            moves = (moved for place in wrong[:-4:-1] for moved in self._moves(trial, place, found[place]))
            if (moved := next(moves, None)) is None:
                return None
            trial = moved
        return trial

    def _moves(self, trial: Trial, place: Place, now: _Comparison) -> Iterator[Trial]:
        values = self._plans.overrides(trial.facts)
        before = self._wanted[place]
        candidates = []
        for cell in self._cells:
            scale = self._plans.scale(cell)
            if scale and (at := scale.read(values.get(cell.id, cell.mock))) is not None:
                pair = (scale.read(cell.original), at)
                known = 1 if pair == (before.left, now.left) else -1 if pair == (before.right, now.right) else 0
                candidates.append((cell, at, Decimal(known)))
        # A cell that is an operand needs no probing, and one moved for another comparison would undo that.
        candidates.sort(key=lambda found: (self._moved.get(found[0].id, place) != place, not found[2]))
        for cell, at, slope in candidates[:24]:
            if self._trials.used >= self._stop_at:
                return
            slope = slope or self._slope(trial, place, now, cell, at)
            for target in self._targets(cell, at, slope, now, before.holds()) if slope else ():
                if (place, cell.id, target) in self._tried:
                    continue
                self._tried.add((place, cell.id, target))
                moved = self._with(trial, cell, target)
                # A move that spoils an earlier step may only have gone too far.
                if self._trials.reaches(moved, self._step_id):
                    after = self._comparisons(moved.execution).get(place)
                    if after is None or after.holds() == before.holds():
                        self._moved[cell.id] = place
                        yield moved
                    break

    def _with(self, trial: Trial, cell: Cell, at: Decimal) -> Trial:
        scale = self._plans.scale(cell)
        assert scale
        return self._trials.run(
            [*trial.facts, Fact("drawn", cell, scale.write(at, cell.mock))], self._until, observe=True
        )

    def _slope(self, trial: Trial, place: Place, now: _Comparison, cell: Cell, at: Decimal) -> Decimal:
        """How much the gap between the operands grows with this cell."""
        scale = self._plans.scale(cell)
        if scale and (place, cell.id) not in self._slopes:
            step = scale.unit(cell.mock) * (-1 if at > 1 else 1)
            probed = self._comparisons(self._with(trial, cell, at + step).execution).get(place)
            self._slopes[place, cell.id] = round((probed.gap - now.gap) / step, 9) if probed else Decimal(0)
        return self._slopes[place, cell.id]

    def _targets(self, cell: Cell, at: Decimal, slope: Decimal, now: _Comparison, outcome: bool) -> list[Decimal]:
        scale = self._plans.scale(cell)
        assert scale
        unit, rng = scale.unit(cell.mock), self._plans.random("target", cell.id, len(self._tried))
        sides = [side for side in (1, -1) if now.holds(side) == outcome]
        steps = -now.gap / slope / unit
        if not sides:
            whole = abs(steps - round(steps)) < Decimal("1e-6")
            targets = [at + round(steps) * unit] if whole else []
        else:
            # Some way past the boundary, so that the mock does not always sit on it.
            boundary = at + steps.to_integral_value(ROUND_UP) * unit
            margins = [rng.randint(1, 30 if scale.is_time else max(1, int(abs(boundary) / unit / 10))), 1]
            targets = [
                boundary + margin * unit * (1 if side * slope > 0 else -1) for margin in margins for side in sides
            ]
        return [target for target in targets if target >= 0 or at < 0 or min(now.left, now.right) < 0]
