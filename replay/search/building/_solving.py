"""Moves mock numbers until the code's comparisons come out as they did in the run.

Only how each comparison came out is taken from the run. The new numbers are worked out from other mocks.
"""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from ....schemas import Value
from ...engine import Comparison, Execution
from ...mocks.values import Form, own_form
from ..trials import Trials, point_of
from ._cells import Unit

_EXECUTIONS = 120
Place = tuple[int, str, int]
Values = Mapping[Unit, Value]


@dataclass(repr=False)
class _Test:
    comparison: Comparison
    left: Decimal
    right: Decimal

    @property
    def gap(self) -> Decimal:
        return self.left - self.right

    @property
    def outcome(self) -> bool:
        return self.comparison.holds(self.gap)


def _tests(execution: Execution) -> dict[Place, _Test]:
    found = {}
    for seen in execution.observed:
        for comparison in seen.comparisons:
            left, right = point_of(comparison.left), point_of(comparison.right)
            if left is not None and right is not None:
                found[seen.position, comparison.site, comparison.occurrence] = _Test(comparison, left, right)
    return found


class Solver:
    """`execute` runs the kept records alone with these values, watched, so that comparisons line up with `real`'s."""

    def __init__(
        self, trials: Trials, real: Execution, execute: Callable[[Values], Execution], rng: random.Random
    ) -> None:
        self._trials, self._execute, self._rng = trials, execute, rng
        self._wanted = _tests(real)
        self._forms: dict[Unit, Form] = {}
        self._slopes: dict[tuple[Place, Unit], Decimal] = {}
        self._tried: set[tuple[Place, Unit, Decimal]] = set()
        self.moved: dict[Unit, Place] = {}
        self._stop_at = trials.used + _EXECUTIONS

    def solve(self, values: Values, free: list[Unit]) -> Values | None:
        self._forms = {unit: form for unit in free if (form := own_form(unit.leader.original)).scale}
        if not self._forms or not self._wanted:
            return None
        execution = self._execute(values)
        while self._trials.first_astray(execution) is not None:
            tests = _tests(execution)
            wrong = [p for p, test in tests.items() if p in self._wanted and test.outcome != self._wanted[p].outcome]
            # What decides an outcome is most often the last comparison before it.
            moves = (move for place in wrong[:-4:-1] for move in self._moves(values, place, tests[place]))
            if (move := next(moves, None)) is None:
                return None
            values, execution = move
        return values

    def _moves(self, values: Values, place: Place, now: _Test) -> Iterator[tuple[Values, Execution]]:
        before = self._wanted[place]
        candidates = []
        for unit, form in self._forms.items():
            if (at := form.point(values[unit])) is not None:
                pair = form.point(unit.leader.original), at
                known = 1 if pair == (before.left, now.left) else -1 if pair == (before.right, now.right) else 0
                candidates.append((unit, at, Decimal(known)))
        # A cell that is an operand needs no probing, and one that was moved for another comparison would undo that.
        candidates.sort(key=lambda found: (self.moved.get(found[0], place) != place, not found[2]))
        for unit, at, slope in candidates:
            if self._trials.used >= self._stop_at:
                return
            slope = slope or self._slope(values, place, now, unit, at)
            for target in self._targets(unit, at, slope, now, before.outcome) if slope else ():
                if (place, unit, target) not in self._tried:
                    self._tried.add((place, unit, target))
                    moved = self._with(values, unit, target)
                    execution = self._execute(moved)
                    after = _tests(execution).get(place)
                    # A move that spoils an earlier test may only have gone too far.
                    if (after and after.outcome == before.outcome) or self._trials.first_astray(execution) is None:
                        self.moved[unit] = place
                        yield moved, execution
                    elif (
                        after is None
                        and self.moved.get(unit) is None
                        and len(self._targets(unit, at, slope, now, before.outcome)) == 1
                    ):
                        # An equality leaves no choice, so the earlier test is mended next.
                        self.moved[unit] = place
                        yield moved, execution

    def _with(self, values: Values, unit: Unit, point: Decimal) -> Values:
        form = self._forms[unit]
        assert form.scale
        return {**values, unit: form.typed(form.scale.write(point))}

    def _slope(self, values: Values, place: Place, now: _Test, unit: Unit, at: Decimal) -> Decimal:
        """How much the gap between the operands grows with this cell."""
        scale = self._forms[unit].scale
        if scale and (place, unit) not in self._slopes:
            step = scale.unit * (-1 if at > 1 else 1)
            probed = _tests(self._execute(self._with(values, unit, at + step))).get(place)
            self._slopes[place, unit] = round((probed.gap - now.gap) / step, 9) if probed else Decimal(0)
        return self._slopes[place, unit]

    def _targets(self, unit: Unit, at: Decimal, slope: Decimal, now: _Test, outcome: bool) -> list[Decimal]:
        form = self._forms[unit]
        assert form.scale
        size = form.scale.unit
        sides = [side for side in (1, -1) if now.comparison.holds(Decimal(side)) == outcome]
        steps = -now.gap / slope / size
        if not sides:
            targets = [at + round(steps) * size] if abs(steps - round(steps)) < Decimal("1e-6") else []
        else:
            # Some way past the boundary, so that the mock does not always sit on it.
            boundary = at + steps.to_integral_value(ROUND_UP) * size
            margin = self._rng.randint(1, 30 if form.kind == "moment" else max(1, int(abs(boundary) / size / 10)))
            targets = [boundary + m * size * (1 if side * slope > 0 else -1) for m in (margin, 1) for side in sides]
        return [target for target in targets if target >= 0 or at < 0 or min(now.left, now.right) < 0]
