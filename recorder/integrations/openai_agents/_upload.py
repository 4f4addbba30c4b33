"""Stops the SDK's trace upload, which holds prompts and tool results, for every run above the lowest tier."""

import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor

from ...patching import also_outside, patch
from ...seam import Handler, Scope, entered

_lock = threading.Lock()
_open_spans: dict[str, Handler] = {}
"""The run of each open span, by id. A span can end after its run has, or in a task that is outside it."""
_held: WeakKeyDictionary[Handler, list[Callable[[], None]]] = WeakKeyDictionary()


def _may_upload(handler: Handler) -> bool:
    return not handler.replaying and not handler.above_lowest_tier


def _uploads(processor: BatchTraceProcessor) -> bool:
    return isinstance(processor._exporter, BackendSpanExporter)


def _span_started(
    scope: Scope, original: Callable[..., None], processor: BatchTraceProcessor, /, *args: Any, **kwargs: Any
) -> None:
    if _uploads(processor):
        _open_spans[(args or [*kwargs.values()])[0].span_id] = scope.handler
    original(*args, **kwargs)


@also_outside
def _queueing(
    scope: Scope | None, original: Callable[..., None], processor: BatchTraceProcessor, /, *args: Any, **kwargs: Any
) -> None:
    if not _uploads(processor):
        original(*args, **kwargs)
        return
    started_in = _open_spans.pop(getattr((args or [*kwargs.values()])[0], "span_id", ""), None)
    handler = started_in or (scope.handler if scope else None)
    if handler is None or (_may_upload(handler) and not handler.active):
        original(*args, **kwargs)
    elif _may_upload(handler):
        _hold(handler, lambda: original(*args, **kwargs))


def _hold(handler: Handler, send: Callable[[], None]) -> None:
    """The tier can still rise, so nothing leaves before the run has ended."""

    def release() -> None:
        with _lock:
            held = _held.pop(handler, [])
        with entered(None):
            for send in held if _may_upload(handler) else []:
                send()

    with _lock:
        if handler not in _held:
            handler.at_end.insert(0, release)
        _held.setdefault(handler, []).append(send)


def install() -> None:
    for method, around in (("on_span_start", _span_started), ("on_span_end", _queueing), ("on_trace_start", _queueing)):
        patch(f"agents.tracing.processors:BatchTraceProcessor.{method}", around)
