"""The OTLP/HTTP receiver, as an ASGI app."""

import asyncio
import contextlib
import hmac
import itertools
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ....schemas import BadInput, cause_of
from ...store import log
from ..common import Attributes, TargetLabels, TooLarge, too_deep, unpacked
from ..spans import Intake, Outcome, Span, is_console_span, is_jaeger, json_spans, protobuf_spans

LARGEST_BODY = 64 << 20
MOST_SPANS = 100_000
"""In one request. A span takes far more room in memory than its few bytes on the wire."""
WAITING_BYTES = 32 << 20
"""Past this much in requests that wait their turn, senders are asked to come back."""
_STALLED_SECONDS = 30
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SIGNALS = ("/v1/traces", "/v1/logs", "/v1/metrics")
_RETRY = {"Retry-After": "1"}


class _Rejected(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.message, self.headers = status, message, headers


class Receiver:
    """`tokens` gives each token its labels. With none, every sender gets `labels`. Other paths go to `proxy`."""

    def __init__(
        self, intake: Intake, labels: TargetLabels, tokens: Mapping[str, TargetLabels], proxy: ASGIApp | None = None
    ) -> None:
        self._intake, self._labels, self._tokens, self._proxy = intake, labels, tokens, proxy
        self._worker = ThreadPoolExecutor(1, "tracemask-intake")
        self._waiting = 0
        self.stored = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        path = scope["path"].rstrip("/")
        form = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        response: ASGIApp
        try:
            if path == "/healthz":
                response = PlainTextResponse("ok\n")
            elif self._proxy and path not in _SIGNALS:
                tier = self._admit(request, bearer=False).tier
                scope["state"], response = {**scope.get("state", {}), "tier": tier}, self._proxy
            else:
                response = _accepted(await self._traces(request, path, form), form)
        except _Rejected as rejection:
            response = _status(rejection, form)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    def _admit(self, request: Request, *, bearer: bool) -> TargetLabels:
        if not self._tokens:
            # Guards against web pages, which can reach loopback through their own host name and always send Origin.
            if "origin" in request.headers:
                raise _Rejected(403, "A web page needs a token. Start `tracemask collect` with one.")
            return self._labels
        given = request.headers.get("x-tracemask-token", "")
        scheme, _, credential = request.headers.get("authorization", "").replace("%20", " ", 1).partition(" ")
        if bearer and not given and scheme.lower() == "bearer":
            given = credential.strip()
        for token, labels in self._tokens.items():
            if hmac.compare_digest(token.encode(), given.encode()):
                return labels
        header = "Authorization: Bearer TOKEN" if bearer else "X-Tracemask-Token: TOKEN"
        raise _Rejected(401, f"The token is missing or wrong. Send `{header}`.", {"WWW-Authenticate": "Bearer"})

    async def _traces(self, request: Request, path: str, form: str) -> Outcome:
        labels = self._admit(request, bearer=True)
        if path != "/v1/traces":
            raise _Rejected(404, "Only traces are received here. Send them to /v1/traces.")
        if request.method != "POST":
            raise _Rejected(405, "Send traces with POST.", {"Allow": "POST"})
        if form not in (_PROTOBUF, _JSON):
            raise _Rejected(415, f"Set Content-Type to {_PROTOBUF} or {_JSON}. gRPC is not received.")
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "none", "gzip", "deflate"):
            raise _Rejected(415, "Compress with gzip or deflate, or not at all.")
        async with self._body(request) as body:
            work = asyncio.get_running_loop().run_in_executor(self._worker, self._store, body, form, encoding, labels)
            return await work

    @contextlib.asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[list[bytes]]:
        too_large = _Rejected(413, f"The request is larger than {LARGEST_BODY >> 20} MB. Send smaller batches.")
        declared = int(request.headers.get("content-length", 0))
        if declared > LARGEST_BODY:
            raise too_large
        pieces: list[bytes] = []
        held = size = 0

        def hold(amount: int) -> None:
            nonlocal held
            others = self._waiting - held
            if others and others + amount > WAITING_BYTES:
                raise _Rejected(503, "The receiver is busy. Send these spans again.", _RETRY)
            self._waiting, held = others + amount, amount

        try:
            hold(declared)
            async with asyncio.timeout(_STALLED_SECONDS) as timer:
                async for piece in request.stream():
                    timer.reschedule(asyncio.get_running_loop().time() + _STALLED_SECONDS)
                    if (size := size + len(piece)) > LARGEST_BODY:
                        raise too_large
                    if size > held:
                        hold(size)
                    pieces.append(piece)
            yield pieces
        except TimeoutError:
            # Not 408, which OTLP forbids a sender to retry.
            raise _Rejected(503, "The request stopped before its end. Send it again.", _RETRY) from None
        finally:
            self._waiting -= held

    def _store(self, pieces: list[bytes], form: str, encoding: str, labels: TargetLabels) -> Outcome:
        try:
            spans = _spans(pieces, form, encoding)
        except BadInput as error:
            status = 413 if isinstance(error, TooLarge) else 400
            raise _Rejected(status, f"The request cannot be read: {error}") from None
        try:
            outcome = self._intake.add(spans, labels)
        except Exception as error:
            log.warning("tracemask: a request was not stored (%s). Its sender is asked to retry.", cause_of(error))
            raise _Rejected(503, "The store cannot be written. Send these spans again.", _RETRY) from None
        self.stored += outcome.stored
        return outcome

    async def tend(self) -> None:
        """Close a quiet journal, so that it can be compacted. Runs until it is cancelled."""
        while True:
            await asyncio.sleep(1)
            await asyncio.get_running_loop().run_in_executor(self._worker, self._intake.tend)

    def close(self) -> None:
        self._worker.shutdown()
        self._intake.close()


def _spans(pieces: list[bytes], form: str, encoding: str) -> Iterable[Span]:
    body = b"".join(pieces)
    pieces.clear()
    if encoding in ("gzip", "deflate"):
        body = unpacked(body, "gzip" if encoding == "gzip" else "deflate", LARGEST_BODY)
    found = protobuf_spans(body) if form == _PROTOBUF else json_spans(_envelope(body))
    spans = list(itertools.islice(found, MOST_SPANS + 1))
    if len(spans) > MOST_SPANS:
        raise TooLarge(f"it holds more than {MOST_SPANS:,} spans. Send smaller batches.")
    return spans


def _envelope(body: bytes) -> Attributes:
    try:
        envelope = json.loads(body or b"{}")
        if not isinstance(envelope, dict) or too_deep(envelope):
            raise ValueError
    except (ValueError, RecursionError):
        raise BadInput("it is not a JSON object of at most 100 levels. Check the exporter's protocol.") from None
    if "resourceLogs" in envelope or "resourceMetrics" in envelope:
        raise BadInput("it holds logs or metrics. Send only traces.")
    if is_jaeger(envelope) or is_console_span(envelope):
        # As unknown fields are ignored, these would be acknowledged and not stored.
        raise BadInput("its spans are not in OTLP's form. Use `tracemask import` for this format.")
    return envelope


def _accepted(outcome: Outcome, form: str) -> Response:
    causes = {
        "lack a valid trace id or span id": outcome.without_ids,
        "belong to a run that was purged": outcome.purged,
    }
    rejected = sum(causes.values())
    message = " ".join(f"{count} span(s) {cause}." for cause, count in causes.items() if count)
    if form == _JSON:
        partial = {"partialSuccess": {"rejectedSpans": str(rejected), "errorMessage": message}} if rejected else {}
        return Response(json.dumps(partial), media_type=_JSON)
    reply = ExportTraceServiceResponse()
    if rejected:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected, message
    return Response(reply.SerializeToString(), media_type=_PROTOBUF)


def _status(rejection: _Rejected, form: str) -> Response:
    """A google.rpc.Status, in the encoding of the request."""
    if form != _PROTOBUF:
        return Response(json.dumps({"message": rejection.message}), rejection.status, rejection.headers, _JSON)
    # Status.message and `error_message` are both field 2, so this gives the same bytes without a dependency.
    status = ExportTraceServiceResponse().partial_success
    status.error_message = rejection.message
    return Response(status.SerializeToString(), rejection.status, rejection.headers, _PROTOBUF)
