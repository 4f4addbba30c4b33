"""Why replayed code could not do what it did in the run, and what its author can do about that."""

import re

from ...schemas import Failure, Recording, Step, unstored
from ._execution import Execution
from ._result import Options
from .child import NOT_STORED


def used_unstored(error: Failure | None) -> bool:
    return error is not None and error.type == NOT_STORED


def entry_obstacle(recording: Recording, execution: Execution, way: str) -> str | None:
    """Why this way into the agent does not get to the run's failures, if it does not."""
    if execution.stop == "no entry" or (way == "main" and not execution.steps):
        name = recording.code and recording.code.function
        return f"replay cannot call {name} by itself; call it from an @agent function at the top level of a module"
    stuck = [step_id for step_id in execution.ended if used_unstored(execution.steps[step_id].error)]
    if not stuck:
        return None
    failures = {step.step_id for step in recording.failures()}
    if failures and failures <= set(execution.ended[: execution.ended.index(stuck[0])]):
        return None
    names = dict.fromkeys(part.name for step in recording.steps for part in unstored([step.input, step.output]))
    return f"it needs a value that could not be stored ({', '.join(names)}); use a dataclass, a model or plain data"


def advice_for(error: Failure) -> str:
    """For an error that the sandbox, not the code, is likely to have caused."""
    line = "".join(str(frame[3]) for frame in error.frames[-2:])
    kinds = {error.type, *error.bases}
    if used_unstored(error):
        return " The code used a value that could not be stored: mark the tool that returns it `rerun`."
    if "KeyError" in kinds and "environ" in line:
        return " Replay gives the code only the settings that the run read: give this one a default."
    if "EOFError" in kinds:
        return " Standard input is recorded only for a script under `tracemask record`: read it in a @tool."
    if "ConnectionError" in kinds or "Connect" in error.type or error.type in ("gaierror", "URLError"):
        return " Replayed code has no network: make that call in a @tool without `rerun`."
    if "ModuleNotFoundError" in kinds:
        return " Install it where tracemask is; if it is your own, record and replay from a folder that holds it."
    if "OSError" in kinds:
        return (
            " Replayed code can read only its modules, its mounts and the files that the manifest lists under `code`,"
            " and write only in workspace() and outputs()."
        )
    return ""


def how_to_execute(step: Step, sources: list[bytes], options: Options) -> str:
    """Advice for a failing step that was answered from the recording."""
    if step.kind != "tool":
        return ""
    if options.tools:
        return f" {options.tools} has no function of that name."
    if step.rerun or step.name in options.rerun:
        return ""
    if can_rerun(step, sources, options):
        return f" To execute it in the sandbox, where it reaches nothing outside, add --rerun {step.name}."
    return " It is no function of your code, so replay cannot execute it."


def can_rerun(step: Step, sources: list[bytes], options: Options) -> bool:
    """A sandbox's command, a coding CLI or a server's tool is no function here, so --rerun has nothing to execute."""
    if step.kind != "tool" or options.tools or step.rerun or step.name in options.rerun:
        return False
    name = re.escape(step.name.encode())
    defined = rb"""\bdef\s+%b\b|(?:\bname|name_override)\s*[=:][^\n]*["']%b["']|\btool\(["']%b["']""" % ((name,) * 3)
    return any(re.search(defined, source) for source in sources)
