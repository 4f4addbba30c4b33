"""Notes what one run holds that could be wording, and which identifiers tie it to other runs."""

import collections
import contextlib
import hashlib
import json
from dataclasses import dataclass, field

from ...schemas import Recording, Step, Value, jsonable, messages_of
from ._shapes import could_be_field, identifiers_in, is_full_name, is_part_of_name, is_personal, names_someone

Place = tuple[str, ...]
"""A tool's name, `in` or `out`, and the keys that lead to a value."""
ANY_KEY = "*"
"""In a place, stands for a key that is data."""
_DEEPEST = 12
_LONGEST_VALUE = 200


@dataclass(repr=False)
class Error:
    source: tuple[str, str]
    """The step's name and the error's type. Only messages from one source are compared."""
    message: str
    arguments: set[str]
    """The values in the step's arguments that the message has."""
    data: set[str]
    """The same, from the whole run."""


@dataclass(repr=False)
class Survey:
    run_id: str
    identifiers: set[str] = field(default_factory=set)
    objects: collections.Counter[Place] = field(default_factory=collections.Counter)
    """How many objects were at each place."""
    keys: collections.Counter[tuple[Place, str]] = field(default_factory=collections.Counter)
    values: set[tuple[Place, str]] = field(default_factory=set)
    prompts: dict[str, str] = field(default_factory=dict)
    """The start of each system prompt, by its SHA-256."""
    errors: list[Error] = field(default_factory=list)


def survey(recording: Recording) -> Survey:
    found = Survey(recording.run.run_id)
    seen: set[int] = set()
    given = Survey("")
    for step in recording.steps:
        if step.kind == "tool":
            _walk(jsonable(step.input), (step.name, "in"), found)
            _walk(jsonable(step.output), (step.name, "out"), found)
        elif step.kind == "model":
            _read_messages(step, found, seen)
        else:
            _walk(jsonable(step.input), (step.name, "in"), given)
    found.identifiers |= given.identifiers
    data = {value for _, value in found.values | given.values}
    for step in recording.failures():
        if step.error and (message := step.error.message):
            arguments = Survey("")
            _walk(None if step.kind == "model" else jsonable(step.input), (step.name, "in"), arguments)
            own = _among({value for _, value in arguments.values}, message)
            found.errors.append(Error((step.name, step.error.type), message, own, _among(data, message)))
            found.identifiers |= identifiers_in(message)
    # Every run of an agent names the same mounts.
    found.identifiers -= {(mount.name or "").lower() for mount in recording.mounts}
    if recording.run.session_id:
        found.identifiers.add(f"session {recording.run.session_id}")
    return found


def _among(values: set[str], message: str) -> set[str]:
    """An error that a tool returned is itself among the run's values, and does not count."""
    lowered = message.lower()
    return {value for value in values if value.lower() in lowered and value != message}


def _read_messages(step: Step, found: Survey, seen: set[int]) -> None:
    for message in messages_of(step.input):
        # The calls of a conversation share its message objects.
        if id(message) in seen or not isinstance(message, dict):
            continue
        seen.add(id(message))
        for part in message.get("parts") or ():
            text = part.get("content") if isinstance(part, dict) and part.get("type") == "text" else None
            if isinstance(text, str) and message.get("role") == "system":
                found.prompts[hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()] = text[:200]
            elif isinstance(text, str) and message.get("role") == "user":
                found.identifiers |= identifiers_in(text)


def _walk(value: Value, place: Place, found: Survey, depth: int = 0, *, listed: bool = False) -> None:
    """`listed` is for what is inside a list in a tool's result."""
    if depth > _DEEPEST:
        return
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        found.objects[place] += bool(value)
        if name := " ".join(str(item) for key, item in value.items() if is_part_of_name(key)):
            found.identifiers.add(name.lower())
        for key, item in value.items():
            found.keys[place, key] += 1
            if not could_be_field(key):
                found.identifiers |= _identifiers(key, ANY_KEY, listed=listed)
            _walk(item, (*place, key if could_be_field(key) else ANY_KEY), found, depth + 1, listed=listed)
    elif isinstance(value, list):
        for item in value:
            _walk(item, place, found, depth + 1, listed=place[1] == "out")
    elif isinstance(value, str) and value.strip():
        found.identifiers |= _identifiers(value, place[-1], listed=listed)
        if len(value) <= _LONGEST_VALUE:
            found.values.add((place, value))
    elif type(value) is int and names_someone(place[-1]):
        found.identifiers.add(str(value))


def _identifiers(text: str, field_name: str, *, listed: bool) -> set[str]:
    if is_part_of_name(field_name):
        return set()
    if names_someone(field_name) or (is_full_name(text) and not is_personal(field_name)):
        return {text.lower(), *identifiers_in(text)}
    # A search lists the same products for everybody, so a code that a run was merely shown does not tie it to another.
    return set() if listed else identifiers_in(text)
