"""httpx and httpx2, at their network transports. Each redirect is a step, and a test's own transport is left alone."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from ....schemas import Address, Step
from ...patching import Invocation, intercept
from ._answers import answer_of
from ._bodies import NOT_STORED, request_body
from ._exchange import Exchange, begin_http, default_port, sending

if TYPE_CHECKING:
    from httpx2 import Headers, Request, Response


class Copy(Protocol):
    def add(self, piece: bytes) -> None: ...

    def end(self, error: BaseException | None = None, *, whole: bool = False) -> None: ...


class _CopyingStream:
    def __init__(self, stream: Any, copy: Copy) -> None:
        self._stream, self._copy = stream, copy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._copy.end(None if isinstance(error, GeneratorExit) else error)
            raise
        self._copy.end(whole=True)

    def __iter__(self) -> Iterator[bytes]:
        with self._reading():
            for piece in self._stream:
                self._copy.add(piece)
                yield piece

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._reading():
            async for piece in self._stream:
                self._copy.add(piece)
                yield piece

    def close(self) -> None:
        self._copy.end()
        self._stream.close()

    async def aclose(self) -> None:
        self._copy.end()
        await self._stream.aclose()


class _ReplayedStream:
    def __init__(self, body: bytes, interrupt: Callable[[], object] | None) -> None:
        self._body, self._interrupt = body, interrupt

    def __iter__(self) -> Iterator[bytes]:
        yield self._body
        if self._interrupt:
            self._interrupt()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


@functools.cache
def _stream_class(httpx: ModuleType, ours: type) -> type:
    """httpx and httpx2 each insist on their own base classes."""
    return type(ours.__name__, (ours, httpx.SyncByteStream, httpx.AsyncByteStream), {})


def copying_stream(httpx: ModuleType, stream: object, copy: Copy) -> Any:
    """A response's stream that also hands each piece to `copy`."""
    return _stream_class(httpx, _CopyingStream)(stream, copy)


def replayed_stream(httpx: ModuleType, body: bytes, interrupt: Callable[[], object] | None) -> Any:
    """A recorded body, and then the error that cut it off, if one did."""
    return _stream_class(httpx, _ReplayedStream)(body, interrupt)


def _pairs(headers: "Headers") -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]


def _begin(httpx: ModuleType, request: "Request") -> Exchange | None:
    url, stream = request.url, request.stream
    body = request_body(next(iter(stream), b"")) if isinstance(stream, httpx.ByteStream) else NOT_STORED
    address = Address(url.scheme, url.host, url.port or default_port(url.scheme))
    return begin_http(address, request.method, url.raw_path.decode(), _pairs(request.headers), body)


def _answered(httpx: ModuleType, exchange: Exchange, step: Step) -> "Response":
    answer = answer_of(exchange.call, step)
    response: Response = httpx.Response(
        answer.status,
        headers=[(name.encode(), value.encode("latin-1", "replace")) for name, value in answer.headers],
        stream=replayed_stream(httpx, answer.body, None if answer.whole else answer.interrupt),
        extensions={"http_version": b"HTTP/1.1", "reason_phrase": answer.reason.encode()},
    )
    return response


def install(httpx: ModuleType) -> None:
    async def handle(asked: Invocation) -> "Response":
        exchange = _begin(httpx, asked.args[0] if asked.args else asked.kwargs["request"])
        if exchange and exchange.call.answer is not None:
            return _answered(httpx, exchange, await asked.answer(exchange.call))
        with sending(exchange):
            response: Response = await asked.proceed()
        if exchange:
            exchange.responded(response.status_code, response.reason_phrase, _pairs(response.headers))
            response.stream = copying_stream(httpx, response.stream, exchange)
        return response

    intercept(httpx.HTTPTransport, "handle_request", handle)
    intercept(httpx.AsyncHTTPTransport, "handle_async_request", handle)
