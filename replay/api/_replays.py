"""The `replay` and `twin` commands as functions. Imports are deferred, since replay's child loads this too."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ._tables import Location

if TYPE_CHECKING:
    from ...schemas import Recording


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `replay` or `twin` found. The fields are keys of `tracemask replay --json`.

    Args:
        run_id: The run's whole id.
        verdict: reproduced, fixed, played, unproven, diverged or lost.
        reason: One or two sentences on the verdict.
        checked_on: `mocks` or `real`.
        cause: The culprits, each with `where` and `what`.
        disclosed: What a twin keeps of the run.
        commit: The one that was checked out when the run was recorded, if known.
        changed_files: The recorded files that differ in the code's folder.
        first_difference: Where a replay first went otherwise than the run.
    """

    run_id: str
    verdict: str
    reason: str = field(repr=False)
    checked_on: Literal["mocks", "real"]
    cause: list[dict[str, str]] = field(repr=False)
    disclosed: list[str] = field(repr=False)
    commit: str | None
    changed_files: list[str] = field(repr=False)
    first_difference: str | None = field(repr=False)


def replay(
    run: str | os.PathLike[str],
    *,
    clearance: str | None = None,
    code: str | os.PathLike[str] = ".",
    rerun: Sequence[str] = (),
    store: Location = None,
    keys: Location = None,
) -> Result:
    """Execute a run's code again, as `tracemask replay` does. A verdict such as `diverged` is returned, not raised.

    Args:
        run: A run's id, a unique prefix of it, `last`, or a bundle's file.
        clearance: Lowers the keyring's. Below the run's tier, the values are mocks.
        code: The folder with the agent's code.
        rerun: Tools to execute although they are not marked `rerun`.
    """
    from ..engine import Options
    from ..reader import Reader
    from ..runner import names_a_bundle, replay_bundle, replay_run

    options = Options(code=(Path(code),), rerun=_names(rerun))
    if not isinstance(run, str) or names_a_bundle(run):
        done = replay_bundle(Path(run), options)
    else:
        done = replay_run(Reader.open(store, keys, clearance), run, options)
    return _result(done.recording, done.verdict, done.reason, done.changed_files, done.first_difference)


def twin(
    run: str,
    *,
    clearance: str | None = None,
    output: Location = None,
    code: str | os.PathLike[str] = ".",
    rerun: Sequence[str] = (),
    check: str | None = None,
    store: Location = None,
    keys: Location = None,
) -> Result:
    """Find mocks that keep a run's failure and store its twin, as `tracemask twin` does.

    Calling it with the run's key approves the twin, and releases it to its readers.

    Args:
        clearance: That of the twin's readers.
        output: A file to write the bundle to. What it had to leave out is given as a warning.
        check: For a wrong result with no error: MODULE:FUNCTION, which takes the result, and raises or returns False.
    """
    import warnings

    from ..engine import Options
    from ..export import save_bundle
    from ..reader import Reader, approve_twin
    from ..runner import changed_files, make_twin, twin_verdict

    reader, options = Reader.open(store, keys, clearance), Options(code=(Path(code),), rerun=_names(rerun), check=check)
    made = make_twin(reader, run, options, outlines=True)
    approve_twin(reader, made)
    for notice in save_bundle(reader, made, Path(output), options.code) if output else ():
        warnings.warn(notice, stacklevel=2)
    return _result(made, *twin_verdict(made), changed_files(made, options), None)


def _names(tools: Sequence[str]) -> tuple[str, ...]:
    return (tools,) if isinstance(tools, str) else tuple(tools)


def _result(recording: "Recording", verdict: str, reason: str, changed: list[str], difference: str | None) -> Result:
    about = recording.twin
    return Result(
        run_id=recording.run.run_id,
        verdict=verdict,
        reason=reason,
        checked_on="mocks" if recording.masked else "real",
        cause=[{"where": culprit.where, "what": culprit.what} for culprit in (about and about.cause) or ()],
        disclosed=about.disclosed if about else [],
        commit=recording.code.commit if recording.code else None,
        changed_files=changed,
        first_difference=difference,
    )
