"""Makes one list of steps from up to three accounts of a command, so that nothing is lost or counted twice.

The CLI's events are the base. Codex prints none for a command that it thinks its own sandbox denied, so tool
calls are checked against what the proxy saw, or else against Codex's session file.
"""

import contextlib
import shlex

from ....schemas import STEP_FIELDS, Step, StepKind, message, parts_of, skeleton_token, step_row
from ...importers.transcripts import ImportedRun, end_with_text, set_usage
from ...providers import arguments_text, cost_usd, part_of
from ...proxy import ProxiedCall
from ...seam import Scope
from ...store import now

_SET_AT_START = ("step_id", "parent_id", "seq", "kind", "name", "started_at")


def forget_usage(run: ImportedRun) -> None:
    """For a running total whose start is unknown."""
    for step in run.steps:
        set_usage(step, {})


def merged(reported: list[Step], logged: list[Step], proxied: list[ProxiedCall]) -> list[Step]:
    """The steps that are not yet in the run. The proxy has recorded its own model calls."""
    asked = _tools_in(proxied) if proxied else _of_kind("tool", logged)
    for step in _of_kind("tool", reported):
        if same := next((other for other in asked if _same_call(other, step)), None):
            asked.remove(same)
            if not step.started_at:
                step.started_at = same.started_at
                step.ended_at = None if step.status == "unfinished" else same.ended_at
    others = [step for step in reported if step.kind not in ("agent", "model")] + asked
    if proxied:
        return others
    turns, calls = _of_kind("model", reported), _of_kind("model", logged)
    if calls and _tokens(turns) in (0, _tokens(calls)):
        return others + calls
    return [step for step in reported if step.kind != "agent"] + asked


def record_steps(scope: Scope, steps: list[Step], started: int, prompt: str, model: str | None) -> None:
    ended, latest = now(), started
    for number, step in enumerate(_of_kind("model", steps)):
        step.model = step.model or skeleton_token(model)
        step.name = step.model or step.name
        step.cost_usd = step.cost_usd or cost_usd(step_row(step) | {"provider": None})
        if number == 0 and step.input is None:
            step.input = {"messages": [message("user", prompt)]}
        if not step.started_at and step.status != "unfinished":
            step.ended_at = ended
    for step in steps:
        # The sandbox's clock may not be ours.
        latest = step.started_at = min(max(step.started_at or latest, started), ended)
        step.ended_at = step.ended_at and min(max(step.ended_at, latest), ended)
    for step in sorted(steps, key=lambda step: (step.started_at, step.kind == "tool")):
        call = scope.begin(step.kind, step.name, step.input, meta=step.meta, started_at=step.started_at)
        known = {name: getattr(step, name) for name in STEP_FIELDS if name not in _SET_AT_START}
        skeleton = {name: value for name, value in known.items() if value is not None or name == "ended_at"}
        call.finish(step.output, step.error, **skeleton)


def _of_kind(kind: StepKind, steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.kind == kind]


def _tokens(steps: list[Step]) -> int:
    return sum((step.input_tokens or 0) + (step.output_tokens or 0) for step in steps)


def _tools_in(proxied: list[ProxiedCall]) -> list[Step]:
    """Each lasts from the reply that asked for it to the request that carries its result."""
    steps: list[Step] = []
    waiting: dict[str, Step] = {}
    for call in proxied:
        for part in reversed(parts_of(call.request.asked, "tool_call_response")):
            if step := waiting.pop(str(part["id"]), None):
                end_with_text(step, part["response"])
                step.ended_at = call.started_at
        for step in call.tool_steps():
            steps.append(step)
            waiting[str(step.meta["call_id"])] = step
    return steps


def _same_call(asked: Step, reported: Step) -> bool:
    """OpenCode's events have the model's call ids. Codex's have ids and names of their own."""
    name, text = str(asked.meta.get("name", asked.name)), arguments_text(asked.input)
    if reported.started_at:
        return bool(asked.meta["call_id"] == reported.meta["call_id"])
    if reported.name == "file_change":
        refused = asked.status == "error" and reported.status == "ok"
        return not refused and (name == "apply_patch" or "*** Begin Patch" in text)
    if reported.name != "command_execution":
        return name.endswith(reported.name)
    if None not in (asked.exit_code, reported.exit_code) and asked.exit_code != reported.exit_code:
        return False
    wanted = part_of(asked.input, "cmd") or part_of(asked.input, "command")
    # Codex reports the command as it gave it to a shell.
    with contextlib.suppress(ValueError, IndexError):
        words = shlex.split(str(part_of(reported.input, "command")))
        return bool(wanted in (words, words[-1]) or (not wanted and words[-1] in text))
    return False
