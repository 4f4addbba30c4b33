"""The one predicate of the search: does the recorded code, on these values, go as it does on the real run?"""

import re
from collections.abc import Iterable

from ....schemas import Failure, Recording
from ...engine import Execution, Observed, Sandbox, Watch, same_failure
from ...wording import Wording

_POSITIONS = re.compile(r"(?<![\w'\"-])\d+(?![\w'\"])")
_NOT_WORDING = re.compile(r"\\[xuU][0-9a-f]+|\S*\d\S*")
_WORD = re.compile(r"[^\W\d_]+")


class OutOfBudget(Exception):
    pass


class Trials:
    """Executes variants of a run, and compares each with the `reference`: the recorded code on the real run.

    Variants may hold real values, so nothing that they compute goes into a twin.
    """

    def __init__(self, sandbox: Sandbox, recording: Recording, reference: Execution, seconds: float) -> None:
        self.reference = reference
        self.used = 0
        self.doing = ""
        self.course: list[str] = []
        """The steps that must end as they do in the reference, in order."""
        self.failures: list[str] = []
        """The executed steps among them that fail."""
        self._sandbox, self._wording = sandbox, Wording(sandbox.code.python)
        self._scripted: list[str] = []
        self._timeout = 15 + 10 * seconds
        self._in_order = not any("lane" in step.meta for step in recording.steps)
        self._data: str | None = None
        self._expected = reference

    def follow(self, last: str | None, scripted: Iterable[str]) -> None:
        """Up to this step, or else to the end. Keeping what comes after a failure would only disclose more."""
        ended = self.reference.ended
        self.course, self._scripted = ended[: ended.index(last) + 1] if last else ended, sorted(scripted)
        self.failures = [s for s in self.course if s in self.reference.executed and self.reference.steps[s].error]
        self._data, self._expected = None, self.reference

    def expect_mocks(self, smallest: Execution | None, data: Iterable[str]) -> None:
        """From now on, an error may have other words where it had words of this `data`."""
        self._data, self._expected = "\n".join(data).lower(), smallest or self._expected

    def run(self, recording: Recording, watch: Watch | None = None) -> Execution:
        options = self._sandbox.options
        if self.used >= options.budget:
            raise OutOfBudget
        if options.progress:
            options.progress(self.doing, self.used)
        self.used += 1
        statuses = {step_id: self.reference.steps[step_id].status for step_id in self.course}
        return self._sandbox.run(
            recording,
            timeout=self._timeout,
            until=self.course[-1] if self._in_order and self.course else None,
            expected=statuses if self._in_order else {},
            brief=self._in_order,
            scripted=self._scripted,
            watch=watch,
        )

    def holds(self, recording: Recording) -> bool:
        return self.first_astray(self.run(recording)) is None

    def first_astray(self, execution: Execution) -> str | None:
        return next((step_id for step_id in self.course if not self.matches(execution, step_id)), None)

    def got_past(self, execution: Execution) -> str | None:
        """The failure that did not happen, if the code came to that step and went on without one."""
        step_id = self.first_astray(execution)
        if step_id not in self.failures or step_id not in execution.steps:
            return None
        passed = (
            execution.steps[step_id].status == "ok" if step_id in execution.ended else execution.went_beyond(step_id)
        )
        return step_id if passed else None

    def matches(self, execution: Execution, step_id: str) -> bool:
        """The same class, the same frames down into libraries, and the same fixed wording."""
        if step_id not in execution.ended:
            return False
        expected = self._expected if step_id in self._expected.ended else self.reference
        before, now = expected.steps[step_id], execution.steps[step_id]
        if step_id not in self.reference.executed or before.error is None or now.error is None:
            return before.status == now.status
        if not same_failure(before, now, self._wording) or _places(before.error) != _places(now.error):
            return False
        return self._is_worded_alike(before.error.message, now.error.message)

    def _is_worded_alike(self, before: str, now: str) -> bool:
        if self._data is None:
            # On real values the message names the same culprit. Only its position can change.
            return _POSITIONS.sub("", before) == _POSITIONS.sub("", now)
        if self._wording.is_the_codes(before):
            return self._wording.same(before, now)
        missing = _words(before) - _words(now)
        return before.count("\n") >= now.count("\n") and all(word in self._data for word in missing)

    def seen_in(self, execution: Execution, step_id: str) -> list[Observed]:
        """What the code handled in this step, and on its way there from the step before."""
        position = self.reference.ended.index(step_id)
        return [seen for seen in execution.observed if seen.within == step_id or seen.position == position]


def _words(message: str) -> set[str]:
    return set(_WORD.findall(_NOT_WORDING.sub(" ", message).lower()))


def _places(failure: Failure) -> list[object]:
    """The same line can fail for other reasons, which the frames below it tell apart."""
    # A template, or other text that was compiled, can be named after the data.
    frames = [frame[:3] if str(frame[0]).endswith((".py", ".pyx", ".pxi")) else frame[1:3] for frame in failure.frames]
    return [failure.type, *frames, *(_places(failure.cause) if failure.cause else ())]
