"""One HTTP attempt at a model API as a step, and back. It knows no HTTP library."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...schemas import Failure, Step, jsonable, skeleton_token
from ..seam import Call, Scope
from . import _anthropic, _openai_chat, _openai_responses
from ._prices import cost_usd
from ._wire import Api, Json, Reply, counts, parsed, part_of, read_events, write_event

APIS: dict[str, Api] = {"chat": _openai_chat, "responses": _openai_responses, "messages": _anthropic}
_CREDENTIALS = re.compile(r"authorization|cookie|api-?key|secret|credential|signature|authenticate|token$|session")
_PLACEHOLDER = re.compile(rb"[a-z_-]{1,15}")
# The body is stored decoded, so these no longer describe it.
_TRANSFER = ("content-encoding", "content-length", "transfer-encoding")
_RESOURCES = ("embeddings", "moderations", "completions", "files", "models", "images", "audio", "batches")
_STATUS_ERRORS = {
    400: "BadRequestError",
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    409: "ConflictError",
    422: "UnprocessableEntityError",
    429: "RateLimitError",
}


def api_at(path: str, body: Any) -> Api | None:
    """Which model API a POST to this path is."""
    if not isinstance(body, dict):
        return None
    path = path.rstrip("/")
    if path.endswith("/chat/completions"):
        return _openai_chat
    if path.endswith("/responses") and ("model" in body or "input" in body):
        return _openai_responses
    if "messages" in body and "max_tokens" in body and (path.endswith("/messages") or "anthropic_version" in body):
        return _anthropic
    return None


class Exchange:
    """A step for one request. Header names are lower case."""

    def __init__(self, scope: Scope, api: Api | None, path: str, headers: Mapping[str, str], body: Any) -> None:
        self._api = api
        self._credentials = [
            secret.encode()
            for name, value in headers.items()
            if _CREDENTIALS.search(name) and len(secret := value.removeprefix("Bearer ").strip()) >= 8
        ]
        retries = headers.get("x-stainless-retry-count", "")
        skeleton: Json = {"attempt": int(retries) + 1 if retries.isdecimal() and len(retries) < 6 else None}
        self._model = skeleton_token(part_of(body, "model"))
        if api:
            kind, name, input = "model", self._model or "model", api.read_request(_without_credentials(body))
            skeleton |= {"provider": api.PROVIDER, "model": self._model}
        else:
            name = next((word for word in path.split("/") if word in _RESOURCES), "request")
            kind, input = "model" if self._model else "request", {"path": path, "body": body}
        self.call: Call = scope.begin(kind, name, input, **skeleton)

    def finish(
        self, status: int, headers: Mapping[str, str], body: bytes, interrupted: BaseException | None = None
    ) -> None:
        """End the step with a reply's decoded body, or as much of it as came."""
        # A local server takes any word for a key, and a model may well say that word. It is errors that quote keys.
        secrets = [key for key in self._credentials if status >= 400 or not _PLACEHOLDER.fullmatch(key)]
        for secret in secrets:
            body = body.replace(secret, b"(credential removed)")
        kept = {
            name: value
            for name, value in headers.items()
            if name not in _TRANSFER
            and not _CREDENTIALS.search(name)
            and not any(secret in value.encode() for secret in secrets)
        }
        stream = "text/event-stream" in kept.get("content-type", "")
        reply, whole = self._read(status, body, stream)
        skeleton = {key: value for key, value in reply.skeleton.items() if value is not None}
        skeleton["request_id"] = skeleton_token(kept.get("x-request-id") or kept.get("request-id"))
        skeleton["partial"] = not whole
        provider = self._api.PROVIDER if self._api else None
        skeleton["cost_usd"] = cost_usd({"model": self._model, "provider": provider, **skeleton})
        meta = {
            "protocol": {"api": self._api and self._api.NAME, "status": status, "stream": stream},
            "wire": {"headers": kept, "body": body},
        }
        if interrupted is not None:
            self.call.fail(interrupted, reply.output, meta, **skeleton)
            return
        error = None
        if status >= 400 or reply.error:
            name = "InternalServerError" if status >= 500 else _STATUS_ERRORS.get(status, "APIError")
            text = part_of(reply.error, "message") or reply.error or f"HTTP status {status}"
            error = Failure(type=name, message=str(text), attributes={"body": reply.error})
        self.call.finish(reply.output, error, meta, **skeleton)

    def _read(self, status: int, body: bytes, stream: bool) -> tuple[Reply, bool]:
        data: Any = None if stream else parsed(body)
        if isinstance(data, bytes) and status >= 400:
            data = data.decode("utf-8", "replace")
        if status >= 400:
            return Reply(None, error=part_of(data, "error") or data), True
        if self._api is None:
            usage = counts(part_of(data, "usage"), input_tokens="prompt_tokens", output_tokens="completion_tokens")
            if usage["input_tokens"] is not None:
                usage |= {"model": self._model, "output_tokens": usage["output_tokens"] or 0}
            return Reply({"body": body if stream else data}, usage), True
        try:
            data, whole = self._api.gather(read_events(body)) if stream else (data, True)
            return self._api.read_reply(data), whole
        except (AttributeError, KeyError, TypeError):
            # Not the API's form. The exact reply is still stored.
            return Reply(None), False


def _without_credentials(body: Json) -> Json:
    """Hosted MCP servers are named in the request, with their tokens."""
    if not isinstance(body.get("mcp_servers"), list):
        return body
    servers = [
        {k: v for k, v in s.items() if k != "authorization_token"} for s in body["mcp_servers"] if isinstance(s, dict)
    ]
    return body | {"mcp_servers": servers}


@dataclass(repr=False)
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes


def answer_for(step: Step, api: Api | None, stream: bool) -> Answer:
    """The HTTP reply for a recorded step: the exact one where it is there and fits, or else one rebuilt."""
    protocol = step.meta.get("protocol") or {}
    status: int = protocol.get("status", 200)
    same_form = protocol.get("api") == (api and api.NAME) and (status >= 400 or protocol.get("stream") == stream)
    # Without this, a client would sleep between the retries that it is replaying.
    headers = {"retry-after-ms": "1"} if status >= 400 else {}
    if (wire := step.meta.get("wire")) and same_form:
        return Answer(status, wire["headers"] | headers, wire["body"])
    if step.request_id:
        headers |= {"x-request-id": step.request_id, "request-id": step.request_id}
    error = None
    if step.error and step.error.module is None:
        error = {
            "type": "error",
            "error": jsonable(step.error.attributes.get("body") or {"message": step.error.message}),
        }
    if api and stream and status < 400:
        events = [*api.write_events(step), *([error] if error else [])]
        return Answer(status, headers | {"content-type": "text/event-stream"}, b"".join(map(write_event, events)))
    data = error or (api.write_reply(step) if api else part_of(step.output, "body"))
    body = data if isinstance(data, bytes) else json.dumps(jsonable(data)).encode()
    return Answer(status, headers | {"content-type": "application/json"}, body)
