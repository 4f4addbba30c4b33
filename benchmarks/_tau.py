"""The tau-bench runs as OpenInference spans. As with real instrumentation, every model span holds the whole history.

The source has no usage, times or response ids. Usage is a quarter of the characters, and the rest is made up.
"""

import json
import random
import time

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

BATCH = 64
"""Spans in a request."""


def spans(runs, seed=0):
    """Each run's spans in the order they end, as (trace, id, parent, name, start, end, attributes, error)."""
    draw = random.Random(seed)
    clock = time.time_ns() - 6 * 3600 * 10**9
    for run in runs:
        trace, root, began = draw.randbytes(16), draw.randbytes(8), clock
        history, calls, size = {}, {}, 0
        for at, message in enumerate(run["traj"]):
            start, clock = clock, clock + draw.randrange(10**6, 2 * 10**9)
            if message["role"] == "assistant":
                calls |= {call["id"]: call["function"]["arguments"] for call in message.get("tool_calls") or ()}
                used = size // 4, len(json.dumps(message)) // 4
                attributes = {
                    "openinference.span.kind": "LLM",
                    "llm.system": "openai",
                    "llm.model_name": "gpt-4o",
                    "gen_ai.response.id": f"chatcmpl-{draw.randbytes(14).hex()}",
                    "llm.token_count.prompt": used[0],
                    "llm.token_count.completion": used[1],
                    "llm.token_count.total": sum(used),
                }
                attributes |= history | _message("llm.output_messages.0.message", message)
                yield trace, draw.randbytes(8), root, "ChatCompletion", start, clock, attributes, None
            elif message["role"] == "tool":
                attributes = {
                    "openinference.span.kind": "TOOL",
                    "tool.name": message["name"],
                    "input.value": calls[message["tool_call_id"]],
                    "input.mime_type": "application/json",
                    "output.value": message["content"],
                }
                error = message["content"] if message["content"].startswith("Error") else None
                yield trace, draw.randbytes(8), root, message["name"], start, clock, attributes, error
            history |= _message(f"llm.input_messages.{at}.message", message)
            size += len(json.dumps(message))
        attributes = {"openinference.span.kind": "AGENT", "agent.name": "airline"}
        attributes["input.value"] = run["traj"][1]["content"]
        yield trace, root, b"", "airline", began, clock, attributes, None


def _message(prefix, message):
    fields = {key: message.get(key) for key in ("role", "content", "tool_call_id")}
    for number, call in enumerate(message.get("tool_calls") or ()):
        fields[f"tool_calls.{number}.tool_call.id"] = call["id"]
        fields |= {f"tool_calls.{number}.tool_call.function.{key}": value for key, value in call["function"].items()}
    return {f"{prefix}.{key}": value for key, value in fields.items() if value is not None}


def requests(runs, seed=0):
    """The bodies of OTLP requests, and the number of spans in them."""
    found, bodies = list(spans(runs, seed)), []
    for at in range(0, len(found), BATCH):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "airline"
        scope = resource.scope_spans.add()
        for trace, span_id, parent, name, start, end, attributes, error in found[at : at + BATCH]:
            span = scope.spans.add(trace_id=trace, span_id=span_id, parent_span_id=parent, name=name, kind=1)
            span.start_time_unix_nano, span.end_time_unix_nano = start, end
            span.status.code, span.status.message = (2, error) if error else (1, "")
            for key, value in attributes.items():
                kind = "int_value" if isinstance(value, int) else "string_value"
                setattr(span.attributes.add(key=key).value, kind, value)
        bodies.append(request.SerializeToString())
    return bodies, len(found)
