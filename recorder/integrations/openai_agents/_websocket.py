"""The Responses API over a WebSocket, as the same steps as over HTTP. It has no request ids, except on errors."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from agents.models import openai_responses as sdk
from openai import NotGiven, Omit

from ...patching import Original, find, patch
from ...providers import Exchange, Json, answer_for, openai_responses, read_events, write_event
from ...seam import Scope

_NOT_SENT = ("extra_headers", "extra_query", "extra_body", "timeout")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def _frame(options: Json) -> Json:
    extra = options.get("extra_body")
    fields = {key: value for key, value in options.items() if key not in _NOT_SENT} | dict(extra or {})
    sent = {key: value for key, value in fields.items() if not isinstance(value, Omit | NotGiven)}
    frame: Json = json.loads(json.dumps(sent, default=sdk._json_dumps_default))
    return frame


async def _events(scope: Scope, original: Original, model: Any, create_kwargs: Json) -> AsyncIterator[Any]:
    credentials = {"authorization": str(model._client.api_key)}
    exchange = Exchange(scope, openai_responses, "/responses", credentials, _frame(create_kwargs))
    call = exchange.call
    if call.answer is not None:
        step = await call.take_answer_async()
        for payload in read_events(answer_for(step, openai_responses, True).body):
            if payload.get("type") in ("error", "response.error"):
                raise sdk.ResponsesWebSocketError(payload)
            yield sdk._construct_response_stream_event_from_payload(payload)
        call.handler.result(step)
        return
    seen: list[bytes] = []

    def end(error: BaseException | None = None) -> None:
        with contextlib.suppress(ValueError):
            call.handler.at_end.remove(end)
        headers = {"content-type": "text/event-stream"}
        if isinstance(error, sdk.ResponsesWebSocketError):
            seen.append(write_event(error.payload))
            headers |= {"x-request-id": error.request_id} if error.request_id else {}
        if not call.ended:
            exchange.finish(200, headers, b"".join(seen), error)

    call.handler.at_end.append(end)
    try:
        async with contextlib.aclosing(original(create_kwargs)) as events:
            while True:
                with call.inside():
                    event = await anext(events, None)
                if event is None:
                    break
                seen.append(write_event(event.model_dump(mode="json", exclude_unset=True, warnings=False)))
                if event.type in _ENDS:
                    end()
                yield event
    except BaseException as error:
        end(error)
        raise
    end()


def install() -> None:
    for name in ("_json_dumps_default", "_construct_response_stream_event_from_payload", "ResponsesWebSocketError"):
        find(f"agents.models.openai_responses:{name}")
    patch(
        "agents.models.openai_responses:OpenAIResponsesWSModel._iter_websocket_response_events",
        _events,
        ["create_kwargs"],
    )
