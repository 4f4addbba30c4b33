"""What one execution of the code did, read from the child's report."""

import dataclasses
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from ...schemas import Failure, Recording, Step, Value, expand, unpack, unpack_all

_OPERATORS: dict[str, Callable[[Decimal, int], bool]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}


@dataclass(repr=False)
class Comparison:
    site: str
    """FILE:LINE, then # and a number that tells those on one line apart."""
    occurrence: int
    operator: str
    left: Value
    right: Value

    def holds(self, gap: Decimal) -> bool:
        """Whether it is true when the left side is this much above the right."""
        return _OPERATORS[self.operator](gap, 0)


@dataclass(repr=False)
class Observed:
    """What the code handled between two step boundaries."""

    within: str | None
    """The innermost executed step that was open."""
    position: int
    """How many steps had ended."""
    values: list[Value]
    comparisons: list[Comparison]


class _Ended(list[str]):
    """Steps in the order they ended. Every step of a run is looked up here, so that must not mean a search."""

    def __init__(self) -> None:
        self._members: set[object] = set()

    def append(self, step_id: str) -> None:
        super().append(step_id)
        self._members.add(step_id)

    def __contains__(self, step_id: object) -> bool:
        return step_id in self._members


@dataclass(repr=False)
class Execution:
    steps: dict[str, Step] = field(default_factory=dict)
    """By recorded step, in the order they began."""
    executed: set[str] = field(default_factory=set)
    ended: list[str] = field(default_factory=_Ended)
    miss: Step | None = None
    missed_step: str | None = None
    """The step that the missed call would be, but for its other arguments."""
    stop: str = "crashed"
    """done, miss, unfinished, no entry, error, timeout, memory or crashed."""
    error: Failure | None = None
    """What went wrong outside any step, such as an import."""
    observed: list[Observed] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    output: str = ""
    alone: str | None = None
    """Why the agent could not be executed, if only its tools were."""
    unused: set[str | None] = field(default_factory=set)
    """The steps that have recorded children which the code did not come to."""

    def executed_to_its_end(self, step_id: str) -> bool:
        return step_id in self.executed and step_id in self.ended

    def went_beyond(self, step_id: str) -> bool:
        """Whether a step made all the calls that it made in the run, and then one more that the recording lacks."""
        made_calls = any(step.parent_id == step_id for step in self.steps.values())
        return bool(self.miss and self.miss.parent_id == step_id and made_calls and step_id not in self.unused)


def read_report(data: bytes, recording: Recording) -> Execution:
    execution = Execution()
    recorded = {step.step_id: step for step in recording.steps}
    history: dict[int, Value] = {}
    open_steps: dict[str, None] = {}
    for event, fields in unpack_all(data):
        step_id = fields.get("step_id")
        if event in ("begin", "miss"):
            input = fields["input"]
            if "history" in fields:
                history |= {number: unpack(item) for number, item in fields["history"].items()}
                input = expand(input, history)
            call = Step(step_id=step_id, kind=fields["kind"], name=fields["name"], input=input)
            if event == "miss":
                call.parent_id, execution.miss = fields["parent"], call
                execution.missed_step = fields.get("instead_of")
            elif fields["executed"]:
                call.parent_id, call.rerun = recorded[step_id].parent_id, recorded[step_id].rerun
                execution.steps[step_id] = call
                execution.executed.add(step_id)
                open_steps[step_id] = None
            else:
                execution.steps[step_id] = dataclasses.replace(recorded[step_id], name=call.name, input=input)
        elif event == "end":
            execution.ended.append(step_id)
            if step_id in open_steps:
                del open_steps[step_id]
                step = execution.steps[step_id]
                step.output, step.exit_code = fields["output"], fields["exit_code"]
                step.error = Failure.restore(fields["error"]) if fields["error"] else None
                step.status, step.error_type = ("error", step.error.type) if step.error else ("ok", None)
        elif event == "observed":
            within, comparisons = (
                next(reversed(open_steps), None),
                [Comparison(*c) for c in fields["comparisons"]],
            )
            execution.observed.append(Observed(within, len(execution.ended), fields["values"], comparisons))
        elif event == "libraries":
            execution.libraries = fields["names"]
        elif event == "stop":
            execution.stop = fields["why"]
            execution.error = Failure.restore(fields["error"]) if "error" in fields else None
    execution.unused = {step.parent_id for step in recording.steps if step.step_id not in execution.steps}
    return execution
