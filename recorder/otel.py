"""Records the spans of your own OpenTelemetry tracer provider. Only the names in `__all__` are public."""

import os
import threading
import weakref
from collections.abc import Mapping

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace import Span as LiveSpan
from opentelemetry.trace import StatusCode

from ..schemas import cause_of
from .importers.common import Attributes, TargetLabels, moment
from .importers.spans import JOURNAL_SECONDS, TIER_ATTRIBUTE, Intake, Span
from .run import SCOPE, is_replay_process
from .seam import current
from .store import log, open_store

__all__ = ["TracemaskSpanProcessor"]

_processors: "weakref.WeakSet[TracemaskSpanProcessor]" = weakref.WeakSet()


class TracemaskSpanProcessor(SpanProcessor):
    """Stores each span as it ends, one run for each trace. A fault in storing warns and never raises.

    `tier` is the least tier of the runs, by default the top one. A `tracemask.tier` attribute can only raise it.
    Spans that start inside an `@agent` or `record()` are left out, as that run records its own steps.
    """

    def __init__(self, tier: str | None = None) -> None:
        self._intake: Intake | None = None
        self._inside_a_run: weakref.WeakValueDictionary[int, LiveSpan] = weakref.WeakValueDictionary()
        self._last_own: object = None
        self._closing: threading.Timer | None = None
        self._warned: set[str] = set()
        if is_replay_process():
            return  # A replay records nothing.
        try:
            store = open_store(create=True)
        except OSError as error:
            self._warn(error)
            return
        self._labels, self._intake = TargetLabels.of(store, tier), Intake(store, "otel")
        _processors.add(self)

    def on_start(self, span: LiveSpan, parent_context: Context | None = None) -> None:
        if current() is not None and _scope(span) != SCOPE:
            self._inside_a_run[span.get_span_context().span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        intake, context = self._intake, span.context
        if intake is None or context is None or self._inside_a_run.pop(context.span_id, None) is not None:
            return
        if _scope(span) == SCOPE:
            # One of our own spans, whose step is recorded already. Only its run's tier is needed, to label the other
            # spans of its trace.
            label = (context.trace_id, (span.attributes or {}).get(TIER_ATTRIBUTE))
            if label == self._last_own:
                return
            self._last_own = label
        try:
            intake.add([_span(span)], self._labels)
            if self._closing is None or not self._closing.is_alive():
                self._closing = threading.Timer(JOURNAL_SECONDS, intake.close)
                self._closing.daemon = True
                self._closing.start()
        except Exception as error:
            self._warn(error)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """Nothing waits: a span is stored before its `end()` returns."""
        return True

    def shutdown(self) -> None:
        if self._closing:
            self._closing.cancel()
        if self._intake:
            self._intake.close()

    def _warn(self, error: Exception) -> None:
        if (cause := cause_of(error)) not in self._warned:
            self._warned.add(cause)
            log.warning("tracemask: spans could not be stored (%s).", cause)

    def _after_fork(self) -> None:
        # A forked child needs its own keys. With the parent's, both would use the same nonces.
        if self._intake:
            self._intake.abandon()
            self._intake = Intake(self._intake.store, "otel")


def _scope(span: ReadableSpan) -> str:
    return span.instrumentation_scope.name if span.instrumentation_scope else ""


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


def _attributes(given: Mapping[str, object] | None) -> Attributes:
    return {key: value if type(value) is str else _plain(value) for key, value in (given or {}).items()}


def _span(span: ReadableSpan) -> Span:
    assert span.context is not None
    return Span(
        trace_id=f"{span.context.trace_id:032x}",
        span_id=f"{span.context.span_id:016x}",
        parent_id=f"{span.parent.span_id:016x}" if span.parent else "",
        remote_parent=bool(span.parent and span.parent.is_remote),
        name=span.name,
        started_at=moment(span.start_time, 1000),
        ended_at=moment(span.end_time, 1000),
        failed=span.status.status_code is StatusCode.ERROR,
        status_message=span.status.description or "",
        attributes=_attributes(span.attributes),
        dropped_attributes=span.dropped_attributes,
        events=[{"name": event.name, "attributes": _attributes(event.attributes)} for event in span.events],
        links=[
            {"trace_id": f"{k.context.trace_id:032x}", "span_id": f"{k.context.span_id:016x}"}
            | _attributes(k.attributes)
            for k in span.links
        ],
        resource=_attributes(span.resource.attributes),
        scope=_scope(span),
    )


def _after_fork() -> None:
    for processor in list(_processors):
        processor._after_fork()


os.register_at_fork(after_in_child=_after_fork)
