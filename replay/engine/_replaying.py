"""One replay: the execution, and those that its verdict needs beside it."""

import dataclasses
import functools
from collections.abc import Callable

from ...schemas import Recording, Step, recorded_sources
from ..wording import Wording
from ._execution import Execution
from ._result import Replay
from ._sandbox import Sandbox
from ._verdict import Judge, same_failure


def execute_and_judge(sandbox: Sandbox, recording: Recording) -> Replay:
    """Where a new call keeps an edited agent from its failing tool, that tool is executed alone."""

    def judged(execution: Execution) -> Replay:
        baseline = _baseline(sandbox, recording, execution) if _holds_code(recording) else None
        return Judge(recording, execution, sandbox.code, sandbox.options, sandbox.isolation, baseline).replay()

    execution = sandbox.run(recording)
    result = judged(execution)
    if result.verdict != "diverged" or not execution.miss or not _is_cut_off(sandbox, recording, execution):
        return result
    call = f"{execution.miss.kind} {execution.miss.name}"
    alone = judged(sandbox.run(recording, alone=f"it now makes a call that the recording lacks ({call})"))
    if alone.verdict == "fixed":
        return alone
    if alone.verdict == "reproduced":
        result.reason += " Executed alone, the tool still fails."
    return result


def _holds_code(recording: Recording) -> bool:
    """A twin or a bundle does not. The recorded code was seen to fail on it when it was made."""
    return any(file.role == "code" for file in recording.files) and recording.twin is None


def _baseline(sandbox: Sandbox, recording: Recording, edited: Execution) -> Callable[[], Execution | None]:
    """Executes the recorded code, the first time that it is asked for."""

    @functools.cache
    def execute() -> Execution | None:
        recorded = None if sandbox.options.tools else sandbox.code.as_recorded(recorded_sources(recording))
        if recorded is None:
            return None
        # A tool may have been marked `rerun` only since the run.
        tools = {step.name for step in recording.steps if step.kind == "tool" and step.step_id in edited.executed}
        with sandbox.holding(recorded, rerun=tuple(sorted(tools))):
            return sandbox.run(recording, alone=edited.alone)

    return execute


def _is_cut_off(sandbox: Sandbox, recording: Recording, execution: Execution) -> bool:
    options = sandbox.options
    if execution.alone or options.tools or options.change or not sandbox.code.changed:
        return False
    return any(
        step.step_id not in execution.steps and (_holds_code(recording) or step.meta.get("fails_alone"))
        for step in _failing_tools(sandbox, recording)
    )


def _failing_tools(sandbox: Sandbox, recording: Recording) -> list[Step]:
    rerun = sandbox.options.rerun
    return [step for step in recording.failures() if step.kind == "tool" and (step.rerun or step.name in rerun)]


def with_failures_alone(sandbox: Sandbox, recording: Recording) -> Recording:
    """Notes which tools also fail without their agent, for readers who will not have the recorded code to try."""
    failing = _failing_tools(sandbox, recording)
    if not failing:
        return recording
    execution, wording = sandbox.run(recording, alone="only its tools are tried"), Wording(sandbox.code.python)
    noted = {}
    for step in failing:
        fails = execution.executed_to_its_end(step.step_id) and same_failure(
            step, execution.steps[step.step_id], wording
        )
        noted[step.step_id] = dataclasses.replace(step, meta={**step.meta, "fails_alone": fails})
    return dataclasses.replace(recording, steps=[noted.get(step.step_id, step) for step in recording.steps])
