"""Reads sbx-agents' `RunResult`, saved as JSON."""

import io

from ....schemas import BadInput, Foreign
from ...providers import Json, parsed
from ..common import name_agent, text
from . import _codex, _opencode
from ._cli_steps import Steps, end_command, objects
from ._imported_run import ImportedRun

ORIGIN = "sbx-agents"
_FIELDS = {"returncode", "agent_backend", "sandbox_backend"}
_INPUT = ("command", "agent_name", "agent_backend", "sandbox_backend", "sandbox_name")


def matches(values: list[Foreign]) -> bool:
    return any(item.keys() >= _FIELDS for item in objects(values))


def read(values: list[Foreign]) -> list[ImportedRun]:
    """One run for each result."""
    results = objects(values)
    if not results or not all(item.keys() >= _FIELDS for item in results):
        raise BadInput("Not all of it is sbx-agents results. Save each one with `result.model_dump_json()`.")
    return [_run(result) for result in results]


def events_in(stdout: Foreign) -> list[Json]:
    # Not `splitlines`, which also splits at characters that JSON leaves unescaped inside a string.
    return objects([parsed(line) for line in io.StringIO(stdout)]) if isinstance(stdout, str) else []


def run_from_events(events: list[Json]) -> ImportedRun:
    """What one command's events say, as one run. Events of a kind that we do not know are kept as they are."""
    if _codex.matches(events):
        first, *others = _codex.read(events)
    elif _opencode.matches(events):
        first, *others = _opencode.read(events)
    else:
        steps = Steps("agent")
        for event in events:
            steps.keep(event)
        return steps.run(ORIGIN, None)
    for other in others:
        other.steps[0].parent_id = first.steps[0].step_id
        first.steps += other.steps
    return first


def _run(result: Json) -> ImportedRun:
    listed = result.get("events")
    events = objects([listed]) or events_in(result.get("stdout"))
    run = run_from_events(events)
    root = run.steps[0]
    name_agent(root, text(result.get("agent_name")))
    run.name = root.name
    root.input = {key: result.get(key) for key in _INPUT} | {"command": _without_environment(result.get("command"))}
    rest = {key: value for key, value in result.items() if key not in (*_INPUT, "events")}
    root.output = rest | {"output": root.output or result.get("output")}
    failure = root.error
    end_command(root, result.get("returncode"), failure and failure.message)
    if failure:
        root.error, root.error_type = failure, failure.type
    elif root.exit_code is None:
        root.status = "unfinished"
    run.origin, run.status = ORIGIN, root.status
    return run


def _without_environment(command: Foreign) -> Foreign:
    """`DockerSandbox` puts its variables, which are mostly API keys, on its command line."""
    if not isinstance(command, list) or command[:1] != ["docker"]:
        return command
    return [
        part.partition("=")[0] if before in ("-e", "--env") and isinstance(part, str) else part
        for before, part in zip([None, *command], command, strict=False)
    ]
