"""Replays a run, its twin or a bundle, and makes twins."""

import dataclasses
from pathlib import Path

from ...schemas import BadInput, Code, Recording, Refused, recorded_sources
from ..bundles import open_bundle
from ..engine import GUARDS, CodeFiles, Judge, Options, Replay, Sandbox, choose_isolation, find_code, played, with_check
from ..reader import Reader, stored_twin


def replay_run(reader: Reader, reference: str, options: Options | None = None) -> Replay:
    """Replay the run if the reader is cleared for it, and otherwise its twin."""
    options = options or Options()
    return audited_replay(reader, recording_to_replay(reader, reference, options), options)


def audited_replay(reader: Reader, recording: Recording, options: Options) -> Replay:
    result = replay(recording, options, _secret(reader))
    reader.audit("replay", recording.run, subject=f"{recording.view}: {result.verdict}")
    return result


def replay_bundle(path: Path, options: Options | None = None) -> Replay:
    options = options or Options()
    return replay(open_bundle(path, str(path), options.code), options, [])


def recording_to_replay(reader: Reader, reference: str, options: Options, *, afresh: bool = False) -> Recording:
    """The run, or its twin. A twin is searched for and stored, unless a good one is there or the key is not.

    With `afresh`, one that the first release made is not good enough, as it has no cause and shows more.
    """
    skeleton = reader.skeleton(reference)
    run = skeleton.run
    _check(skeleton, options)
    can_make = reader.clearance and not reader.is_cleared(run) and reader.holds_key(run) and not reader.withheld(run)
    if can_make and not stored_twin(reader.store, run, reader.clearance or "")[1]:
        return _new_twin(reader, run.run_id, options, None)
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
    return _new_twin(reader, run.run_id, dataclasses.replace(options, check=options.check or twin.check), recording)


def make_twin(reader: Reader, reference: str, options: Options | None = None) -> Recording:
    recording = recording_to_replay(reader, reference, options or Options(), afresh=True)
    if recording.twin is None:
        run = recording.run
        raise BadInput(
            f"Run {run.run_id[:8]} is {run.tier}, which {reader.clearance} covers. Give a lower tier with --as."
        )
    return recording


def _names_more_fields(reader: Reader, twin: Recording, options: Options) -> bool:
    """Whether the key holder's code has been edited to name a column that the twin has under a mock."""
    from ..mocks.drawing import SurveyedRun
    from ..mocks.names import names_in

    code, _ = _runnable(twin, dataclasses.replace(options, tools=None))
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


def _new_twin(reader: Reader, run_id: str, options: Options, stored: Recording | None) -> Recording:
    """A searched twin if the code is at hand, and otherwise the stored one or the first draw."""
    from ..mocks import first_draw
    from ..mocks.drawing import SurveyedRun
    from ..search import search

    clearance, policy = reader.clearance, reader.store.policy
    assert clearance
    options = dataclasses.replace(options, change=None, pdb=False, tools=None)
    original = reader.original(run_id)
    real = with_check(original.recording, options.check, options.code[0]) if options.check else original.recording
    code, isolation = _runnable(real, options)
    # Only the recorded code is executed on real values. Other code could ask for any value by naming it.
    recorded = None if isinstance(code, str) else code.as_recorded(recorded_sources(real))
    if recorded and not isinstance(code, str):

        def survey(recording: Recording) -> SurveyedRun:
            return SurveyedRun(recording, original.seed, clearance, policy, True, recorded.files, code.python)

        twin = search(real, survey, recorded, options, isolation, _secret(reader))
    elif options.check:
        raise BadInput(
            f"The check cannot be executed: {code if isinstance(code, str) else 'the recorded code is gone.'}"
        )
    else:
        twin = stored or first_draw(real, original.seed, clearance, policy)
    if stored and stored.twin and twin.twin and (twin is stored or len(twin.twin.kept) < len(stored.twin.kept)):
        return stored
    reader.keep_twin(twin)
    return twin


def _secret(reader: Reader) -> list[Path]:
    return [reader.store.folder.root, reader.store.keyring.folder]


def replay(recording: Recording, options: Options, secret: list[Path]) -> Replay:
    _check(recording, options)
    code, isolation = _runnable(recording, options)
    if isinstance(code, str):
        return played(recording, code)
    with Sandbox(code, options, isolation, secret) as stage:
        stage.start()
        execution = stage.run(recording)
    return Judge(recording, execution, code, options, isolation).replay()


def _check(recording: Recording, options: Options) -> None:
    tools = {step.name for step in recording.steps if step.kind == "tool"}
    if unknown := [name for name in options.rerun if name not in tools]:
        raise BadInput(
            f"This run called no tool named {unknown[0]!r}. Its tools are: {', '.join(sorted(tools)) or 'none'}."
        )


def _runnable(recording: Recording, options: Options) -> tuple[CodeFiles | str, str]:
    """The code and its isolation, or why nothing can be executed."""
    for folder in options.code:
        if not folder.is_dir():
            raise BadInput(f"There is no folder {folder} to take the code from. Correct its path.")
    code = _tools_module(options.tools, options.code) if options.tools else recording.code
    if code is None or not recording.steps:
        return "this run has no entry point. Use --tools MODULE to execute its tool calls.", "none"
    staged = next(filter(None, (find_code(code, folder.resolve()) for folder in options.code)), None)
    if staged is None:
        return f"{code.file} is not here. Replay from the code's folder, or give --code DIR.", "none"
    isolation = choose_isolation()
    if isolation == GUARDS and (
        options.sandbox_only or options.rerun or options.tools or _has_check(recording, options)
    ):
        return "this needs a sandbox, and none works here. Install bubblewrap, or use Linux 6.12 or later.", "none"
    return staged, isolation


def _tools_module(name: str, folders: tuple[Path, ...]) -> Code:
    path = name.removesuffix(".py") if name.endswith(".py") else name.replace(".", "/")
    for folder in folders:
        for file in (folder / f"{path}.py", folder / path / "__init__.py"):
            if file.is_file() and file.resolve().is_relative_to(folder.resolve()):
                relative = file.resolve().relative_to(folder.resolve())
                module = None if name.endswith(".py") else name
                return Code(
                    file=str(relative), module=module, import_roots=list(dict.fromkeys([".", str(relative.parent)]))
                )
    raise BadInput(f"There is no module {name} in the code's folder. Give its name or path, or --code DIR.")


def _has_check(recording: Recording, options: Options) -> bool:
    return bool(options.check or (recording.twin and recording.twin.check))
