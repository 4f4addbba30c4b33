"""Captures calls on a sandbox's services: its commands and files, and whatever else the server is asked."""

import dataclasses
import io
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from ....schemas import BadInput, ProtocolFacts, Step, StepFields, returned_failure
from ...patching import Invocation, setting
from ...seam import Call
from ..sandboxes import Operation, admit_uploads, describe_uploads, keep_download, operation
from ._leases import check_lifetime, lease_of

_OWNER = "_tracemask_sandbox"
_COMMANDS = ("run", "run_in_session")
_WRITING = (*_COMMANDS, "write_files", "replace_contents", "replace_contents_detailed", "set_env")
_STEP_NAMES = {
    "run": "command",
    "run_in_session": "command",
    "write_files": "upload",
    "read_bytes_detailed": "download",
}
_CREDENTIALS = ("value", "credentials", "bindings")


def tag(sandbox: Any, *others: Any) -> None:
    """Note on each service which sandbox it belongs to, since the SDK does not."""
    for service in (sandbox._command_service, sandbox._filesystem_service, *others):
        setattr(service, _OWNER, (sandbox._sandbox_service, sandbox.id))


async def get_service(invocation: Invocation) -> Any:
    service = await invocation.proceed()
    tag(invocation.instance, service)
    return service


async def not_captured(invocation: Invocation) -> Any:
    raise BadInput("tracemask cannot record or gate OpenSandbox's isolated sessions. Use `commands` and `files`.")


async def on_server(invocation: Invocation) -> Any:
    """A call that is about sandboxes, and does not reach into one."""
    return await _step(invocation, inside=False)


async def diagnose(invocation: Invocation) -> Any:
    """A sandbox's logs can quote its files."""
    invocation.scope.handler.inherit_from(invocation.named()["sandbox_id"], "sandbox")
    return await on_server(invocation)


async def in_sandbox(invocation: Invocation) -> Any:
    return await _step(invocation, inside=True)


async def _enter(invocation: Invocation, method: str) -> None:
    if not hasattr(invocation.instance, _OWNER):
        raise BadInput(
            "tracemask cannot tell which sandbox this call is for. "
            "Keep the sandbox, and take its `commands` or `files` inside the run."
        )
    lease = await lease_of(invocation, *getattr(invocation.instance, _OWNER))
    if method in _WRITING:
        check_lifetime(invocation.scope.handler, lease)


async def _step(invocation: Invocation, *, inside: bool) -> Any:
    method, handler = invocation.original.__name__, invocation.scope.handler
    given = invocation.named()
    uploads = _read_uploads(invocation, given["entries"]) if method == "write_files" else []
    if operation.get() is not None and not handler.replaying:
        # A lazy backend can upload files of its own under any tool.
        admit_uploads(handler, uploads)
        if inside:
            await _enter(invocation, method)
        return await invocation.proceed()
    arguments = describe_uploads(uploads) if uploads else _arguments(given)
    with invocation.scope.begin("sandbox", _STEP_NAMES.get(method, method), arguments) as call:
        if call.answer is not None:
            result = _rebuilt(call, await invocation.answer(call))
            await _feed(invocation, given.get("handlers"), result)
            return result
        admit_uploads(handler, uploads)
        if inside:
            await _enter(invocation, method)
        with call.inside(), setting(operation, Operation()):
            result = await invocation.proceed()
        if method == "read_bytes_detailed":
            keep_download(call, given["path"], result.body, partial=bool(arguments.keys() - {"path"}))
        _finish(call, method, result)
        return result


def _read_uploads(invocation: Invocation, entries: list[Any]) -> list[tuple[str, bytes]]:
    """Streams are read once, so that the bytes which pass the gate are the bytes which are sent."""
    settled = []
    for entry in entries:
        data = entry.data.read() if isinstance(entry.data, io.IOBase) else entry.data
        settled.append(
            entry.model_copy(update={"data": data.encode(entry.encoding) if isinstance(data, str) else data})
        )
    invocation.change(entries=settled)
    return [(entry.path, entry.data or b"") for entry in settled]


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in given.items() if value is not None and name not in _CREDENTIALS}
    found.pop("handlers", None)
    if options := found.pop("opts", None):
        found |= options.model_dump(exclude_defaults=True, exclude={"envs"})
    return found


def _finish(call: Call, method: str, result: Any) -> None:
    error, code = returned_failure(result) if method in _COMMANDS else (None, getattr(result, "exit_code", None))
    if method in _COMMANDS and error is None and result.error is not None:
        error, _ = returned_failure({"error": f"{result.error.name}: {result.error.value}"})
    if hasattr(result, "endpoint") and hasattr(result, "headers"):
        result = result.model_copy(update={"headers": {}})  # They hold the endpoint's access token.
    # Code waits on these, so a twin must not redraw them.
    kept: ProtocolFacts = {}
    if type(running := getattr(result, "running", None)) is bool:
        kept["running"] = running
    if method == "ping" and type(result) is bool:
        kept["healthy"] = result
    skeleton: StepFields = {"exit_code": code} if type(code) is int else {}
    call.finish(result, error, {"protocol": kept} if kept else None, **skeleton)


def _rebuilt(call: Call, answer: Step) -> Any:
    result, protocol = call.handler.result(answer), answer.meta.get("protocol", {})
    if answer.exit_code is not None:
        result.exit_code = answer.exit_code
    if "running" in protocol:
        result.running = protocol["running"]
    return protocol.get("healthy", result)


async def _feed(invocation: Invocation, handlers: Any, execution: Any) -> None:
    """Give a replayed command's output to the callbacks that were passed with it."""
    for stream in ("stdout", "stderr"):
        if callback := getattr(handlers, f"on_{stream}", None):
            for line in getattr(execution.logs, stream):
                await invocation.done(callback(line))


class _Chunks:
    """A download that has been read whole, as either kind of stream."""

    def __init__(self, content: bytes, size: int) -> None:
        self._pieces = (content[start : start + size] for start in range(0, len(content), size))

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        return next(self._pieces)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if (piece := next(self._pieces, None)) is None:
            raise StopAsyncIteration
        return piece

    def close(self, *exception: object) -> None:
        self._pieces.close()

    async def aclose(self, *exception: object) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    __exit__, __aexit__ = close, aclose


async def download_stream(invocation: Invocation) -> Any:
    """The whole file becomes an artifact before any of it is handed over."""
    given = invocation.named()
    size = given.pop("chunk_size")
    whole = await invocation.done(invocation.instance.read_bytes_detailed(**given))
    return dataclasses.replace(whole, body=_Chunks(whole.body, size))
