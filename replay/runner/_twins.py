"""Gives the recording that a reader may replay, and makes a twin where that is needed."""

import dataclasses
from pathlib import Path

from ...schemas import BadInput, Policy, Recording, Refused, Value, jsonable, recorded_sources
from ..engine import GUARDS, CodeFiles, Options, choose_isolation, stored_code, with_check
from ..reader import Reader, has_pending, release_if_allowed, stored_twin
from ._code import runnable


def recording_to_replay(
    reader: Reader, reference: str, options: Options, *, afresh: bool = False, outlines: bool = False
) -> Recording:
    """The run, or its twin. A twin is searched for and stored, unless a good one is there or the key is not.

    `afresh` is for a twin that is wanted for its own sake. One that the first release made is then not good enough, as
    it has no cause and shows more; and the search is made even if the code is only in the store. `outlines`
    keeps the outline of replies where the policy would fold them, for someone who is about to approve the twin.
    """
    skeleton = reader.skeleton(reference)
    run = skeleton.run
    check_tool_names(skeleton, options)
    store, clearance = reader.store, reader.clearance or ""
    can_make = clearance and not reader.is_cleared(run) and not reader.withheld(run) and reader.may_draw(run)
    if can_make and not (stored_twin(store, run, clearance)[1] or has_pending(store, run, clearance)):
        return _new_twin(reader, run.run_id, options, None, afresh, outlines)
    recording = reader.read(run.run_id)
    if recording.view == "skeleton":
        raise Refused(recording.notice or "Only this run's skeleton can be read.")
    twin = recording.twin
    if twin is None or not can_make:
        return recording
    is_good = twin.searched and twin.verdict != "lost" and set(options.rerun) <= set(twin.rerun)
    is_good = is_good and options.check in (None, twin.check) and not (afresh and twin.cause is None)
    if outlines and twin.folded and store.policy.rules(run.tier).reasoning != "none":
        is_good = False
    if is_good and not _names_more_fields(reader, recording, options):
        if recording.pending:
            release_if_allowed(reader, recording)
        return recording
    options = dataclasses.replace(options, check=options.check or twin.check)
    # A twin that has outlines is not replaced by one without.
    outlines = outlines or (not twin.folded and twin.real_values is not None)
    return _new_twin(reader, run.run_id, options, recording, afresh, outlines)


def make_twin(reader: Reader, reference: str, options: Options | None = None, *, outlines: bool = False) -> Recording:
    """It is stored as the policy says, and so may be `pending`."""
    recording = recording_to_replay(reader, reference, options or Options(), afresh=True, outlines=outlines)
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
    policy = reader.terms(twin.run).policy
    survey = SurveyedRun(
        original.recording, original.seed, twin.twin.clearance, policy, True, later_code=code.python
    ).survey
    return any(shown and name in new for name, shown in survey.usual_names())


def _new_twin(
    reader: Reader, run_id: str, options: Options, stored: Recording | None, afresh: bool, outlines: bool
) -> Recording:
    """A searched twin if the recorded code can be executed, and otherwise the stored one or the first draw."""
    from ..mocks import first_draw
    from ..mocks.drawing import SurveyedRun
    from ..search import search

    clearance = reader.clearance
    assert clearance
    options = dataclasses.replace(options, change=None, pdb=False, tools=None)
    original = reader.original(run_id)
    terms = reader.terms(original.recording.run)
    policy = terms.policy if outlines else terms.folding_policy
    real = with_check(original.recording, options.check, options.code[0]) if options.check else original.recording
    present, isolation = runnable(real, options)
    # Only the recorded code is executed on real values. Other code could ask for any value by naming it.
    recorded, later_code = None, []
    if isinstance(present, CodeFiles):
        recorded, later_code = present.as_recorded(recorded_sources(real)), present.python
    elif afresh and options.code and real.steps and (isolation := choose_isolation()) != GUARDS:
        recorded = stored_code(real)
    cells: dict[str, Value] = {}
    if recorded:

        def searched(policy: Policy) -> tuple[Recording, dict[str, Value]]:
            def survey(recording: Recording) -> SurveyedRun:
                return SurveyedRun(recording, original.seed, clearance, policy, True, recorded.files, later_code)

            return search(real, survey, recorded, options, isolation, secret_folders(reader))

        twin, cells = searched(policy)
        if twin.twin and twin.twin.verdict == "lost" and twin.twin.folded and policy is not terms.policy:
            # The code may read a word of a reply. Such a twin needs an approval, but is better than none.
            twin, cells = max((twin, cells), searched(terms.policy), key=lambda found: _failures_kept(found[0]))
    elif options.check:
        why = present if isinstance(present, str) else "the recorded code is gone."
        raise BadInput(f"The check cannot be executed: {why}")
    else:
        is_unfolded = outlines and stored and stored.twin and stored.twin.folded and not stored.twin.searched
        twin = stored if stored and not is_unfolded else first_draw(real, original.seed, clearance, policy)
    if stored and (twin is stored or _failures_kept(twin) < _failures_kept(stored)):
        return stored
    reader.keep_twin(twin, jsonable(cells))
    if twin.pending and not reader.may_approve(twin.run):
        if stored:
            return stored
        raise Refused(reader.why_no_twin(twin.run))
    return twin


def _failures_kept(twin: Recording) -> int:
    return len(twin.twin.kept) if twin.twin else 0
