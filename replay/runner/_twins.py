"""Gives the recording that a reader may replay, and makes a twin where that is needed."""

import dataclasses
from pathlib import Path

from ...schemas import BadInput, Recording, Refused, recorded_sources
from ..engine import GUARDS, CodeFiles, Options, choose_isolation, stored_code, with_check
from ..reader import Reader, stored_twin
from ._code import runnable


def recording_to_replay(reader: Reader, reference: str, options: Options, *, afresh: bool = False) -> Recording:
    """The run, or its twin. A twin is searched for and stored, unless a good one is there or the key is not.

    `afresh` is for a twin that is wanted for its own sake. One that the first release made is then not good enough, as
    it has no cause and shows more; and the search is made even if the code is only in the store.
    """
    skeleton = reader.skeleton(reference)
    run = skeleton.run
    check_tool_names(skeleton, options)
    can_make = reader.clearance and not reader.is_cleared(run) and reader.holds_key(run) and not reader.withheld(run)
    if can_make and not stored_twin(reader.store, run, reader.clearance or "")[1]:
        return _new_twin(reader, run.run_id, options, None, afresh)
    recording = reader.read(run.run_id)
    if recording.view == "skeleton":
        raise Refused(recording.notice or "Only this run's skeleton can be read.")
    twin = recording.twin
    if twin is None or not can_make:
        return recording
    is_good = twin.searched and twin.verdict != "lost" and set(options.rerun) <= set(twin.rerun)
    is_good = is_good and options.check in (None, twin.check) and not (afresh and twin.cause is None)
    if is_good and not _names_more_fields(reader, recording, options):
        return recording
    options = dataclasses.replace(options, check=options.check or twin.check)
    return _new_twin(reader, run.run_id, options, recording, afresh)


def make_twin(reader: Reader, reference: str, options: Options | None = None) -> Recording:
    recording = recording_to_replay(reader, reference, options or Options(), afresh=True)
    if recording.twin is None:
        run = recording.run
        raise BadInput(
            f"Run {run.run_id[:8]} is {run.tier}, which {reader.clearance} covers. Give a lower tier with --as."
        )
    return recording


def twin_verdict(twin: Recording) -> tuple[str, str]:
    """How far a twin is known to keep its run's failure, and that in words."""
    about, failures = twin.twin, twin.failures()
    assert about
    if not about.searched and twin.code and any(step.rerun or step.kind == "agent" for step in failures):
        return "lost", "The recorded code could not be executed here, so these mocks are not known to keep the failure."
    verdict = about.verdict or "played"
    return verdict, {
        "reproduced": "The failing step was executed on it, and failed the same way."
        if failures
        else "The code was executed on it, and took the same steps.",
        "lost": "No mocks were found that keep the failure. If the search used up its --budget, raise that.",
        "played": "The failing step was not executed on it. That takes the recorded code, and a `rerun` tool.",
    }.get(verdict, "The code does not go as recorded even on the real data. `tracemask replay` shows where.")


def check_tool_names(recording: Recording, options: Options) -> None:
    tools = {step.name for step in recording.steps if step.kind == "tool"}
    if unknown := [name for name in options.rerun if name not in tools]:
        raise BadInput(
            f"This run called no tool named {unknown[0]!r}. Its tools are: {', '.join(sorted(tools)) or 'none'}."
        )


def secret_folders(reader: Reader) -> list[Path]:
    """What executed code must not see."""
    return [reader.store.folder.root, reader.store.keyring.folder]


def _names_more_fields(reader: Reader, twin: Recording, options: Options) -> bool:
    """Whether the key holder's code has been edited to name a column that the twin has under a mock."""
    from ..mocks.drawing import SurveyedRun
    from ..mocks.names import names_in

    code, _ = runnable(twin, dataclasses.replace(options, tools=None))
    if isinstance(code, str) or not code.changed or not twin.twin or twin.twin.cause is None:
        return False
    original = reader.original(twin.run.run_id)
    recorded = recorded_sources(original.recording).values()
    said = "\n".join(twin.twin.disclosed)
    new = {name for name in names_in(code.python) - names_in(recorded) if f"`{name}`" not in said}
    if not new:
        return False
    survey = SurveyedRun(
        original.recording, original.seed, twin.twin.clearance, reader.store.policy, True, later_code=code.python
    ).survey
    return any(shown and name in new for name, shown in survey.usual_names())


def _new_twin(reader: Reader, run_id: str, options: Options, stored: Recording | None, afresh: bool) -> Recording:
    """A searched twin if the recorded code can be executed, and otherwise the stored one or the first draw."""
    from ..mocks import first_draw
    from ..mocks.drawing import SurveyedRun
    from ..search import search

    clearance, policy = reader.clearance, reader.store.policy
    assert clearance
    options = dataclasses.replace(options, change=None, pdb=False, tools=None)
    original = reader.original(run_id)
    real = with_check(original.recording, options.check, options.code[0]) if options.check else original.recording
    present, isolation = runnable(real, options)
    # Only the recorded code is executed on real values. Other code could ask for any value by naming it.
    recorded, later_code = None, []
    if isinstance(present, CodeFiles):
        recorded, later_code = present.as_recorded(recorded_sources(real)), present.python
    elif afresh and options.code and real.steps and (isolation := choose_isolation()) != GUARDS:
        recorded = stored_code(real)
    if recorded:

        def survey(recording: Recording) -> SurveyedRun:
            return SurveyedRun(recording, original.seed, clearance, policy, True, recorded.files, later_code)

        twin = search(real, survey, recorded, options, isolation, secret_folders(reader))
    elif options.check:
        why = present if isinstance(present, str) else "the recorded code is gone."
        raise BadInput(f"The check cannot be executed: {why}")
    else:
        twin = stored or first_draw(real, original.seed, clearance, policy)
    if stored and stored.twin and twin.twin and (twin is stored or len(twin.twin.kept) < len(stored.twin.kept)):
        return stored
    reader.keep_twin(twin)
    return twin
