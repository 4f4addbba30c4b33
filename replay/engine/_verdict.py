"""Judges an execution against its recording. A verdict never claims more than was executed."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...schemas import Failure, Recording, Step
from ..display import difference, outcome
from ..wording import Wording
from ._advice import advice_for, can_rerun, how_to_execute, used_unstored
from ._code import CodeFiles
from ._comparing import Comparer, difference_of, other_input
from ._execution import Execution
from ._result import Options, Replay, ReplayedStep, Verdict

_PRECEDENCE: tuple[Verdict, ...] = ("diverged", "lost", "reproduced", "unproven", "fixed", "played")
_ERROR_PREFIX = re.compile(r"^\s*(?:\w*(?:Error|Exception)\b\W*)+", re.IGNORECASE)


def same_failure(recorded: Step, replayed: Step, wording: Wording, *, imported: bool = False) -> bool:
    """The same exception class and raising function, error wording or exit code."""
    before, now = recorded.error, replayed.error
    if before is None or now is None:
        return False
    if imported:
        # A framework turned the tool's exception into this text, or kept only its class.
        texts = [_ERROR_PREFIX.sub("", failure.message) for failure in (before, now)]
        return (
            wording.same(before.message, now.message)
            or wording.same(*texts)
            or (not texts[0] and before.type == now.type)
        )
    if before.type != now.type or recorded.exit_code != replayed.exit_code:
        return False
    return _raiser(before) == _raiser(now) if before.module else wording.same(before.message, now.message)


def _raiser(failure: Failure) -> str | None:
    """The innermost function of the user's own code, since a library's internals change between its versions."""
    own = [frame[2] for frame in failure.own_frames]
    return str(own[-1]) if own else failure.function


def _in_words(error: Failure) -> str:
    return f"{error.type}: {error.message[:300].rstrip('.')}.{advice_for(error)}"


def titles(recording: Recording) -> dict[str, str]:
    """Steps as `show` numbers them."""
    named = enumerate((step for _, step in recording.tree()), 1)
    return {step.step_id: f"step {number} ({step.kind} {step.name})" for number, step in named}


def played(recording: Recording, reason: str) -> Replay:
    """Nothing was executed."""
    failures = {step.step_id for step in recording.failures()}
    steps = [
        ReplayedStep(recorded=step, replayed=step, depth=depth, verdict="played" if step.step_id in failures else None)
        for depth, step in recording.tree()
    ]
    return Replay(
        verdict="played", reason=f"Nothing was executed: {reason}", recording=recording, isolation="none", steps=steps
    )


@dataclass(repr=False)
class Judge:
    recording: Recording
    execution: Execution
    code: CodeFiles
    options: Options
    isolation: str
    baseline: Callable[[], Execution | None] | None = None
    """Executes the recorded code on the same recording. None for one that comes without its code."""

    def __post_init__(self) -> None:
        self._titles = titles(self.recording)
        self._by_id = {step.step_id: step for step in self.recording.steps}
        self._failures = self.recording.failures()
        late = (step.step_id for step in self.recording.late_steps())
        self._cut_off = {step_id for step_id in late if step_id not in self.execution.ended}
        """What outlived the run, and was not waited for."""
        self._wording = Wording(self.code.python)
        self._edited = bool(self.code.changed or self.options.tools)
        self._only_tools = bool(self.options.tools or self.execution.alone)
        self._comparer = Comparer(self.recording, self.execution, self.baseline or (lambda: None))

    def replay(self) -> Replay:
        findings: dict[str, tuple[Verdict, str]] = {}
        # A cause ends before the failure that it leads to, such as an agent that wraps a tool's error in its own.
        for failure in sorted(self._failures, key=lambda step: step.ended_at or step.started_at):
            if finding := self._judge(failure, any(verdict == "fixed" for verdict, _ in findings.values())):
                findings[failure.step_id] = finding
        verdict, reason = (
            min(findings.values(), key=lambda f: _PRECEDENCE.index(f[0])) if findings else self._judge_steps()
        )
        if len(self._failures) > 1:
            verdicts = [findings[s.step_id][0] if s.step_id in findings else "not reached" for s in self._failures]
            tally = ", ".join(f"{verdicts.count(word)} {word}" for word in dict.fromkeys(verdicts))
            reason += f" Of {len(verdicts)} failures: {tally}."
        rows = list(self._rows(findings))
        if self._excuse_what_follows(rows) and verdict in ("reproduced", "played"):
            reason += " A twin follows the run only up to its last failure, so the steps after that go their own way."
        if verdict == "fixed" and (afterwards := self._new_failure()):
            reason += f" Afterwards, {afterwards}"
        if self._cut_off:
            reason += f" Of the steps that outlived the run, {len(self._cut_off)} did not come in time to be replayed."
        if self.execution.alone:
            reason += f" The agent itself was not executed, as {self.execution.alone}."
        shown = {row.step.name: row.step for row in rows if row.verdict == "played"}
        return Replay(
            verdict=verdict,
            reason=reason[0].upper() + reason[1:],
            recording=self.recording,
            isolation=self.isolation,
            steps=rows,
            first_difference=self._first_difference(rows),
            changed_files=[] if self.options.tools else self.code.changed,
            output=self.execution.output,
            alone=bool(self.execution.alone),
            not_rerun=[step.name for step in shown.values() if can_rerun(step, self.code.python, self.options)],
        )

    def _first_difference(self, rows: list[ReplayedStep]) -> str | None:
        """A step that differs only in an id that was made up anew is named only if nothing else differs."""
        position = {step_id: index for index, step_id in enumerate(self.execution.ended)}
        differing = sorted((row for row in rows if row.difference), key=lambda row: self._when(row, position))
        for row in differing:
            words = row.difference
            if row.recorded and row.replayed:
                words = difference_of(row.recorded, self._comparer.with_recorded_ids(row.recorded, row.replayed))
            if words:
                return f"{self._titles.get(row.step.step_id, 'a new step')}: {words}"
        return f"{self._titles[differing[0].step.step_id]}: {differing[0].difference}" if differing else None

    def _excuse_what_follows(self, rows: list[ReplayedStep]) -> bool:
        """Takes back the differences after a twin's last failure, where its mocks are plain. True if there were any."""
        last = max(self._failures, key=lambda step: step.ended_at or 0, default=None)
        if not self.recording.twin or self.options.change or not last or last.step_id not in self.execution.ended:
            return False
        later = [
            row
            for row in rows
            if row.difference and (row.recorded is None or (row.recorded.ended_at or 0) > (last.ended_at or 2**63))
        ]
        for row in later:
            row.difference = None
        return bool(later)

    def _new_failure(self) -> str | None:
        """A step that was executed and fails now, as it did not in the run."""
        for step_id in self.execution.ended:
            step = self.execution.steps[step_id]
            if step.error and step.error_type != self._by_id[step_id].error_type:
                mocks = " The mocks may be the cause." if self.recording.twin else ""
                return f"{self._titles[step_id]} {outcome(step)}.{mocks}"
        return None

    def _when(self, row: ReplayedStep, position: dict[str, int]) -> tuple[int, int]:
        """Orders differences by cause: what a step passes on to its parent comes after it."""
        if row.recorded is None:
            return 2**63, 0
        return row.recorded.ended_at or row.recorded.started_at, position.get(row.recorded.step_id, 0)

    def _known(self, failure: Step | None) -> bool:
        """Whether these inputs are known to take the recorded code to this failure, or through the whole run."""
        twin = self.recording.twin
        return twin is None or (failure.step_id in twin.kept if failure else twin.verdict == "reproduced")

    def _astray(self, failure: Step | None, reason: str) -> tuple[Verdict, str]:
        if self.execution.missed_step:
            return "unproven", reason
        if self._known(failure) or self.execution.stop in ("error", "timeout", "memory", "crashed"):
            return "diverged", reason
        if self.recording.twin and self.recording.twin.verdict == "diverged":
            return "diverged", f"{reason} When the twin was made, the replay of the real run diverged too."
        searched = self.recording.twin and self.recording.twin.searched
        why = "no mocks were found that keep" if searched else "these mocks are a first draw, not known to keep"
        return "lost", f"{why} the {'failure' if failure else 'steps'}: on them, {reason}"

    def _judge(self, failure: Step, after_fix: bool) -> tuple[Verdict, str] | None:
        title, execution = self._titles[failure.step_id], self.execution
        replayed = execution.steps.get(failure.step_id)
        if failure.step_id in self._cut_off and execution.stop == "done" and not self._detour(None):
            return "played", f"{title} failed after the run's end; its recorded failure is shown."
        if failure.step_id not in execution.executed and (replayed or self._is_skipped(failure)):
            advice = how_to_execute(failure, self.code.python, self.options) if replayed else ""
            if self.recording.twin and failure.step_id in self.recording.twin.scripted:
                advice = " Shell or code that a model wrote is never executed on a twin."
            if self.options.change and self.options.change.step_id == failure.step_id:
                return "diverged", f"{title} was given the result that you asked for."
            return "played", f"{title} was not executed; its recorded failure is shown.{advice}"
        detour = None if self._only_tools else self._detour(failure)
        if detour or replayed is None or failure.step_id not in execution.ended:
            if after_fix:
                return None
            if not detour and self._edited and self._known(failure) and self._went_beyond(failure):
                return "unproven", f"{title} got past the point where it failed. Then {self._stopped()}"
            reason = detour or self._stopped() or f"the code did not come to {title}."
            if not detour and replayed and execution.miss and failure.kind == "agent" and self._edited:
                reason += f" So whether {title} would pass is unknown. To prove a fix, put that code in a `rerun` tool."
            return self._astray(failure, reason)
        twin = self.recording.twin
        if twin and twin.verdict == "diverged" and not self._known(failure):
            advice = advice_for(replayed.error) if replayed.error else ""
            return self._astray(failure, f"{title} {outcome(replayed)}.{advice}")
        if same_failure(failure, replayed, self._wording, imported=self.recording.run.origin != "recorded"):
            if twin and twin.searched and twin.cause is not None and not self._known(failure):
                return self._astray(failure, f"{title} fails in the same place, but perhaps for another cause.")
            before = (step for step in self.recording.steps if step.started_at <= (failure.ended_at or 2**63))
            if stale := self._stale(before):
                return "unproven", f"{title} failed the same way, but {stale}"
            return "reproduced", f"{title} was executed and failed the same way."
        if replayed.error and used_unstored(replayed.error):
            return "unproven", f"{title} failed on a placeholder.{advice_for(replayed.error)}"
        if replayed.error:
            return self._astray(
                failure, f"{title} failed in another way, with {replayed.error.type}.{advice_for(replayed.error)}"
            )
        if self.options.change:
            return "diverged", f"with your change, {title} passed."
        if not self._known(failure):
            return self._astray(failure, f"{title} passed.")
        if not self._edited:
            return "unproven", f"{title} passed although the code is unchanged, so something else made it fail."
        if twin and twin.check and (edited := self._edited_check(failure, twin.check)):
            return "unproven", f"{title} passed, but it was edited too, in {edited}. Put the check back as it was."
        if changed := other_input(failure.input, self._comparer.with_recorded_ids(failure, replayed).input):
            return "diverged", f"{title} passed, but on other inputs than those that made it fail: {changed}."
        if doubt := self._stale(self._inside(failure)) or self._doubt_that_it_failed(failure):
            return "unproven", f"{title} passed, but {doubt}"
        if self.options.tools and self.recording.code is None and not twin:
            return "fixed", f"{title} was executed on the inputs that the trace has it fail on, and passed."
        return "fixed", f"{title} was executed on the {'mocks' if twin else 'inputs'} that made it fail, and passed."

    def _doubt_that_it_failed(self, failure: Step) -> str | None:
        """An edit is a fix only if the recorded code fails here, on these very inputs."""
        if self.options.tools:
            return None
        if self.baseline is None:
            needs_agent = self.execution.alone and failure.meta.get("fails_alone") is False
            return "without its agent the recorded code does not fail that way either." if needs_agent else None
        baseline = self.baseline()
        if baseline is None:
            return "the store lacks part of the recorded code, so it is not known to fail in a replay."
        if not baseline.executed_to_its_end(failure.step_id):
            return "the recorded code does not come that far in a replay, so it is not known to fail there."
        before = baseline.steps[failure.step_id]
        if same_failure(failure, before, self._wording):
            return None
        if before.error:
            return f"in a replay the recorded code fails in another way, with {before.error.type}."
        return "so does the recorded code. What made the run fail is not in the recording."

    def _stale(self, steps: Iterable[Step]) -> str | None:
        """Unchanged code asks what it asked in the run, whatever nonce it adds."""
        found = self._comparer.first_stale(steps) if self._edited or self.options.change else None
        return (
            found
            and f"{self._titles[found[0].step_id]} got an answer that was recorded for other arguments: {found[1]}."
        )

    def _inside(self, outer: Step) -> Iterator[Step]:
        within = {outer.step_id}
        for _, step in self.recording.tree():
            if step.parent_id in within:
                within.add(step.step_id)
                yield step

    def _edited_check(self, failure: Step, check: str) -> str | None:
        """The check's own file, if that has changed. One that the agent shares changes with any fix."""
        ending = f"/{check.partition(':')[0].replace('.', '/')}.py"
        edited = (name for name in self.code.changed if f"/{name}".endswith(ending) and name != self.code.code.file)
        return next(edited, None) if failure is self.recording.steps[-1] else None

    def _went_beyond(self, failure: Step) -> bool:
        return failure.kind == "tool" and self.execution.went_beyond(failure.step_id)

    def _judge_steps(self) -> tuple[Verdict, str]:
        """For a run with no failure."""
        detour = self._detour(None)
        if any(step.status == "unfinished" for step in self.recording.steps) and not detour:
            return "played", "the recording ends before the run did. It was replayed as far as it goes."
        if problem := detour or self._stopped():
            return self._astray(None, problem)
        if not self.execution.executed:
            return "played", "nothing was executed: the code has no function to execute for any tool of this run."
        if stale := self._stale(self.recording.steps):
            return "unproven", f"the code took the same steps, but {stale}"
        if self.execution.alone:
            return "played", "the run had no failure, and the tools that were executed passed again."
        return "reproduced", "the run had no failure, and the code took the same steps."

    def _is_skipped(self, step: Step) -> bool:
        """Whether it lies under a step that was answered from the recording."""
        for _ in self._by_id:
            if step.parent_id not in self._by_id:
                break
            if step.parent_id in self.execution.steps:
                return step.parent_id not in self.execution.executed and not self._only_tools
            step = self._by_id[step.parent_id]
        return False

    def _detour(self, failure: Step | None) -> str | None:
        """The first step before the failure that was left out, or that passed before and now fails."""
        for step in self.recording.steps:
            if step.status == "unfinished" or step is failure or step.step_id in self._cut_off:
                continue
            inside = failure is not None and step.parent_id == failure.step_id
            if failure and (inside or (step.ended_at or 0) > failure.started_at):
                continue
            replayed = self.execution.steps.get(step.step_id)
            if replayed is None and step.parent_id in self.execution.executed:
                return self._stopped() or f"the code left out {self._titles[step.step_id]}."
            if replayed and step.status == "ok" and replayed.status == "error":
                advice = advice_for(replayed.error) if replayed.error else ""
                return f"{self._titles[step.step_id]} {outcome(replayed)}, where before it passed.{advice}"
        return None

    def _stopped(self) -> str | None:
        execution, options = self.execution, self.options
        if execution.miss and (step := self._by_id.get(execution.missed_step or "")):
            how = difference(step.input, execution.miss.input, "input")
            return f"{self._titles[step.step_id]} was called with other arguments, so its answer was not used: {how}."
        if execution.miss:
            return f"the code made a call that the recording lacks ({execution.miss.kind} {execution.miss.name})."
        if execution.stop == "error" and execution.error:
            return f"the code could not be started: {_in_words(execution.error)}"
        root = next(iter(execution.steps.values()), None)
        if root and root.error and self._by_id[root.step_id].error_type != root.error_type:
            return f"the agent stopped with {_in_words(root.error)}"
        return {
            "timeout": f"the code was stopped after {options.timeout:g} seconds. Raise --timeout if it needs longer.",
            "memory": f"the code was stopped at {options.memory} MiB of memory. Raise --memory if it needs more.",
            "crashed": "the code's process ended abruptly.",
        }.get(execution.stop)

    def _rows(self, findings: dict[str, tuple[Verdict, str]]) -> Iterator[ReplayedStep]:
        execution, depths = self.execution, {}
        for depth, step in self.recording.tree():
            depths[step.step_id] = depth
            replayed = execution.steps.get(step.step_id)
            row = ReplayedStep(
                recorded=step, replayed=replayed, depth=depth, executed=step.step_id in execution.executed
            )
            row.verdict = findings[step.step_id][0] if step.step_id in findings else None
            if replayed is None and self._is_skipped(step):
                row.replayed = step
            elif execution.miss and step.step_id == execution.missed_step:
                row.difference = difference(step.input, execution.miss.input, "input")
            elif replayed is None:
                row.difference = (
                    "the code did not come to it"
                    if execution.stop == "done" and step.step_id not in self._cut_off
                    else None
                )
            elif step.step_id in execution.ended and step.status != "unfinished":
                # An imported failure is text that a framework made of the exception, so the two never look alike.
                alike = row.verdict == "reproduced" and self.recording.run.origin != "recorded"
                row.difference = None if alike else difference_of(step, replayed)
            yield row
        if (miss := execution.miss) and not execution.missed_step:
            words = f"{miss.kind} {miss.name} is not in the recording, so the replay ended"
            yield ReplayedStep(
                recorded=None, replayed=miss, depth=depths.get(miss.parent_id or "", -1) + 1, difference=words
            )
