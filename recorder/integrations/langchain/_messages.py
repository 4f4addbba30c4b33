"""LangChain's messages in the step model's form, and back."""

from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, SystemMessage, ToolCallChunk, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.utils.function_calling import convert_to_openai_tool

from ....schemas import (
    Foreign,
    Message,
    ModelInput,
    ModelOutput,
    Part,
    Step,
    StepFields,
    ToolDefinition,
    call_part,
    jsonable,
    known_fields,
    message,
    messages_of,
    other_part,
    response_part,
    skeleton_token,
    snapshot,
    text_part,
)
from ...providers import arguments_text, counts, part_of


def _part(block: Foreign) -> Part:
    match block:
        case {"type": "text", "text": str(text)}:
            return text_part(text)
        case {"type": "reasoning", "reasoning": str(text)}:
            return text_part(text, "reasoning")
        case {"type": "tool_call"}:
            return call_part(block.get("id"), block.get("name"), arguments_text(snapshot(block.get("args"))))
    return other_part(block)


def read_message(found: BaseMessage) -> Message:
    if isinstance(found, ToolMessage):
        return message("tool", response_part(found.tool_call_id, found.content))
    parts = [_part(block) for block in found.content_blocks if "tool_call" not in block["type"]]
    if not isinstance(found, AIMessage):
        return message("system" if isinstance(found, SystemMessage) else "user", *parts)
    parts += [_part({**call, "type": "tool_call"}) for call in found.tool_calls]
    parts += [call_part(call.get("id"), call.get("name"), call.get("args") or "") for call in found.invalid_tool_calls]
    return message("assistant", *parts)


def _tool(tool: Any) -> ToolDefinition:
    try:
        spec = convert_to_openai_tool(tool)["function"]
    except (KeyError, TypeError, ValueError):
        return {"name": None, "description": None, "parameters": jsonable(snapshot(tool))}
    return {"name": spec.get("name"), "description": spec.get("description"), "parameters": spec.get("parameters")}


def read_request(messages: list[BaseMessage], options: dict[str, object]) -> ModelInput:
    """Only plain settings are kept as parameters, as others can hold headers or credentials."""
    found: ModelInput = {"messages": [read_message(item) for item in messages]}
    if isinstance(tools := options.get("tools"), list | tuple):
        found["tools"] = [_tool(tool) for tool in tools]
    settings = ("stop", "temperature", "top_p", "max_tokens", "tool_choice")
    if parameters := {name: options[name] for name in settings if options.get(name) is not None}:
        found["parameters"] = parameters
    for name in ("response_format", "response_json_schema", "response_schema", "format"):
        if isinstance(schema := options.get(name), dict):
            found["output_schema"] = part_of(schema, "json_schema", "schema") or schema
    return found


def read_replies(replies: list[BaseMessage]) -> ModelOutput:
    calling = any(getattr(reply, "tool_calls", None) for reply in replies)
    return {"messages": [read_message(reply) for reply in replies], "finish_reason": "tool_call" if calling else "stop"}


def read_skeleton(reply: BaseMessage) -> StepFields:
    usage, about = getattr(reply, "usage_metadata", None), reply.response_metadata
    found = counts(
        usage,
        input_tokens="input_tokens",
        output_tokens="output_tokens",
        cached_tokens="input_token_details.cache_read",
        cache_write_tokens="input_token_details.cache_creation",
        reasoning_tokens="output_token_details.reasoning",
    )
    request_id = part_of(about, "headers", "x-request-id") or part_of(about, "ResponseMetadata", "RequestId")
    found |= {"request_id": skeleton_token(request_id or about.get("request_id"))}
    found |= {"response_id": skeleton_token(about.get("id"))}
    return known_fields(found)


def write_replies(step: Step) -> list[AIMessageChunk]:
    """Whole replies as chunks, which parse their tool calls as a stream's do."""
    usage = None
    if step.input_tokens is not None and step.output_tokens is not None:
        total = step.input_tokens + step.output_tokens
        usage = UsageMetadata(input_tokens=step.input_tokens, output_tokens=step.output_tokens, total_tokens=total)
    replies = []
    for found in messages_of(step.output):
        calls: list[ToolCallChunk] = [
            {"id": part["id"], "name": part["name"], "args": arguments_text(part["arguments"]), "index": index}
            for index, part in enumerate(found["parts"])
            if part["type"] == "tool_call"
        ]
        text = "".join(part["content"] for part in found["parts"] if part["type"] == "text")
        replies.append(AIMessageChunk(content=text, tool_call_chunks=calls, usage_metadata=usage))
    return replies
