"""Makes a twin in four passes: find the cause, build around it, check, and account.

Each pass asks one predicate, `Trials.holds`: does the recorded code go as it does on the real run? To add a way of
keeping a failure, give a pass one more thing to try: a `Rule` for a column, or a `Property` for a cell. Each has words,
and the account lists those of all that were used, so nothing can be kept in silence.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas import Culprit, RealValue, Recording, Value
from ..engine import (
    GUARDS,
    CodeFiles,
    Execution,
    Judge,
    Options,
    Replay,
    Sandbox,
    with_failures_alone,
    with_outcome_of_check,
)
from ..mocks.drawing import LARGEST_SEARCHED, Cell, Draw, Layout, SurveyedRun, size_of
from ..mocks.survey import Scalars
from ..mocks.values import as_text
from ._account import Account, Places
from .building import BackgroundFinder, Choices, Mocker, Setting, needed_units
from .cause import Cause, find_cause
from .trials import OutOfBudget, TooMany, Trials

_QUICK = 40
"""Background records in each collection, while the search is on."""
_MOST_BARRED = 3
_ASTRAY = ("diverged", "unproven")
"""On the real run, these mean that the recorded code does not go as it did."""
_LARGEST_WATCHED = 12 << 20
"""Watching slows the code several times. More data than this is shrunk first."""


@dataclass(repr=False)
class _Found:
    twin: Recording
    execution: Execution
    cause: list[Culprit]
    disclosed: list[str]
    real_values: list[RealValue] = field(default_factory=list)
    real_cells: dict[str, Value] = field(default_factory=dict)


def search(
    real: Recording,
    survey: Callable[[Recording], SurveyedRun],
    code: CodeFiles,
    options: Options,
    isolation: str,
    secret: list[Path],
) -> tuple[Recording, dict[str, Value]]:
    """The twin that keeps the most of the run's failures, and the real value behind each line of its cause.

    `code` must be the recorded code.
    """
    with Sandbox(code, options, isolation, secret) as cleared, Sandbox(code, options, isolation, secret) as clean:
        for sandbox in (cleared, clean):
            sandbox.warm_up()
        if options.progress:
            options.progress("Executing the run", 0)
        if options.check:
            real = with_outcome_of_check(real, cleared.run(real))
        run, started = survey(real), time.monotonic()
        is_small = sum(map(size_of, real.mounts)) <= _LARGEST_WATCHED
        reference = cleared.run(real, watch="values" if is_small else None, scripted=sorted(run.outline.scripted))
        replay = Judge(real, reference, code, options, isolation).replay()
        searcher = _Search(Trials(cleared, real, reference, time.monotonic() - started), run, clean)
        found = searcher.keep(replay)
        twin = _finished(found, searcher, replay, code, options, isolation)
        return with_failures_alone(clean, twin) if searcher.kept else twin, found.real_cells


class _Search:
    def __init__(self, trials: Trials, run: SurveyedRun, clean: Sandbox) -> None:
        self.trials, self.run, self._clean = trials, run, clean
        self.kept: list[str] = []
        self.shapes: list[str] = []
        """For a failure that is lost, what is known of why."""

    def keep(self, replay: Replay) -> _Found:
        """All the failures, or else as many of the first as can be kept. Or else the first draw."""
        trials, real = self.trials, self.run.recording
        reproduced = {row.step.step_id for row in replay.steps if row.verdict == "reproduced"}
        failures = {step.step_id for step in real.failures()}
        ends: list[str | None] = [step_id for step_id in reversed(trials.reference.ended) if step_id in failures]
        if replay.verdict in _ASTRAY:
            ends = [step_id for step_id in ends if step_id in reproduced]
        elif not ends:
            ends = [None]
        for last in ends[:1] + [step_id for step_id in ends[1:] if step_id in reproduced]:
            trials.follow(last, self.run.outline.scripted)
            with contextlib.suppress(OutOfBudget, TooMany):
                if found := self._passes():
                    self.kept = [step_id for step_id in trials.course if step_id in reproduced]
                    return found
        twin = Draw(self.run, Layout(failure_as_it_is=True)).twin()
        return _Found(twin, self._clean.run(twin), [], [])

    def _passes(self) -> _Found | None:
        trials = self.trials
        if not trials.failures:
            # Nothing that is executed fails, so there is no cause to find if plain mocks take the same steps.
            trials.doing = "Trying the first draw"
            twin = Draw(self.run, Layout(failure_as_it_is=True)).twin()
            if trials.first_astray(execution := self._clean.run(twin)) is None:
                return _Found(twin, execution, [], [])
        cause = find_cause(trials, self.run)
        if obstacles := self._obstacles(cause):
            self.shapes = self.shapes or obstacles
            return None
        is_large = any(len(spot.items) > 2 * _QUICK for spot in (*cause.records.kept, *cause.records.aside))
        quick = None
        for most in (_QUICK, None) if is_large and not cause.records.crowded else (None,):
            built = self._build(cause, most)
            quick = quick or built
            if built and (found := self._check(*built, most=None)):
                return found
        # Among many invented records a rare one may be unhealthy, where among a few none was.
        return self._check(*quick, most=_QUICK) if quick and quick[0].setting.draw.layout.most else None

    def _obstacles(self, cause: Cause) -> list[str]:
        """The files that the failure needs, and that a twin can only blank or cannot search."""
        run, found = self.run, []
        for file in run.files if self.trials.failures and not cause.control else ():
            document = run.of_file.get(file.file_id)
            why = run.blanked(document) if document else f"is larger than {LARGEST_SEARCHED >> 20} MiB"
            if (
                why
                and file.role == "mount"
                and file.file_id not in run.visible
                and not (document is None and cause.culprits)
            ):
                without = dataclasses.replace(run.recording, files=[f for f in run.recording.files if f is not file])
                found += [] if self.trials.holds(without) else [f"{file.name}, which {why}"]
        return found

    def _build(self, cause: Cause, most: int | None) -> tuple[Mocker, Choices] | None:
        trials = self.trials
        cells = Draw(self.run, Layout(cause.records.kept, most=0)).cells
        fed = set(cause.documents)
        given = (cell for cell in cells if cell.role == "name" or (cell.role == "value" and cell.spot.document in fed))
        data = filter(None, (as_text(cell.original) for cell in given))
        trials.expect_mocks(cause.smallest, [*data, *self.run.sampled_texts(fed)])
        for mending in (True, False):
            trials.doing = "Inventing a healthy background"
            setting = BackgroundFinder(trials, self.run, cause, most, mending).find()
            if setting is None:
                return None
            if (built := self._mocked(setting)) or not setting.mends:
                return built
        return None

    def _mocked(self, setting: Setting) -> tuple[Mocker, Choices] | None:
        """A real value may only seem needed, by leading to mocks that happen to fail. Then others will do."""
        barred: set[Cell] = set()
        for _ in range(_MOST_BARRED):
            self.trials.doing = "Finding the cells that the failure needs"
            if (units := needed_units(setting, barred)) is None:
                return None
            mocker = Mocker(setting, units)
            self.shapes = _shapes(setting, mocker)
            self.trials.doing = "Finding the properties that they need"
            if (choices := mocker.find()) is not None:
                return mocker, choices
            if mocker.stuck is None or mocker.stuck.blame:
                return None
            barred.update(mocker.stuck.cells)
        return None

    def _check(self, mocker: Mocker, choices: Choices, most: int | None) -> _Found | None:
        """At its full size, where no real value has been, the twin must fail at its culprit and pass without it."""
        trials, setting, overrides = self.trials, mocker.setting, mocker.overrides(choices)
        trials.doing = "Checking the twin"
        draw = setting.draw
        if most != draw.layout.most:
            draw = Draw(self.run, dataclasses.replace(draw.layout, most=most))
        if setting.has_control and not trials.got_past(self._clean.run(setting.without_culprit(draw, overrides))):
            return None
        twin = draw.twin(overrides)
        execution = self._clean.run(twin)
        if trials.first_astray(execution) is not None:
            return None
        is_tested = any(seen.comparisons for seen in setting.cause.smallest.observed)
        watched = None
        if is_tested:
            watched = self._clean.run(
                setting.draw.twin(overrides), watch="comparisons", until=trials.course[-1], brief=True
            )
        account = Account(draw, mocker, choices)
        cause, cells = (account.cause(), account.real_cells()) if trials.failures else ([], {})
        return _Found(twin, execution, cause, account.disclosed(watched), account.real_values(watched), cells)


def _shapes(setting: Setting, mocker: Mocker) -> list[str]:
    """The columns that the failure needs, by their commonest forms, which the first draw shows anyway."""
    places = Places(setting.draw, {})
    columns = [cell.spot.column for unit in mocker.units for cell in unit.cells if cell.role == "value"]
    lines = [f"{places.column(c)}: {c.usual.recipe.form.words}" for c in columns if isinstance(c.usual, Scalars)]
    return list(dict.fromkeys(lines))[:8]


def _finished(
    found: _Found, searcher: _Search, replay: Replay, code: CodeFiles, options: Options, isolation: str
) -> Recording:
    twin, execution, trials = found.twin, found.execution, searcher.trials
    assert twin.twin
    about = dataclasses.replace(twin.twin, searched=True, rerun=list(options.rerun), check=options.check)
    about.kept, about.cause = searcher.kept, found.cause
    about.disclosed = [*found.disclosed, *about.disclosed]
    about.real_values = [*found.real_values, *(about.real_values or ())]
    reproducible = sum(row.verdict == "reproduced" for row in replay.steps)
    went_the_way = bool(trials.course) and trials.first_astray(execution) is None
    if replay.verdict in _ASTRAY:
        about.verdict = "diverged"
    elif len(about.kept) < reproducible or (trials.course and not went_the_way):
        about.verdict = "lost"
    else:
        about.verdict = replay.verdict
    about.shapes = searcher.shapes if about.verdict == "lost" else []
    twin = dataclasses.replace(twin, twin=about)
    # Without a sandbox, code can read what it should not, so nothing that it computed is stored.
    if isolation == GUARDS:
        return twin
    about.disclosed.append("text that is written in the code appears wherever the code passes it on")
    # Where even the real data fails otherwise in a replay, the twin keeps the run's failure and not that one.
    astray = {
        row.recorded.step_id
        for row in replay.steps
        if row.recorded
        and row.replayed
        and (row.verdict in _ASTRAY or row.recorded.error_type != row.replayed.error_type)
    }
    same = {s for s in trials.reference.ended if trials.matches(execution, s) and s not in astray}
    return _as_executed(twin, execution, same)


def _as_executed(twin: Recording, execution: Execution, same: set[str]) -> Recording:
    """The twin with what the code made of its mocks, so that a later replay differs only where the code does."""
    steps = []
    for step in twin.steps:
        if now := execution.steps.get(step.step_id):
            step = dataclasses.replace(step, input=now.input)
            if step.step_id in same and step.step_id in execution.executed and now.status == step.status:
                step.output, step.error = now.output, now.error
        steps.append(step)
    return dataclasses.replace(twin, steps=steps)
