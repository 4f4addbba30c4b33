"""What one execution of the code did, read from the child's report."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from ...schemas import Failure, Recording, Step, Value, expand, unpack, unpack_all


@dataclass(repr=False)
class Observed:
    """What the code handled between two step boundaries."""

    within: str | None
    """The innermost executed step that was open."""
    position: int
    """How many steps had ended."""
    values: list[Value]
    comparisons: list[list[Any]]
    """[site, occurrence, operator, left, right]"""


@dataclass(repr=False)
class Execution:
    steps: dict[str, Step] = field(default_factory=dict)
    """By recorded step, in the order they began."""
    executed: set[str] = field(default_factory=set)
    ended: list[str] = field(default_factory=list)
    miss: Step | None = None
    stop: str = "crashed"
    """done, miss, unfinished, no entry, error, timeout, memory or crashed."""
    error: Failure | None = None
    """What went wrong outside any step, such as an import."""
    observed: list[Observed] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    output: str = ""
    alone: str | None = None
    """Why the agent could not be executed, if only its tools were."""


def read_report(data: bytes, recording: Recording) -> Execution:
    execution = Execution()
    recorded = {step.step_id: step for step in recording.steps}
    history: dict[int, Value] = {}
    open_steps: list[str] = []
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
            elif fields["executed"]:
                call.parent_id, call.rerun = recorded[step_id].parent_id, recorded[step_id].rerun
                execution.steps[step_id] = call
                execution.executed.add(step_id)
                open_steps.append(step_id)
            else:
                execution.steps[step_id] = dataclasses.replace(recorded[step_id], name=call.name, input=input)
        elif event == "end":
            execution.ended.append(step_id)
            if step_id in open_steps:
                open_steps.remove(step_id)
                step = execution.steps[step_id]
                step.output, step.exit_code = fields["output"], fields["exit_code"]
                step.error = Failure.restore(fields["error"]) if fields["error"] else None
                step.status, step.error_type = ("error", step.error.type) if step.error else ("ok", None)
        elif event == "observed":
            execution.observed.append(Observed(open_steps[-1] if open_steps else None, len(execution.ended), **fields))
        elif event == "libraries":
            execution.libraries = fields["names"]
        elif event == "stop":
            execution.stop = fields["why"]
            execution.error = Failure.restore(fields["error"]) if "error" in fields else None
    return execution
