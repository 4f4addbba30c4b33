"""Helpers that the providers' modules share, for reading and writing JSON bodies."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...schemas import Part, jsonable, other_part, skeleton_count, text_part

Json = dict[str, Any]
# Frameworks make up a new cache key for each run, and it does not change the reply.
_NOT_PARAMETERS = ("model", "tools", "prompt_cache_key")


@dataclass(repr=False)
class Reply:
    output: Json | None
    skeleton: Json = field(default_factory=dict)
    """`model`, `response_id` and the token counts."""
    error: Any = None
    """An error that came inside a 200 reply."""


def items(value: Any) -> list[Json]:
    """The objects in what should be a list of objects."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def part_of(value: Any, *path: str) -> Any:
    """What is under these keys, one inside the other, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def counts(usage: Any, **paths: str) -> Json:
    """Token counts by their dotted paths in a usage object."""
    return {name: skeleton_count(part_of(usage, *path.split("."))) for name, path in paths.items()}


def content_parts(content: Any) -> list[Part]:
    """A string, or a list of typed blocks."""
    if content is None or isinstance(content, str):
        return [] if content is None else [text_part(content)]
    return [_content_part(block) for block in (content if isinstance(content, list) else [content])]


def _content_part(block: Any) -> Part:
    match block:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text_part(text)
        case {"type": "refusal", "refusal": str(text)}:
            return text_part(text, "refusal")
    return other_part(block)


def request_input(body: Json, messages: list[Json], used: Iterable[str], schema: Any) -> Json:
    """A model step's input. Fields of the body that are not `used` for the messages become its parameters."""
    found: Json = {"messages": messages}
    if tools := [_tool(tool) for tool in items(body.get("tools"))]:
        found["tools"] = tools
    if parameters := {key: value for key, value in body.items() if key not in (*_NOT_PARAMETERS, *used)}:
        found["parameters"] = parameters
    if schema is not None:
        found["output_schema"] = schema
    return found


def _tool(tool: Json) -> Json:
    spec = tool.get("function") or tool.get("custom") or tool
    spec = spec if isinstance(spec, dict) else tool
    schema = spec.get("parameters") or spec.get("input_schema")
    return {"name": spec.get("name") or tool.get("type"), "description": spec.get("description"), "parameters": schema}


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(jsonable(arguments))


def parsed(text: Any) -> Any:
    """What a text holds if it is JSON, or else the text."""
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return text
