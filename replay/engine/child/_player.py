"""The handler that replays. A call is answered from the recording or executed; a miss stops the process."""

import dataclasses
import itertools
import re
import shutil
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ....recorder.ambient import end_of, start_of
from ....recorder.seam import Call, Handler, Scope, cover_process, describe_error, entered
from ....schemas import (
    ROOT_ALIAS,
    Failure,
    History,
    Manifest,
    Opaque,
    Recording,
    Step,
    StepFields,
    StepKind,
    StepMeta,
    Value,
    replace_text,
    safe_path,
    snapshot,
)
from ._ambient import Chance, set_environment
from ._arguments import ANSWERS_ARGUMENTS, differ_beyond_ids
from ._checking import run_check
from ._clock import Clock
from ._debugging import Debugger
from ._job import CHANGES, CODE, NOT_STORED, Job
from ._matching import Matcher
from ._objects import revive
from ._observing import Observer
from ._report import Report
from ._reviving import client_for, revive_error
from ._turns import Turns

_LOOK_AHEAD = 100
_LONGEST_WAIT = 10
"""Seconds, for work that outlived the run."""


@dataclasses.dataclass
class _Played:
    recorded: Step
    since: float = dataclasses.field(default_factory=time.monotonic)


class Player(Handler):
    replaying = True
    OTHER_AGENT = "other"
    """The lane of an agent that a module calls while it loads, and that is not the one to replay."""

    def __init__(self, recording: Recording, job: Job, root: Path, report: Report, observer: Observer | None) -> None:
        super().__init__()
        self.run_id, self.tier = recording.run.run_id, recording.run.tier
        self.report, self.code_folder = report, root / CODE
        self._recording, self._job, self._root, self._observer = recording, job, root, observer
        self.names_are_mocks = recording.masked and recording.code is None
        """A twin keeps the names of arguments that the code has, and this run has no code."""
        self._matcher, self._turns, self._history = Matcher(recording), Turns(recording), History()
        self._children = recording.children()
        self._by_kind: dict[str, list[Step]] = defaultdict(list)
        self._not_begun: dict[tuple[str | None, str], OrderedDict[str, Step]] = defaultdict(OrderedDict)
        for step in recording.steps:
            self._by_kind[step.kind].append(step)
            self._not_begun[step.parent_id, step.kind][step.step_id] = step
        self._inward = {recording.root or ROOT_ALIAS: str(root)}
        self._outward = {str(root): recording.root or ROOT_ALIAS}
        self.aliases[str(root)] = ROOT_ALIAS
        self._changes: dict[str | None, list[int]] = defaultdict(list)
        for number, file in enumerate(recording.files):
            if file.role == "change":
                self._changes[file.step_id].append(number)
        self._debugger = Debugger(self.code_folder, recording.masked) if job.pdb else None
        self._failures = {step.step_id for step in recording.failures()}
        self._late = {step.step_id for step in recording.late_steps() if step.ended_at}
        """Those that have not ended again yet."""
        self.is_lingering = False
        """The agent has ended, and the work that outlived it is waited for."""
        self._has_changed = False
        """Whether the step that the user changed has begun."""
        first = next(iter(self._children[None]), recording.steps[0])
        self._settings = [step for step in self._children[first.step_id] if step.kind == "settings"]
        set_environment(self.revive(self._result_to_give(step)) for step in self._settings)
        self._clock, self._chance = Clock(recording, first), Chance(recording, first, str(self.code_folder))

    def _result_to_give(self, step: Step) -> Value:
        match self._job.change:
            case [step.step_id, None, value]:
                return value
        return step.output

    def arguments(self) -> dict[str, Any]:
        """The root step's."""
        given = self._children[None][0].input
        return self.revive_arguments(given if isinstance(given, dict) else {})

    def revive_arguments(self, given: dict[str, Value]) -> dict[str, Any]:
        return {k: client_for(v) if isinstance(v, Opaque) else v for k, v in self.revive(given).items()}

    def begin(self, call: Call, input: Value, meta: StepMeta, skeleton: StepFields) -> None:
        lane = meta.get("lane", "")
        if call.parent is None and lane == self.OTHER_AGENT:
            call.answer = Step(step_id="", kind="agent", name=call.name, status="ok")
            return
        input = replace_text(snapshot(input), self.aliases if call.kind == "model" else self._outward)
        with self.report.lock:
            if self.is_lingering and call.kind == "agent" and not (call.parent and self.waiting(call.parent, "agent")):
                self.report.stop("done")  # In the run, that was another run.
            if call.parent is None:
                recorded: Step | None = self._children[None][0]
                input = self._children[None][0].input
                opaque = {name for name, value in (input or {}).items() if isinstance(value, Opaque)}
                call.changed = {k: v for k, v in self.arguments().items() if k not in opaque}
                cover_process(call.scope)
            else:
                recorded = self._matcher.take(call.parent.step_id, call.kind, call.name, input, lane)
            if recorded is None and self.is_lingering:
                self.report.stop("done")
            if recorded is None:
                parent = call.parent and call.parent.step_id
                self._send_begin("miss", call, input, parent=parent)
                self.report.stop("miss")
            rerun = skeleton.get("rerun") or (call.kind == "tool" and call.name in self._job.rerun)
            input = self._clock.as_recorded(input, recorded.input)
            if self._has_changed and not rerun and self._is_for_other_arguments(recorded, input):
                parent = call.parent and call.parent.step_id
                self._send_begin("miss", call, input, parent=parent, instead_of=recorded.step_id)
                self.report.stop("miss")
            self._begin(call, recorded, input, execute=call.kind == "agent" or bool(rerun))
            for step in self._settings if call.parent is None else ():
                self.begin_recorded(step, execute=False, scope=call.scope).finish()

    def _is_for_other_arguments(self, recorded: Step, input: Value) -> bool:
        """What follows from a changed step must not rest on an answer, such as an approval, to something else."""
        twin = self._recording.twin
        is_comparable = recorded.kind in ANSWERS_ARGUMENTS and (twin is None or twin.searched)
        return is_comparable and differ_beyond_ids(recorded.input, input)

    def _begin(self, call: Call, recorded: Step, input: Value, *, execute: bool) -> None:
        call.step_id, call.state = recorded.step_id, _Played(recorded)
        self._not_begun[recorded.parent_id, recorded.kind].pop(recorded.step_id, None)
        call.answer = None if execute and recorded.step_id not in self._job.scripted else recorded
        if call.kind == "model" and self._recording.root:
            # A model that was told a path in the workspace says it back, and the workspace is elsewhere now.
            moved = replace_text(recorded.output, self._inward)
            call.answer = recorded if moved == recorded.output else _rebuilt(recorded, output=moved)
        self._has_changed |= self._job.change is not None and self._job.change[0] == recorded.step_id
        match self._job.change:
            case [recorded.step_id, None, value]:
                call.answer = _rebuilt(recorded, output=value, error=None, error_type=None, status="ok", partial=False)
            case [recorded.step_id, argument, value]:
                call.changed = (call.changed or {}) | {argument: self.revive(value)}
                input = {**input, argument: value}
        if self._observer:
            self._observer.flush()
        self._send_begin("begin", call, input, executed=call.answer is None)
        if call.answer is not None and call.answer.status == "unfinished" and not self._job.tools:
            self.report.stop("unfinished")
        if self._debugger and call.answer is None and recorded.step_id in self._failures:
            self._debugger.watch()
        if call.kind != "settings":
            self._clock.move_to(recorded.started_at)
            self._chance.reach(start_of(call.step_id))

    def _send_begin(self, event: str, call: Call, input: Value, **fields: Any) -> None:
        items: dict[int, bytes] = {}
        if call.kind == "model" and self._job.brief:
            input = None
        elif call.kind == "model" and (condensed := self._history.condense(input, items)) is not None:
            input, fields["history"] = condensed, items
        self.report.send(event, step_id=call.step_id, kind=call.kind, name=call.name, input=input, **fields)

    def steps_outside_tools(self) -> Iterator[Step]:
        inside = None
        for depth, step in self._recording.tree():
            if inside is None or depth <= inside:
                inside = depth if step.kind == "tool" else None
                yield step

    def begin_recorded(self, step: Step, *, execute: bool, scope: Scope | None = None) -> Call:
        """For a step that we take in the agent's place: its settings, or any step of a run with no code."""
        call = Call(scope or Scope(self), step.kind, step.name)
        self._begin(call, step, step.input, execute=execute)
        return call

    def end(self, call: Call, output: Value, error: Failure | None, meta: StepMeta, skeleton: StepFields) -> None:
        if call.state is None:
            return
        if call.parent is None and self._job.check and not self._job.tools and error is None:
            run_check(self._job.check, call, output, self.code_folder)
        recorded: Step = call.state.recorded
        if self._debugger and error and call.answer is None and call.step_id in self._failures:
            self._debugger.stop_at(call, error, output)
        with self.report.lock:
            if self._observer:
                self._observer.flush()
            if call.answer is None:
                result = {"output": snapshot(output), "error": error and error.stored()}
                before = {"output": recorded.output, "error": recorded.error and recorded.error.stored()}
                result = self._clock.as_recorded(replace_text(result, self._outward), before)
                self.report.send("end", step_id=call.step_id, exit_code=skeleton.get("exit_code"), **result)
            else:
                self._apply_changes(call.step_id)
                self.report.send("end", step_id=call.step_id)
            self._turns.ended(recorded)
            self._clock.move_to(recorded.ended_at)
            self._chance.reach(end_of(call.step_id))
            status = "error" if error else "ok"
            is_astray = call.answer is None and self._job.expected.get(call.step_id, status) != status
            self._late.discard(call.step_id)
            has_ended = self.is_lingering or (call.parent is None and not self._job.tools)
            if call.step_id == self._job.until or is_astray or (has_ended and not self._late):
                self.report.stop("done")
            if has_ended and not self.is_lingering:
                self._linger(recorded)

    def _linger(self, root: Step) -> None:
        last = max(step.ended_at or 0 for step in self._recording.steps)
        seconds = min(_LONGEST_WAIT, 2 + (last - (root.ended_at or last)) / 1e6)
        self.is_lingering = True
        with entered(None):
            threading.Timer(seconds, self.report.stop, ["done"]).start()

    def _apply_changes(self, step_id: str) -> None:
        for number in self._changes[step_id]:
            target = self._root / safe_path(self._recording.files[number].path or "")
            content = self._root / CHANGES / str(number)
            if content.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(content, target)
            else:
                target.unlink(missing_ok=True)

    def recorded(self, kind: StepKind) -> list[Step]:
        return self._by_kind[kind]

    def waiting(self, parent: Call, kind: StepKind) -> list[Step]:
        with self.report.lock:
            return list(itertools.islice(self._not_begun[parent.step_id, kind].values(), _LOOK_AHEAD))

    def delay(self, call: Call, wake: Callable[[], object]) -> float:
        with self.report.lock:
            return 0 if call.state is None else self._turns.delay(call.state.recorded, call.state.since, wake)

    def new_uuid(self, step_id: str, file: str, fresh: bytes) -> bytes:
        return self._chance.new_uuid(step_id, file)

    def revive(self, value: Value) -> Any:
        return revive(replace_text(value, self._inward))

    def result(self, answer: Step) -> Any:
        if answer.error and answer.error.module:
            raise revive_error(Failure.restore(replace_text(answer.error.stored(), self._inward)))
        return self.revive(answer.output)

    def failure(self, error: BaseException) -> Failure:
        if isinstance(error, MemoryError) and not any(s.error_type == "MemoryError" for s in self._recording.steps):
            error.__traceback__ = None  # Frees what the frames hold.
            self.report.stop("memory")
        if self._debugger:
            self._debugger.raised(error)
        failure = describe_error(error, self.code_folder)
        if isinstance(error, AttributeError | TypeError) and re.search(rf"\b{Opaque.__name__}\b", failure.message):
            failure.type = NOT_STORED  # Or it could pass for the run's own error of that class.
        return failure

    def raise_tier(self, tier: str, cause: str) -> None:
        """The recording already has its final tier."""

    def mount(self, manifest: Manifest | Path) -> None:
        """Every mount of the run is in the workspace from the start."""

    def has_in_replay(self, file: str) -> bool:
        places = [f"{CODE}/{name}" for mount in self._recording.mounts for name in mount.meta.get("beside_code", ())]
        return any(Path(file).is_relative_to(self._root.resolve() / name) for name in ("workspace", "outputs", *places))

    def folder(self, name: str) -> Path:
        return self._root / name


def _rebuilt(step: Step, **changes: Any) -> Step:
    """A step with another result, and so without the exact reply."""
    meta = step.meta.copy()
    meta.pop("wire", None)
    if "protocol" in meta and step.kind == "model":
        meta["protocol"] = {**meta["protocol"], "status": 200}
    elif step.kind in ("http", "process"):
        meta.pop("protocol", None)
    return dataclasses.replace(step, meta=meta, **changes)
