"""Replays a run, its twin or a bundle, and makes twins."""

import dataclasses
from pathlib import Path

from ...schemas import BadInput, Code, Recording, Refused
from ..bundles import open_bundle
from ..engine import GUARDS, CodeFiles, Judge, Options, Replay, Sandbox, choose_isolation, find_code, played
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


def recording_to_replay(reader: Reader, reference: str, options: Options) -> Recording:
    """The run, or its twin. A twin is searched for and stored, unless a good one is there or the key is not."""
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
    if twin and can_make and not (twin.searched and twin.verdict != "lost" and set(options.rerun) <= set(twin.rerun)):
        return _new_twin(reader, run.run_id, options, recording)
    return recording


def make_twin(reader: Reader, reference: str, options: Options | None = None) -> Recording:
    recording = recording_to_replay(reader, reference, options or Options())
    if recording.twin is None:
        run = recording.run
        raise BadInput(
            f"Run {run.run_id[:8]} is {run.tier}, which {reader.clearance} covers. Give a lower tier with --as."
        )
    return recording


def _new_twin(reader: Reader, run_id: str, options: Options, stored: Recording | None) -> Recording:
    """A searched twin if the recorded code is at hand, and otherwise the stored one or the first draw."""
    from ..mocks import Draw
    from ..search import search

    assert reader.clearance
    options = dataclasses.replace(options, change=None, pdb=False, tools=None)
    original = reader.original(run_id)
    code, isolation = _runnable(original.recording, options)
    # With other code a reader could ask for any value by naming it.
    recorded = code.as_recorded() if isinstance(code, CodeFiles) and not code.changed else None
    if stored and recorded is None:
        return stored
    draw = Draw(original.recording, original.seed, reader.clearance, reader.store.policy)
    twin = search(original, draw, recorded, options, isolation, _secret(reader)) if recorded else draw.twin()
    if stored and stored.twin and twin.twin and len(twin.twin.kept) < len(stored.twin.kept):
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
    if isolation == GUARDS and (options.sandbox_only or options.rerun or options.tools):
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
