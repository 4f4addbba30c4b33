"""What the Python SDK's ConsoleSpanExporter prints."""

import datetime as dt
from collections.abc import Iterator

from ....schemas import Foreign
from ...providers import items
from ..common import Attributes, mapping, moment, text
from ._span import Span, text_id

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def is_console_span(value: Foreign) -> bool:
    return isinstance(value, dict) and "span_id" in mapping(value.get("context")) and "name" in value


def console_spans(span: Attributes) -> Iterator[Span]:
    status, resource = mapping(span.get("status")), mapping(span.get("resource"))
    yield Span(
        trace_id=text_id(span["context"].get("trace_id"), 16),
        span_id=text_id(span["context"]["span_id"], 8),
        parent_id=text_id(span.get("parent_id"), 8),
        name=text(span["name"]),
        started_at=_time(span.get("start_time")),
        ended_at=_time(span.get("end_time")),
        failed=status.get("status_code") == "ERROR",
        status_message=text(status.get("description")),
        attributes=dict(mapping(span.get("attributes"))),
        events=[
            {"name": text(event.get("name")), "attributes": mapping(event.get("attributes"))}
            for event in items(span.get("events"))
        ],
        links=[mapping(link.get("context")) | mapping(link.get("attributes")) for link in items(span.get("links"))],
        resource=mapping(resource.get("attributes", resource)),
    )


def _time(value: Foreign) -> int:
    try:
        found = dt.datetime.fromisoformat(text(value))
    except ValueError:
        return 0
    return moment((found.replace(tzinfo=found.tzinfo or dt.UTC) - _EPOCH) // dt.timedelta(microseconds=1))
