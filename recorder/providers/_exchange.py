"""One HTTP attempt at a model API as a step, and back. It knows no HTTP library."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from ...schemas import (
    Failure,
    Foreign,
    Held,
    Step,
    StepFields,
    StepKind,
    StepMeta,
    Value,
    held_by_request,
    jsonable,
    known_fields,
    skeleton_token,
)
from ..credentials import is_credential_header
from ..seam import Call, Scope
from ._api import USUAL_REQUEST_ID_HEADERS, Api, is_stream, usual_error
from ._prices import cost_usd
from ._wire import Reply, counts, parsed, part_of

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


def _request_id_headers(api: Api | None) -> tuple[str, ...]:
    return api.request_id_headers if api else USUAL_REQUEST_ID_HEADERS


class Exchange:
    """A step for one request. Header names are lower case."""

    def __init__(self, scope: Scope, api: Api | None, path: str, headers: Mapping[str, str], body: Foreign) -> None:
        self._api = api
        self._scrubber = scope.handler.scrubber
        for header, value in headers.items():
            if is_credential_header(header):
                self._scrubber.remember_header(header, value)
        # A step keeps only a tool's name and schema, but the reply may repeat its token.
        self._scrubber.tools(part_of(body, "tools"))
        retries = headers.get("x-stainless-retry-count", "")
        skeleton: StepFields = {"attempt": int(retries) + 1 if retries.isdecimal() and len(retries) < 6 else None}
        self._model = skeleton_token(api.model_of(path, body) if api else part_of(body, "model"))
        kind: StepKind
        input: Value
        if api:
            kind, name, input = "model", self._model or "model", api.read_request(body)
            skeleton |= {"provider": api.provider, "model": self._model}
        else:
            name = next((word for word in path.split("/") if word in _RESOURCES), "request")
            kind, input = "model" if self._model else "request", {"path": path, "body": body}
        # First, so that the step is sealed at the tier that it inherits.
        scope.handler.continue_from(held_by_request(path, body))
        self.call: Call = scope.begin(kind, name, input, **skeleton)

    def finish(
        self, status: int, headers: Mapping[str, str], body: bytes, interrupted: BaseException | None = None
    ) -> None:
        """End the step with a reply's decoded body, or as much of it as came."""
        body = self._scrubber.known_cut(body)
        if status >= 400:
            body = self._scrubber.error_text(body.decode("latin-1")).encode("latin-1")
        kept = {
            name: value
            for name, value in headers.items()
            if name not in _TRANSFER and not is_credential_header(name) and self._scrubber.known_cut(value) == value
        }
        stream = is_stream(self._api, kept)
        reply, whole = self._read(status, body, stream)
        skeleton = known_fields(reply.skeleton)
        request_ids = filter(None, map(kept.get, _request_id_headers(self._api)))
        skeleton["request_id"] = skeleton_token(next(request_ids, None))
        skeleton["partial"] = not whole
        provider = self._api.provider if self._api else None
        skeleton["cost_usd"] = cost_usd({"model": self._model, "provider": provider, **skeleton})
        meta: StepMeta = {
            "protocol": {"api": self._api.name if self._api else None, "status": status, "stream": stream},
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
        if self._api and status < 400:
            return self._api.read_body(body, stream)
        data: Foreign = None if stream else parsed(body)
        if isinstance(data, bytes) and status >= 400:
            data = data.decode("utf-8", "replace")
        if status >= 400:
            return Reply(None, error=part_of(data, "error") or data), True
        # A conversation that this request has made has its id only now.
        held = Held()
        held.add_fields(data)
        self.call.handler.continue_from(held)
        usage = counts(part_of(data, "usage"), input_tokens="prompt_tokens", output_tokens="completion_tokens")
        if usage["input_tokens"] is not None:
            usage |= {"model": self._model, "output_tokens": usage["output_tokens"] or 0}
        return Reply({"body": body if stream else data}, usage), True


@dataclass(repr=False)
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes


def answer_for(step: Step, api: Api | None, stream: bool) -> Answer:
    """The HTTP reply for a recorded step: the exact one where it is there and fits, or else one rebuilt."""
    protocol = step.meta.get("protocol") or {}
    status: int = protocol.get("status", 200)
    same_form = protocol.get("api") == (api and api.name) and (status >= 400 or protocol.get("stream") == stream)
    # Without this, a client would sleep between the retries that it is replaying.
    headers = {"retry-after-ms": "1"} if status >= 400 else {}
    if (wire := step.meta.get("wire")) and same_form:
        return Answer(status, wire["headers"] | headers, wire["body"])
    if step.request_id:
        headers |= dict.fromkeys(_request_id_headers(api), step.request_id)
    error = None
    if step.error and step.error.module is None:
        detail = jsonable(step.error.attributes.get("body") or {"message": step.error.message})
        error = api.write_error(detail) if api else usual_error(detail)
    if api and stream and status < 400:
        events = [*api.write_events(step), *([error] if error else [])]
        form = api.stream_format
        return Answer(status, headers | {"content-type": form.content_type}, b"".join(map(form.write, events)))
    data = error or (api.write_reply(step) if api else part_of(step.output, "body"))
    body = data if isinstance(data, bytes) else json.dumps(jsonable(data)).encode()
    return Answer(status, headers | {"content-type": "application/json"}, body)
