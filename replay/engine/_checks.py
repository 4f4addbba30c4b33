"""Makes a failure of a wrong result: a check of it is added to the run as its last step."""

import dataclasses
import hashlib
import re
from pathlib import Path, PurePosixPath

from ...schemas import BadInput, Recording, Step
from ._execution import Execution

_STEP_ID = "0" * 16


def with_check(recording: Recording, check: str, folder: Path) -> Recording:
    """The run with a step for the check, and with the check's file among its code."""
    found = re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", check)
    code, root = recording.code, recording.steps[0] if recording.steps else None
    if not found:
        raise BadInput("Write --check as MODULE:FUNCTION, such as checks:total_is_right.")
    if code is None or root is None or root.status != "ok":
        raise BadInput("--check is for a recorded run that ended with a result. Make this one's twin without it.")
    paths = [str(PurePosixPath(top, found[1].replace(".", "/") + ".py")) for top in [*code.import_roots, "."]]
    path = next((path for path in paths if (folder / path).is_file()), None)
    if path is None:
        raise BadInput(f"There is no module {found[1]} in the code's folder. Put the check beside the agent's code.")
    sources = {path: hashlib.sha256((folder / path).read_bytes()).hexdigest()} | code.sources
    at = max(step.ended_at or step.started_at for step in recording.steps[1:] or [root])
    step = Step(step_id=_STEP_ID, parent_id=root.step_id, kind="tool", name=found[2], status="ok", rerun=True)
    step.started_at = step.ended_at = at
    code = dataclasses.replace(code, sources=sources, import_roots=list(dict.fromkeys([*code.import_roots, "."])))
    return dataclasses.replace(recording, steps=[*recording.steps, step], code=code)


def with_outcome_of_check(recording: Recording, execution: Execution) -> Recording:
    """The check's step, with the failure that it had on the real run."""
    step = execution.steps.get(_STEP_ID)
    if step is None or _STEP_ID not in execution.ended:
        raise BadInput(
            "The check was not executed. Name a function of your code that takes the agent's result or nothing, "
            "and calls no tool or model; and see that `tracemask replay` comes to the run's end."
        )
    if step.error is None:
        raise BadInput(
            "The check passes on the real run, so there is no failure to keep. Make it raise or return False."
        )
    failed = dataclasses.replace(recording.steps[-1], status="error", error=step.error, error_type=step.error.type)
    return dataclasses.replace(recording, steps=[*recording.steps[:-1], failed])
