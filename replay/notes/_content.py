"""Turns a run or a twin into a note's account of it.

Owners, recorders, sessions, mount sources, metadata, tracebacks and keyed hashes are left out of every note.
"""

import json
from typing import Any

from ...recorder._export import artifact_name
from ...schemas._messages import messages_of, prompt_bytes
from ...schemas._recording import Recording
from ...schemas._steps import UNKNOWN_TOOL, File, RunSkeleton, Step
from ...schemas._values import Value, jsonable
from .._display import iso_time
from ._format import Execution, Masking, ModelCall, NotedFile, NotedRun, Ranges, Usage, positions, prompt_hashes
from ._statement import statement, was_observed


def plain(value: Value) -> Any:
    """The value as a reader of the JSON will get it, so that both hash the same bytes."""
    return json.loads(json.dumps(jsonable(value)))


class _Messages:
    """Holds each message once, although every call repeats the conversation so far."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._by_object: dict[int, int] = {}
        self._by_content: dict[str, int] = {}

    def ranges(self, value: Value) -> Ranges:
        found: Ranges = []
        for message in messages_of(value):
            if id(message) not in self._by_object:
                item = plain(message)
                at = self._by_content.setdefault(json.dumps(item, sort_keys=True), len(self.items))
                self.items += [item] * (at == len(self.items))
                self._by_object[id(message)] = at
            at = self._by_object[id(message)]
            if found and found[-1][1] == at:
                found[-1][1] += 1
            else:
                found.append([at, at + 1])
        return found


def describe(recording: Recording, number: int) -> NotedRun:
    run, twin, table = recording.run, recording.twin, _Messages()
    calls: list[ModelCall] = []
    executed: list[Execution] = []
    for step in recording.steps:
        place = len(calls) + len(executed) + 1
        if step.kind == "model":
            calls.append(_model_call(step, place, table))
        elif _was_executed(step, recording):
            sides = {"input": plain(step.input), "output": plain(step.output)}
            executed.append(Execution(step=place, kind=step.kind, name=step.name, **sides, **_outcome(step)))
    for call, digest in zip(calls, prompt_hashes(table.items, [call.prompt for call in calls]), strict=True):
        call.prompt_sha256 = digest
    root = next((s for s in recording.children()[None] if s.kind == "agent"), Step(step_id="", kind="", name=""))
    # A twin keeps the code's hashes for replay. They would confirm a guess at a prompt that the code holds.
    code = None if twin else recording.code
    noted = NotedRun(
        run_id=run.run_id,
        name=run.name,
        tier=run.tier,
        masked=twin is not None,
        twin=Masking(clearance=twin.clearance, verdict=twin.verdict, disclosed=twin.disclosed) if twin else None,
        origin=run.origin,
        incomplete=run.incomplete,
        started_at=iso_time(run.started_at or None),
        ended_at=iso_time(run.ended_at or None),
        commit=code.commit if code else None,
        input=plain(root.input),
        output=plain(root.output),
        usage=_usage(run),
        usage_partial=run.usage_partial,
        cost_partial=run.cost_partial,
        statement=statement(recording, executed, calls, table.items),
        executed=executed,
        model_calls=calls,
        messages=table.items,
        inputs=[_file(file, file.name) for file in recording.mounts],
        artifacts=[_file(file, file.path and artifact_name(file.path)) for file in recording.artifacts],
        code=[NotedFile(name=name, size=None, sha256=digest) for name, digest in code.sources.items()] if code else [],
        **_outcome(root),
    )
    noted.status = run.status or "unfinished"
    if first := next((call for call in calls if call.prompt), None):
        noted.prompt = prompt_bytes([table.items[at] for at in positions(first.prompt)]).decode(errors="surrogatepass")
        noted.prompt_sha256, noted.prompt_file = first.prompt_sha256, f"prompt-{number}.txt"
    return noted


def _was_executed(step: Step, recording: Recording) -> bool:
    if step.kind == "sandbox":
        return step.exit_code is not None or (isinstance(step.input, dict) and "command" in step.input)
    # Where steps are read from messages, a call with no result is only something that the model asked for.
    only_asked = step.status == "unfinished" and step.output is None and not was_observed(recording.run)
    return step.kind == "tool" and step.name != UNKNOWN_TOOL and not only_asked


def _model_call(step: Step, place: int, table: _Messages) -> ModelCall:
    prompt, reply = table.ranges(step.input), table.ranges(step.output)
    request, response = step.input if prompt else {}, step.output if reply else {}
    return ModelCall(
        step=place,
        provider=step.provider,
        model=step.model,
        scripted=(step.request_id or "").startswith("req_scripted_"),
        partial=step.partial,
        request_id=step.request_id,
        response_id=step.response_id,
        parameters=plain(request.get("parameters")),
        tools=plain(request.get("tools")),
        output_schema=plain(request.get("output_schema")),
        prompt=prompt,
        prompt_sha256=None,
        reply=reply,
        finish_reason=plain(response.get("finish_reason")),
        input=None if prompt else plain(step.input),
        output=None if reply else plain(step.output),
        usage=_usage(step),
        **_outcome(step),
    )


def _outcome(step: Step) -> dict[str, Any]:
    message = step.error.message if step.error else None
    return {"status": step.status, "error_type": step.error_type, "error_message": message, "exit_code": step.exit_code}


def _usage(of: Step | RunSkeleton) -> Usage:
    return Usage(
        input_tokens=of.input_tokens,
        output_tokens=of.output_tokens,
        cached_tokens=of.cached_tokens,
        reasoning_tokens=of.reasoning_tokens,
        cost_usd=of.cost_usd,
    )


def _file(file: File, name: str | None) -> NotedFile:
    """A twin has the hash and exact size only of a mount that its readers may see."""
    return NotedFile(name=name, size=file.meta.get("size") if file.sha256 else None, sha256=file.sha256)
