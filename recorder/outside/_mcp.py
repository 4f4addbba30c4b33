"""The `mcp` package's own client. Each request is a step, and a replay starts and contacts no server."""

import os
from types import ModuleType, SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from ...schemas import Address, StepMeta, Value, snapshot
from ..patching import Interceptor, Invocation, Original, UnsupportedVersion, find, intercept, patch
from ..seam import Scope
from ._steps import accounted_for, begin_outside, end_outside, outside_scope, outside_step_async

# A step's name is skeleton, and a request can name any method.
_METHODS = frozenset(
    """initialize server/discover ping tools/list tools/call prompts/list prompts/get resources/list resources/read
    resources/templates/list resources/subscribe resources/unsubscribe completion/complete logging/setLevel""".split()  # noqa: SIM905
)


async def _step(asked: Invocation, method: str, parameters: Value) -> Any:
    # A server in this process is the agent's own code, and is executed.
    over_a_wire = type(asked.instance._dispatcher).__name__ != "DirectDispatcher"
    scope = outside_scope("mcp") if over_a_wire else None
    if scope is None:
        return await asked.proceed()
    name, input = method if method in _METHODS else "request", scope.handler.scrubber.tree(parameters)
    call = begin_outside(scope, "mcp", name, input)
    if call is None:
        return await asked.proceed()
    if call.answer is not None:
        result = await call.result_async()
        version = call.answer.meta.get("protocol", {}).get("version")
        return _handshake(method, version) if version and "wire" not in call.answer.meta else result
    try:
        with call.inside():
            result = await asked.proceed()
    except BaseException as error:
        end_outside(call, error=error)
        raise
    # A twin drops `wire`, and so a replay can tell that the handshake is a mock.
    version = _version(method, result)
    meta: StepMeta = {"protocol": {"version": version}, "wire": True} if version else {}
    end_outside(call, lambda: scope.handler.scrubber.tree(snapshot(result)), meta=meta)
    return result


def _version(method: str, result: Any) -> str | None:
    """The version of the protocol that a handshake agreed on. The client refuses a mock of it."""
    if method == "initialize":
        offered, known = [result.protocol_version], find("mcp.client.session:HANDSHAKE_PROTOCOL_VERSIONS")
    elif method == "server/discover":
        offered, known = result.get("supportedVersions") or [], find("mcp.client.session:MODERN_PROTOCOL_VERSIONS")
    else:
        return None
    return next((version for version in reversed(known) if version in offered), None)


def _handshake(method: str, version: str) -> object:
    """A twin's: the least that a server can say."""
    if method == "server/discover":
        return {"supportedVersions": [version], "capabilities": {}}
    reply = {"protocolVersion": version, "capabilities": {}, "serverInfo": {"name": "replay", "version": "0"}}
    return find("mcp.types:InitializeResult").model_validate(reply)


async def _send_request(asked: Invocation) -> Any:
    request = asked.named()["request"].model_dump(by_alias=True, mode="json", exclude_none=True)
    parameters = {name: value for name, value in request.get("params", {}).items() if name != "_meta"}
    return await _step(asked, request["method"], None if request["method"] == "initialize" else parameters)


async def _call_tool(asked: Invocation) -> Any:
    """One step with the listing of tools that it may ask for, since whether it does depends on earlier runs."""
    given = asked.named()
    return await _step(asked, "tools/call", {"name": given["name"], "arguments": given["arguments"]})


async def _send_discover(asked: Invocation) -> Any:
    return await _step(asked, "server/discover", None)


async def _send_notification(asked: Invocation) -> Any:
    return None if asked.scope.handler.replaying else await asked.proceed()


def _over_http(labels: bool) -> Interceptor:
    async def carry(asked: Invocation) -> Any:
        """These requests only carry the steps above."""
        if labels:
            url = urlsplit(asked.instance.url)
            port = url.port or (443 if url.scheme == "https" else 80)
            asked.scope.handler.touch(Address(url.scheme, url.hostname or "", port))
        with accounted_for():
            return await asked.proceed()

    return carry


class _NoProcess(SimpleNamespace):
    """A server that says nothing."""

    def __init__(self) -> None:
        import anyio

        self.said, self.stdout = anyio.create_memory_object_stream[bytes]()
        self.stdin, self.heard = anyio.create_memory_object_stream[bytes](float("inf"))


async def _start_server(_: Scope, original: Original, __: object, /, **options: Any) -> object:
    scope = outside_scope("mcp")
    if scope is None:
        with accounted_for():
            return await original(**options)
    scrubber = scope.handler.scrubber
    scrubber.remember_variables((options.get("env") or {}).items())
    input = {"args": scrubber.command([os.path.basename(options["command"]), *options["args"]])}
    return await outside_step_async(
        scope, "mcp", "start", input, lambda: original(**options), lambda _: None, lambda _: _NoProcess()
    )


async def _stop_server(_: Scope, original: Original, __: object, process: object, /) -> None:
    if isinstance(process, _NoProcess):
        for stream in vars(process).values():
            stream.close()
    else:
        await original(process)


def install_mcp(mcp: ModuleType) -> None:
    # In a release without these, a server is still recorded as the process or the HTTP requests that it is.
    try:
        session, transport = mcp.ClientSession, find("mcp.client.streamable_http:StreamableHTTPTransport")
        for path in ("session:ClientSession.send_discover", "stdio:_stop_server_process"):
            find(f"mcp.client.{path}")
    except UnsupportedVersion:
        return
    for interceptor in (_send_request, _call_tool, _send_discover, _send_notification):
        intercept(session, interceptor.__name__.removeprefix("_"), interceptor)
    for name in ("_handle_post_request", "handle_get_stream", "terminate_session"):
        intercept(transport, name, _over_http(labels=name == "_handle_post_request"))
    patch("mcp.client.stdio:_create_platform_compatible_process", _start_server)
    patch("mcp.client.stdio:_stop_server_process", _stop_server)
