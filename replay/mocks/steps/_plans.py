"""A plan is a value with holes in it: documents, and things that can be masked only once the run is surveyed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ....schemas import Step, Value
from ..survey import Document
from ._masks import Masks

Plan = Value


@dataclass(eq=False, repr=False)
class Derived:
    """A value that code made from another, such as its JSON."""

    make: Callable[[Value], Value]
    plan: Plan


@dataclass(eq=False, repr=False)
class Later:
    """A part that no search changes, such as a call's id or a traceback."""

    mask: Callable[[Masks], Value]


@dataclass(repr=False)
class StepPlan:
    step: Step
    sides: dict[str, Plan] = field(default_factory=dict)
    """Its input, output, error and meta."""


def holes_in(plan: Plan, seen: set[int]) -> Iterator[Document | Later]:
    """In order, each once. Messages recur in every later request, and `seen` keeps them from being walked again."""
    if isinstance(plan, dict | list | Derived | Document | Later) and id(plan) not in seen:
        seen.add(id(plan))
        if isinstance(plan, Document | Later):
            yield plan
        else:
            for part in [plan.plan] if isinstance(plan, Derived) else plan.values() if isinstance(plan, dict) else plan:
                yield from holes_in(part, seen)


def filled(plan: Plan, fill: Callable[[Document | Later], Value], done: dict[int, Value]) -> Value:
    """`done` keeps shared messages shared."""
    kind = type(plan)
    if kind not in (dict, list, Derived, Document, Later):
        return plan
    if id(plan) not in done:
        value: Value
        if kind is dict:
            value = {key: filled(item, fill, done) for key, item in plan.items()}
        elif kind is list:
            value = [done[id(item)] if id(item) in done else filled(item, fill, done) for item in plan]
        else:
            value = plan.make(filled(plan.plan, fill, done)) if kind is Derived else fill(plan)
        done[id(plan)] = value
    return done[id(plan)]
