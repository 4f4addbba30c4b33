"""Makes one step of a call that two captures see, such as a function under two `@tool` decorators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

from ....schemas import Failure, StepFields, StepKind, StepMeta, Value
from ...seam import Call, Scope


@dataclass(repr=False)
class Outcome:
    """How an absorbed call ended."""

    error: Failure | None
    skeleton: StepFields


class Absorbing(Scope):
    """The scope under a step. A call that `same` picks duplicates that step, so it runs without a step of its own."""

    __slots__ = ("outcomes", "same")

    def __init__(
        self, scope: Scope, same: Callable[[StepKind, str], bool], outcomes: list[Outcome] | None = None
    ) -> None:
        super().__init__(scope.handler, scope.call, scope.lane)
        self.same = same
        self.outcomes = [] if outcomes is None else outcomes

    def branch(self, letter: str) -> Scope:
        return Absorbing(super().branch(letter), self.same, self.outcomes)

    def begin(
        self,
        kind: StepKind,
        name: str,
        input: Value = None,
        *,
        meta: StepMeta | None = None,
        **skeleton: Unpack[StepFields],
    ) -> Call:
        if self.same(kind, name):
            return _Absorbed(self, kind, name)
        return super().begin(kind, name, input, meta=meta, **skeleton)


class _Absorbed(Call):
    __slots__ = ("_outcomes",)

    def __init__(self, scope: Absorbing, kind: StepKind, name: str) -> None:
        super().__init__(scope, kind, name)
        self._outcomes = scope.outcomes
        self._inner = scope.call.scope if scope.call else None

    def finish(
        self,
        output: Value = None,
        error: Failure | None = None,
        meta: StepMeta | None = None,
        **skeleton: Unpack[StepFields],
    ) -> None:
        if not self.ended:
            self.ended = True
            self._outcomes.append(Outcome(error, skeleton))
