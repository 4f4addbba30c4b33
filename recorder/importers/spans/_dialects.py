"""Reads a span as a step: the GenAI conventions old and new, OpenInference, OpenLLMetry, pydantic-ai and Anthropic."""

import re
from typing import cast

from ....schemas import Foreign, Step, StepKind, StepMeta, returned_failure, skeleton_count, skeleton_token
from ..common import Attributes, mapping, name_agent, structured, text, whole_number
from ._content import Conversation, model_content
from ._failures import span_failure
from ._span import Span

_SAME_WORDS: tuple[StepKind, ...] = ("tool", "agent", "chain", "retriever", "reranker", "guardrail", "evaluator")
_KINDS: dict[str, dict[str, StepKind]] = {
    "openinference.span.kind": {
        "llm": "model",
        "embedding": "model",
        **{word: word for word in _SAME_WORDS},
    },
    "gen_ai.operation.name": {
        **dict.fromkeys(["chat", "text_completion", "generate_content", "embeddings", "completion"], "model"),
        **dict.fromkeys(["invoke_agent", "invoke_workflow"], "agent"),
        "execute_tool": "tool",
        "retrieval": "retriever",
        "create_agent": "span",
    },
    "traceloop.span.kind": {"tool": "tool", "agent": "agent", "workflow": "agent", "task": "chain"},
    "llm.request.type": dict.fromkeys(["chat", "completion", "embedding"], "model"),
}
_COUNTS = {
    "input_tokens": ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"],
    "output_tokens": ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"],
    "cached_tokens": [
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ],
    "cache_write_tokens": [
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ],
    "reasoning_tokens": [
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ],
}
_TOKENS = {
    "model": ["gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "embedding.model_name"],
    "provider": ["gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"],
    "response_id": ["gen_ai.response.id"],
    "request_id": ["anthropic.request.id", "tracemask.request_id", "http.response.header.x-request-id"],
}
_INPUTS = ["gen_ai.tool.call.arguments", "tool_arguments", "gcp.vertex.agent.tool_call_args", "input.value"]
_OUTPUTS = ["gen_ai.tool.call.result", "tool_response", "gcp.vertex.agent.tool_response", "output.value"]
_SESSIONS = ["gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id"]
_RESPONSE_ID = re.compile(r'\{ ?"id": ?"((?:chatcmpl|cmpl|resp|msg|gen)[_-][\w-]{1,150})"', re.ASCII)


def span_step(span: Span, conversation: Conversation) -> Step:
    """The step keeps the span's ids. Pass a tool step through `ToolNames` before it is stored."""
    kind = _kind(span.attributes)
    step = Step(step_id=span.span_id, parent_id=span.parent_id or None, kind=kind, name=kind)
    step.started_at, step.ended_at = span.started_at, span.ended_at or None
    if kind == "model":
        rest = _read_model(span, step, conversation)
    else:
        rest = dict(span.attributes)
        step.input = structured(_take(rest, [*_INPUTS, "traceloop.entity.input"]))
        step.output = _take(rest, [*_OUTPUTS, "traceloop.entity.output", "final_result"])
    step.error = span_failure(span, rest)
    if kind == "tool":
        _read_tool(span, step, rest)
    elif kind == "agent":
        name = text(_first(rest, ["gen_ai.agent.name", "agent.name", "agent_name", "traceloop.entity.name"]))
        name_agent(step, name)
    step.status, step.error_type = ("error", step.error.type) if step.error else ("ok", None)
    meta: StepMeta = {
        "span_name": span.name,
        "span_id": span.span_id,
        "scope": span.scope,
        "attributes": rest,
        "dropped_attributes": span.dropped_attributes,
        "events": span.events,
        "links": span.links,
    }
    step.meta |= cast(StepMeta, {key: value for key, value in meta.items() if value})
    return step


def session_of(span: Span) -> str | None:
    return text(_first(span.attributes, _SESSIONS)) or None


def _kind(attributes: Attributes) -> StepKind:
    for key, kinds in _KINDS.items():
        if key in attributes and (kind := kinds.get(text(attributes[key]).lower())):
            return kind
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if "agent_name" in attributes:
        return "agent"
    if _first(attributes, [*_TOKENS["model"], *_COUNTS["input_tokens"]]) is not None:
        return "model"
    return "agent" if "gen_ai.agent.name" in attributes else "span"


def _first(attributes: Attributes, keys: list[str]) -> Foreign:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value
    return None


def _take(attributes: Attributes, keys: list[str]) -> Foreign:
    for key in keys:
        if key in attributes:
            return attributes.pop(key)
    return None


def _read_model(span: Span, step: Step, conversation: Conversation) -> Attributes:
    step.input, step.output, rest = model_content(span, conversation)
    for field, keys in _TOKENS.items():
        value = _first(rest, keys)
        if value is not None:
            setattr(step, field, skeleton_token(value[0] if isinstance(value, list) and value else value))
    if step.response_id is None and (found := _RESPONSE_ID.match(text(rest.get("output.value")))):
        step.response_id = found[1]
    step.name = step.model or "model"
    for field, keys in _COUNTS.items():
        if (value := _first(rest, keys)) is not None:
            setattr(step, field, skeleton_count(whole_number(value)))
    _settle_usage(step, rest)
    return rest


def _settle_usage(step: Step, rest: Attributes) -> None:
    """Make input include cached tokens and output include reasoning, whichever way the span counted."""
    cached = (step.cached_tokens or 0) + (step.cache_write_tokens or 0)
    total = whole_number(_first(rest, ["llm.token_count.total", "llm.usage.total_tokens", "gen_ai.usage.total_tokens"]))
    if step.input_tokens is not None:
        if step.output_tokens is None and any(text(rest.get(key)).lower().startswith("embed") for key in _KINDS):
            step.output_tokens = 0
        if cached > step.input_tokens or total == step.input_tokens + cached + (step.output_tokens or 0):
            step.input_tokens += cached
    if step.output_tokens is not None and (reasoning := step.reasoning_tokens or 0):
        apart = total == (step.input_tokens or 0) + step.output_tokens + reasoning
        step.output_tokens += reasoning if apart or reasoning > step.output_tokens else 0
    cost = _first(rest, ["llm.cost.total", "operation.cost", "tracemask.cost_usd"])
    if isinstance(cost, int | float) and 0 <= cost < 1e9:
        step.cost_usd = float(cost)


def _read_tool(span: Span, step: Step, rest: Attributes) -> None:
    name = text(_first(rest, ["gen_ai.tool.name", "tool.name", "traceloop.entity.name"]))
    step.name = name
    if call_id := _take(rest, ["gen_ai.tool.call.id", "tool_call.id", "tool.id"]):
        step.meta["call_id"] = call_id
    given = mapping(step.input)
    if "traceloop.span.kind" in rest and given.keys() == {"args", "kwargs"} and not given["args"]:
        step.input = given["kwargs"]
    returned, step.exit_code = returned_failure(step.output)
    step.error = step.error or returned
    if step.error and not step.error.message and isinstance(step.output, str):
        step.error.message = step.output
