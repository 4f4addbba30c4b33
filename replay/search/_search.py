"""Draw, execute, compare the failure, and keep more only where it is needed."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...schemas import Recording
from ..engine import GUARDS, CodeFiles, Execution, Judge, Options, Sandbox
from ..mocks import Cell, Draw, stored_literals
from ..reader import Original
from ._disclosure import disclosed, shapes
from ._facts import Fact, Plans
from ._minimising import Minimiser
from ._proposals import Proposals
from ._solving import Solver
from ._trials import OutOfBudget, Trial, Trials

_REDRAWS = 24
_LARGEST_VISIBLE = 32 << 20


def search(
    original: Original, draw: Draw, code: CodeFiles, options: Options, isolation: str, secret: list[Path]
) -> Recording:
    """The twin that keeps the most of the run's failures. `code` must be the recorded code."""
    real = original.recording
    with Sandbox(code, options, isolation, secret) as stage:
        stage.start()
        if options.progress:
            options.progress("Executing the run", 0)
        started = time.monotonic()
        with Sandbox(code, options, isolation, secret) as cleared, ThreadPoolExecutor(1) as pool:
            running = pool.submit(cleared.run, real, observe="values", scripted=sorted(draw.scripted))
            draw.cells()
            reference = running.result()
        # Only the names of installed modules pass from the real execution to those on mocks.
        stage.expect(reference.libraries)
        trials = Trials(stage, draw, real, reference, time.monotonic() - started)
        cleared_replay = Judge(real, reference, code, options, isolation).replay()
        searcher = _Search(trials, draw, original)
        if cleared_replay.verdict != "diverged" or any(row.verdict == "reproduced" for row in cleared_replay.steps):
            with contextlib.suppress(OutOfBudget):
                searcher.run()
        twin = trials.twin(searcher.useful)
        execution = stage.run(twin)
    assert twin.twin
    # Judged as if every failure were known to be kept, to find out which are.
    about = dataclasses.replace(twin.twin, searched=True, rerun=list(options.rerun), verdict="reproduced")
    about.kept = [step.step_id for step in real.failures()]
    twin = dataclasses.replace(twin, twin=about)
    # The masked message need not fit the code's wording, so the reference decides what is the same failure.
    same = {step_id for step_id in reference.ended if trials.matches(execution, step_id)}
    # Where even the real data fails otherwise in a replay, the twin keeps the run's failure and not that one.
    same -= {
        row.recorded.step_id
        for row in cleared_replay.steps
        if row.recorded
        and row.replayed
        and (row.verdict == "diverged" or row.recorded.error_type != row.replayed.error_type)
    }
    judged = Judge(_as_executed(twin, execution, same), execution, code, options, isolation).replay()
    reproducible = {row.step.step_id for row in cleared_replay.steps if row.verdict == "reproduced"}
    about.kept = [
        r.step.step_id for r in judged.steps if r.verdict == "reproduced" and r.step.step_id in same & reproducible
    ]
    if cleared_replay.verdict == "diverged":
        about.verdict = "diverged"
    else:
        about.verdict = (
            "lost" if judged.verdict == "diverged" or len(about.kept) < len(reproducible) else judged.verdict
        )
    about.disclosed = disclosed(trials.plans, searcher.useful) if trials.plans else []
    about.shapes = searcher.shapes if about.verdict == "lost" else []
    # Without a sandbox, code can read what it should not, so nothing that it computed is stored.
    return twin if isolation == GUARDS else judged.recording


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


class _Search:
    """Takes the steps in order. `facts` only ever gains facts that were shown to be needed."""

    def __init__(self, trials: Trials, draw: Draw, original: Original) -> None:
        self._trials, self._draw, self._original = trials, draw, original
        self.facts: list[Fact] = []
        self.useful: list[Fact] = []
        """The facts up to the last that brought a failure back. The rest only led toward one that was lost."""
        self.shapes: list[str] = []

    def run(self) -> None:
        trials = self._trials
        trial = trials.run([], trials.course[-1] if trials.course else None, observe=True)
        if trials.first_astray(trial) is None:
            return
        self._prepare()
        while step_id := trials.first_astray(trial):
            name = trials.reference.steps[step_id].name
            near = self._near(step_id)
            known_shapes, self.shapes = self.shapes, self.shapes or shapes(near)
            trials.doing = f"Searching for mocks that keep {name}"
            found = self._find(step_id, trial, near)
            if found is None and (close := next((t for t in self._attempts if self._is_close(t, step_id)), None)):
                trials.loose.add(step_id)
                found = close
            if found is None:
                if step_id not in trial.execution.ended or trials.reference.steps[step_id].status == "ok":
                    return  # The code has taken another way, so no later failure would count.
                trials.given_up.add(step_id)
                continue
            trials.doing = f"Dropping what {name} does not need"
            self.facts += self._minimal(found, step_id)
            self.shapes = known_shapes
            if step_id == trials.course[-1] or step_id in trials.failures:
                self.useful = list(self.facts)
            if step_id == trials.course[-1]:
                return
            trial = trials.run(self.facts, trials.course[-1], observe=True)
            later = trials.course[trials.course.index(step_id) :]
            if any(trials.passes(trial, other) for other in later if other in trials.failures or other == later[-1]):
                self.useful = list(self.facts)

    def _prepare(self) -> None:
        real = self._original.recording
        self._plans = self._trials.plans = Plans(self._draw, self._draw.cells(), self._original.seed)
        # A twin has the plain hash of just those mounts that it leaves unchanged.
        shown = [file for file in self._draw.twin().mounts if file.sha256 and (file.size or 0) <= _LARGEST_VISIBLE]
        self._proposals = Proposals(self._plans, stored_literals(real), (file.read() for file in shown))

    def _is_close(self, trial: Trial, step_id: str) -> bool:
        return self._trials.reaches(trial, step_id) and self._trials.matches(trial.execution, step_id, loosely=True)

    def _near(self, step_id: str) -> list[Cell]:
        return self._proposals.read(self._trials.near(self._trials.reference, step_id), self._sources(step_id))

    def _sources(self, step_id: str) -> set[str | None]:
        """Where a step most likely got its values: the mounts, the run's input, and the steps in and just before it."""
        reference = self._trials.reference
        earlier = [s for s in reference.ended[: reference.ended.index(step_id)] if s not in reference.executed]
        inside = [s for s in earlier if reference.steps[s].parent_id == step_id]
        return {None, next(iter(reference.steps)), *earlier[-1:], *inside}

    def _find(self, step_id: str, start: Trial, near: list[Cell]) -> Trial | None:
        """Tries the cheapest and least disclosing ways first."""
        self._attempts = [start]
        return next(
            (trial for trial in self._candidates(step_id, start, near) if self._trials.passes(trial, step_id)), None
        )

    def _candidates(self, step_id: str, start: Trial, near: list[Cell]) -> Iterator[Trial]:
        trials, proposals = self._trials, self._proposals
        before = trials.before(step_id)

        def attempt(facts: list[Fact]) -> Trial:
            self._attempts.append(trials.run(self.facts + facts, step_id, observe=True) if facts else start)
            return self._attempts[-1]

        def solved(trial: Trial, cells: list[Cell]) -> Trial:
            mended = self._mended(trial, step_id)
            return (mended and Solver(trials, self._plans, step_id, cells, step_id).solve(mended)) or trial

        def everything(cells: list[Cell]) -> list[Fact]:
            return proposals.all(cells, before, [seen for trial in self._attempts for seen in trial.execution.observed])

        yield (exact := attempt(proposals.exact(near)))
        if len(joined := proposals.joined(near)) > len(exact.facts) - len(self.facts):
            yield (exact := attempt(joined))
        many = sum(len(seen.comparisons) for seen in trials.near(trials.reference, step_id)) > 20
        if not many:
            yield solved(exact, near)
        yield attempt(everything(near))
        # Having come further, the code may have shown more of its thresholds.
        yield (closer := attempt(everything(near)))
        yield solved(closer, near)
        wide = _unique(near + proposals.read(before))
        if len(wide) > len(near):
            yield (wider := attempt(proposals.joined(wide)))
            yield attempt(everything(wide))
            yield solved(wider, wide)
        # A library, such as a CSV or data frame reader, can handle values that the user's own code never sees.
        cells = _unique(wide + self._plans.cells)
        yield attempt(proposals.exact(cells))
        yield (widest := attempt(everything(cells)))
        for number in range(_REDRAWS):
            rng = self._plans.random("redraw", step_id, number)
            base = (exact, closer, widest)[number % 3].facts[len(self.facts) :]
            held = {fact.cell.id for fact in self.facts + base}
            pool = near if near and number < _REDRAWS // 2 else cells[:2000]
            free = [c for c in pool if c.id not in held and not c.is_key and c.kind not in ("empty", "text")]
            yield attempt(base + [Fact("drawn", cell, self._draw.redraw(cell, rng)) for cell in free])

    def _mended(self, trial: Trial, step_id: str) -> Trial | None:
        """A new fact can spoil an earlier step that went right by chance. This sets those steps right again."""
        trials, found = self._trials, trial
        while not trials.reaches(found, step_id) and (earlier := trials.first_astray(found)):
            near = self._near(earlier)
            joined = trials.run(found.facts + self._proposals.joined(near), step_id, observe=True)
            solver = Solver(trials, self._plans, earlier, near, step_id)
            if (solved := solver.solve(joined) if trials.reaches(joined, earlier) else None) is None:
                return None
            found = solved
        return found

    def _minimal(self, found: Trial, step_id: str) -> list[Fact]:
        def enough(facts: list[Fact]) -> bool:
            return self._trials.passes(self._trials.run(self.facts + facts, step_id), step_id)

        return Minimiser(self._plans, found.facts[len(self.facts) :], enough).minimal()


def _unique(cells: list[Cell]) -> list[Cell]:
    return list({cell.id: cell for cell in cells}.values())
