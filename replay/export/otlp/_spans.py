"""A run, as one reader may see it, as OTLP spans in the GenAI conventions."""

import json
from collections.abc import Iterator, Mapping

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from ....recorder.run import span_attributes, span_name
from ....schemas import Recording, Step, Value, jsonable, messages_of, step_row, storable

_FIELDS = {bool: "bool_value", int: "int_value", float: "double_value"}


def key_values(attributes: Mapping[str, Value]) -> list[KeyValue]:
    def any_value(value: Value) -> AnyValue:
        field = _FIELDS.get(type(value))
        return AnyValue(**{field: value}) if field else AnyValue(string_value=storable(value))

    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items() if value is not None]


def recording_spans(recording: Recording) -> Iterator[Span]:
    run = recording.run
    labels = {"tracemask.tier": run.tier, "tracemask.view": recording.view, "gen_ai.conversation.id": run.session_id}
    for step in recording.steps:
        row = step_row(step) | {"run_id": run.run_id}
        attributes = span_attributes(row) | labels | {"tracemask.status": step.status} | _content(step)
        span = Span(
            trace_id=bytes.fromhex(run.run_id),
            span_id=bytes.fromhex(step.step_id),
            parent_span_id=bytes.fromhex(step.parent_id or ""),
            name=span_name(step.kind, step.name) if step.name != step.kind else step.kind,
            kind=Span.SPAN_KIND_CLIENT if step.kind == "model" else Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=_nanoseconds(step.started_at),
            end_time_unix_nano=_nanoseconds(step.ended_at or step.started_at),
            attributes=key_values(attributes),
        )
        if step.status == "error":
            span.status.code = Status.STATUS_CODE_ERROR
            span.status.message = storable(step.error.message) if step.error else ""
        yield span


def _nanoseconds(microseconds: int) -> int:
    return max(0, min(microseconds * 1000, 2**64 - 1))


def _content(step: Step) -> dict[str, str | None]:
    if step.kind == "model":
        return {
            "gen_ai.input.messages": _text(messages_of(step.input) or None),
            "gen_ai.output.messages": _text(messages_of(step.output) or None),
        }
    if step.kind == "tool":
        return {"gen_ai.tool.call.arguments": _text(step.input), "gen_ai.tool.call.result": _text(step.output)}
    return {"input.value": _text(step.input), "output.value": _text(step.output)}


def _text(value: Value) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(jsonable(value), ensure_ascii=False)
