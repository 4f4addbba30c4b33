"""Turns a user's words for a what-if replay into a `Change`."""

import json

from ...schemas import BadInput, Recording, Step, Value, message
from ._result import Change


def find_step(recording: Recording, reference: str) -> Step:
    """By the number that `show` gives it, or by its name if only one step has that."""
    steps = [step for _, step in recording.tree()]
    if reference.isdecimal() and 0 < int(reference) <= len(steps):
        return steps[int(reference) - 1]
    named = [step for step in steps if reference in (step.name, step.step_id)]
    if len(named) != 1:
        raise BadInput(f"{reference!r} does not name one step. Give a number from 1 to {len(steps)}, as `show` prints.")
    return named[0]


def _value(text: str) -> Value:
    try:
        return json.loads(text)
    except ValueError:
        return text


def change_of(recording: Recording, reference: str, assignment: str | None, result: str | None) -> Change:
    """`assignment` is NAME=VALUE. A value is read as JSON, or else as text."""
    step = find_step(recording, reference)
    if result is not None:
        if step.kind == "agent":
            raise BadInput("An agent's result comes from its steps. Choose a tool or model step.")
        reply = {"messages": [message("assistant", result)], "finish_reason": "stop"}
        return Change(step.step_id, None, reply if step.kind == "model" else _value(result))
    name, equals, text = (assignment or "").partition("=")
    names = list(step.input) if isinstance(step.input, dict) and step.kind != "model" else []
    if not equals or name not in names:
        raise BadInput(
            f"Write --input NAME=VALUE with one of the step's arguments: {', '.join(map(str, names)) or 'it has none'}."
        )
    keeps_text = isinstance(step.input[name], str) and not text.startswith('"')
    return Change(step.step_id, name, text if keeps_text else _value(text))
