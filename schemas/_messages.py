"""The one form of a model step's input and output, after OpenTelemetry's GenAI message schema.

input  = {"messages": [message], "tools": [{"name", "description", "parameters"}], "parameters": {...},
          "output_schema": {...}}                    (all but "messages" may be absent)
output = {"messages": [message], "finish_reason": "stop" | "tool_call" | "length" | "content_filter" | None}
message = {"role": "system" | "user" | "assistant" | "tool", "parts": [part]}
part    = {"type": "text" | "reasoning" | "refusal", "content": str}
        | {"type": "tool_call", "id", "name", "arguments"}   ("arguments" is the text that the model wrote, or
                                                              an object; "custom": True marks free-text input)
        | {"type": "tool_call_response", "id", "response"}
        | {"type": "other", "content": anything}             (images, files, and what we have no word for)
"""

import hashlib
import json
from typing import Any

from ._values import Value, jsonable

Message = dict[str, Any]
Part = dict[str, Any]


def text_part(content: str, kind: str = "text") -> Part:
    return {"type": kind, "content": content}


def other_part(content: Value) -> Part:
    return {"type": "other", "content": content}


def call_part(call_id: str | None, name: str | None, arguments: Value) -> Part:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def response_part(call_id: str | None, response: Value) -> Part:
    return {"type": "tool_call_response", "id": call_id, "response": response}


def message(role: str, *parts: Part | str) -> Message:
    return {"role": role, "parts": [text_part(part) if isinstance(part, str) else part for part in parts]}


def messages_of(value: Value) -> list[Message]:
    """The messages in a model step's input or output; none if it has another form."""
    found = value.get("messages") if isinstance(value, dict) else None
    return found if isinstance(found, list) else []


def parts_of(value: Value, kind: str) -> list[Part]:
    return [part for item in messages_of(value) for part in item["parts"] if part["type"] == kind]


def text_of(value: Value) -> str:
    return "\n".join(part["content"] for part in parts_of(value, "text"))


def prompt_bytes(messages: list[Message]) -> bytes:
    """What a prompt hash is taken over: a lone user message's text, or else the messages as compact sorted JSON."""
    match messages:
        case [{"role": "user", "parts": [{"type": "text", "content": str(text)}]}]:
            pass
        case _:
            options: dict[str, Any] = {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}
            try:
                text = json.dumps(messages, allow_nan=False, **options)
            except (TypeError, ValueError):
                text = json.dumps(jsonable(messages), **options)
    return text.encode("utf-8", "surrogatepass")


def prompt_sha256(messages: list[Message]) -> str:
    return hashlib.sha256(prompt_bytes(messages)).hexdigest()
