"""The one form of a model step's input and output, after OpenTelemetry's GenAI message schema."""

import functools
import hashlib
import json
from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict, overload

from ._instances import Value
from ._values import jsonable

Role = Literal["system", "user", "assistant", "tool"]
TextKind = Literal["text", "reasoning", "refusal"]


class TextPart(TypedDict):
    type: TextKind
    content: str


class CallPart(TypedDict):
    type: Literal["tool_call"]
    id: str | None
    name: str | None
    arguments: Value
    """The text that the model wrote, or an object."""
    custom: NotRequired[bool]
    """The tool takes free text."""


class ResponsePart(TypedDict):
    type: Literal["tool_call_response"]
    id: str | None
    response: Value
    is_error: NotRequired[bool]


class OtherPart(TypedDict):
    """An image, a file, or something that we have no word for."""

    type: Literal["other"]
    content: Value


Part = TextPart | CallPart | ResponsePart | OtherPart


class Message(TypedDict):
    role: Role
    parts: list[Part]


class ToolDefinition(TypedDict):
    name: str | None
    description: str | None
    parameters: Value
    """A JSON Schema."""


class ModelInput(TypedDict):
    messages: list[Message]
    tools: NotRequired[list[ToolDefinition]]
    parameters: NotRequired[dict[str, Value]]
    output_schema: NotRequired[Value]


class ModelOutput(TypedDict):
    messages: list[Message]
    finish_reason: str | None
    """stop, tool_call, length or content_filter; or the provider's own word, if it is none of those."""


def text_part(content: str, kind: TextKind = "text") -> TextPart:
    return {"type": kind, "content": content}


def other_part(content: Value) -> OtherPart:
    return {"type": "other", "content": content}


def call_part(call_id: str | None, name: str | None, arguments: Value) -> CallPart:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def response_part(call_id: str | None, response: Value) -> ResponsePart:
    return {"type": "tool_call_response", "id": call_id, "response": response}


def message(role: Role, *parts: Part | str) -> Message:
    return {"role": role, "parts": [text_part(part) if isinstance(part, str) else part for part in parts]}


def messages_of(value: Value) -> list[Message]:
    """The messages in a model step's input or output; none if it has another form."""
    found = value.get("messages") if isinstance(value, dict) else None
    return found if isinstance(found, list) else []


@overload
def parts_of(value: Value, kind: TextKind) -> list[TextPart]: ...
@overload
def parts_of(value: Value, kind: Literal["tool_call"]) -> list[CallPart]: ...
@overload
def parts_of(value: Value, kind: Literal["tool_call_response"]) -> list[ResponsePart]: ...
def parts_of(value: Value, kind: str) -> Sequence[Part]:
    return [part for item in messages_of(value) for part in item["parts"] if part["type"] == kind]


def text_of(value: Value) -> str:
    return "\n".join(part["content"] for part in parts_of(value, "text"))


_compact_json = functools.partial(json.dumps, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def prompt_bytes(messages: list[Message]) -> bytes:
    """What a prompt hash is taken over: a lone user message's text, or else the messages as compact sorted JSON."""
    match messages:
        case [{"role": "user", "parts": [{"type": "text", "content": str(text)}]}]:
            pass
        case _:
            try:
                text = _compact_json(messages, allow_nan=False)
            except (TypeError, ValueError):
                text = _compact_json(jsonable(messages))
    return text.encode("utf-8", "surrogatepass")


def prompt_sha256(messages: list[Message]) -> str:
    return hashlib.sha256(prompt_bytes(messages)).hexdigest()
