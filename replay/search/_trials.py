"""Executes candidate twins and compares them with the reference: the recorded code, executed on the real run."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...schemas import Failure, Recording, Value
from ..engine import Execution, Observed, Sandbox, same_failure
from ..mocks import Draw
from ..wording import Wording
from ._facts import Fact, Plans


class OutOfBudget(Exception):
    pass


@dataclass(repr=False)
class Trial:
    facts: list[Fact]
    execution: Execution


class Trials:
    def __init__(self, stage: Sandbox, draw: Draw, recording: Recording, reference: Execution, seconds: float) -> None:
        self.reference = reference
        self.plans: Plans | None = None
        self.used = 0
        self.doing = "Trying the first draw"
        self.given_up: set[str] = set()
        self.loose: set[str] = set()
        """Steps whose exception may be worded otherwise, since it could not be had with the same words."""
        self._stage, self._draw, self._wording = stage, draw, Wording(stage.code.python)
        self._timeout = 15 + 10 * seconds
        self._in_order = not any("lane" in step.meta for step in recording.steps)
        self.failures = failures = {step.step_id for step in recording.failures()}
        last = max((at for at, step_id in enumerate(reference.ended) if step_id in failures), default=None)
        # What follows the last failure is left alone: keeping it too would only disclose more.
        self.course = reference.ended if last is None else reference.ended[: last + 1]

    def twin(self, facts: list[Fact]) -> Recording:
        return self._draw.twin(self.plans.overrides(facts) if self.plans else None)

    def run(self, facts: Iterable[Fact], until: str | None = None, *, observe: bool = False) -> Trial:
        options = self._stage.options
        if self.used >= options.budget:
            raise OutOfBudget
        if options.progress:
            options.progress(self.doing, self.used)
        self.used += 1
        facts = list(facts)
        execution = self._stage.run(
            self.twin(facts),
            timeout=self._timeout,
            until=until if self._in_order else None,
            brief=self._in_order,
            observe="comparisons" if observe else None,
        )
        return Trial(facts, execution)

    def matches(self, execution: Execution, step_id: str, *, loosely: bool = False) -> bool:
        if step_id not in execution.ended:
            return False
        before, now = self.reference.steps[step_id], execution.steps[step_id]
        if step_id not in self.reference.executed or before.error is None or now.error is None:
            return before.status == now.status
        if not same_failure(before, now, self._wording) or _lines(before.error) != _lines(now.error):
            return False
        return loosely or step_id in self.loose or self._wording.same(before.error.message, now.error.message)

    def first_astray(self, trial: Trial) -> str | None:
        return next((s for s in self.course if s not in self.given_up and not self.matches(trial.execution, s)), None)

    def reaches(self, trial: Trial, step_id: str) -> bool:
        """Whether every step before this one went as in the reference."""
        astray = self.first_astray(trial)
        return astray is None or self.course.index(astray) >= self.course.index(step_id)

    def passes(self, trial: Trial, step_id: str) -> bool:
        return self.reaches(trial, step_id) and self.matches(trial.execution, step_id)

    def near(self, execution: Execution, step_id: str) -> list[Observed]:
        """What the code handled in this step, and on its way there from the step before."""
        position = self.reference.ended.index(step_id)
        return [seen for seen in execution.observed if seen.within == step_id or seen.position == position]

    def before(self, step_id: str) -> list[Observed]:
        position = self.reference.ended.index(step_id)
        return [seen for seen in self.reference.observed if seen.position <= position]


def _lines(failure: Failure) -> list[list[Value]]:
    """A twin must fail on the very line, or it would show another bug in the same function."""
    return [frame[:2] for frame in failure.own_frames[-1:]]
