"""Replays a run, its twin or a bundle."""

from pathlib import Path

from ...schemas import BadInput, Recording, recorded_sources
from ..bundles import open_bundle
from ..engine import (
    Options,
    Replay,
    Sandbox,
    execute_and_judge,
    played,
    with_check,
    with_failures_alone,
    with_outcome_of_check,
)
from ..reader import Reader
from ._code import runnable
from ._twins import check_tool_names, recording_to_replay, secret_folders


def replay_run(reader: Reader, reference: str, options: Options | None = None) -> Replay:
    """Replay the run if the reader is cleared for it, and otherwise its twin."""
    options = options or Options()
    return audited_replay(reader, recording_to_replay(reader, reference, options), options)


def audited_replay(reader: Reader, recording: Recording, options: Options) -> Replay:
    result = replay(recording, options, secret_folders(reader))
    reader.audit("replay", recording.run, subject=f"{recording.view}: {result.verdict}")
    return result


def names_a_bundle(reference: str) -> bool:
    return "." in reference or "/" in reference or Path(reference).is_file()


def replay_bundle(path: Path, options: Options | None = None) -> Replay:
    options = options or Options()
    return replay(open_bundle(path, str(path), options.code), options, [])


def replay(recording: Recording, options: Options, secret: list[Path]) -> Replay:
    check_tool_names(recording, options)
    code, isolation = runnable(recording, options)
    if isinstance(code, str):
        return played(recording, code)
    with Sandbox(code, options, isolation, secret) as sandbox:
        sandbox.start()
        return execute_and_judge(sandbox, recording)


def replay_real(reader: Reader, real: Recording, options: Options) -> Replay:
    """With a check among the options, the failure is the one that it has on the recorded code's result."""
    secret = secret_folders(reader)
    if options.check:
        real = with_check(real, options.check, options.code[0])
        with _recorded_code(real, options, secret) as sandbox:
            real = with_outcome_of_check(real, sandbox.run(real))
    return replay(real, options, secret)


def _recorded_code(real: Recording, options: Options, secret: list[Path]) -> Sandbox:
    code, isolation = runnable(real, options)
    recorded = None if isinstance(code, str) else code.as_recorded(recorded_sources(real))
    if recorded is None:
        raise BadInput(f"The recorded code cannot be executed: {code if isinstance(code, str) else 'it is gone.'}")
    return Sandbox(recorded, options, isolation, secret)


def seen_to_fail(reader: Reader, real: Recording, options: Options) -> Recording:
    """For a bundle of real values. It will have no code to try, so the recorded code must fail on it now."""
    with _recorded_code(real, options, secret_folders(reader)) as sandbox:
        result = execute_and_judge(sandbox, real)
        if result.verdict != "reproduced":
            raise BadInput(
                f"This run's replay is `{result.verdict}`, so a test of it would prove nothing. {result.reason}"
            )
        return with_failures_alone(sandbox, real)
