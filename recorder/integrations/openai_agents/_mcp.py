"""MCP servers, the SDK's and a user's own. Replay starts and contacts none: connecting and listing are steps too."""

from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from ....schemas import UNKNOWN_TOOL, Value, returned_failure, skeleton_token
from ...outside import accounted_for
from ...patching import Original, patch_subclasses
from ...seam import Call, Scope, finish_tool
from ._tools import hidden

_REQUESTS = ("connect", "list_prompts", "get_prompt", "list_resources", "list_resource_templates", "read_resource")
_direct: ContextVar[Call | None] = ContextVar("tracemask_agents_mcp_call", default=None)


def _nested(scope: Scope) -> bool:
    """Whether this is an inner call of a request: a subclass is calling `super()`, or a proxy its server."""
    return scope.call is not None and (scope.call.kind == "mcp" or scope.call is _direct.get())


def _request(name: str) -> Callable[..., Any]:
    async def request(scope: Scope, original: Original, server: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _nested(scope):
            return await original(*args, **kwargs)
        # A server's name can be its command line or address, which is payload.
        input: dict[str, Value] = {"server": server._error_name, **({"args": args} if args else {}), **kwargs}
        with scope.begin("mcp", name, input) as call:
            if call.answer is not None:
                return await call.result_async()
            with call.inside():
                result = await original(*args, **kwargs)
            call.finish(result)
            return result

    return request


async def _list_tools(scope: Scope, original: Original, server: Any, /, *args: Any, **kwargs: Any) -> Any:
    from mcp.types import Tool

    if _nested(scope):
        return await original(*args, **kwargs)
    with scope.begin("mcp", "list_tools", {"server": server._error_name}) as call:
        if call.answer is not None:
            names = await call.result_async()
            # A twin has no `wire`. The names are enough there, as no model reads the schemas.
            bare = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
            return [Tool.model_validate(tool) for tool in call.answer.meta.get("wire") or bare]
        with call.inside():
            tools = await original(*args, **kwargs)
        exact = [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in tools]
        call.finish([tool.name for tool in tools], meta={"wire": exact})
        return tools


async def _call_tool(scope: Scope, original: Original, _: object, /, *args: Any, **kwargs: Any) -> Any:
    found = hidden.get()
    if found is not None and found.from_mcp and scope.call is found.call:
        # The SDK drops `isError` before the result reaches the open step.
        with accounted_for():
            result = await original(*args, **kwargs)
        found.failure = returned_failure(result)[0]
        return result
    if _nested(scope):
        return await original(*args, **kwargs)
    given = dict(zip(("tool_name", "arguments"), args, strict=False)) | kwargs
    with scope.begin("tool", skeleton_token(given.get("tool_name")) or UNKNOWN_TOOL, given.get("arguments")) as call:
        if call.answer is not None:
            return await call.result_async()
        token = _direct.set(call)
        try:
            with call.inside(), accounted_for():
                result = await original(*args, **kwargs)
        finally:
            _direct.reset(token)
        finish_tool(call, result)
        return result


async def _cleanup(scope: Scope, original: Original, _: object, /, *args: Any, **kwargs: Any) -> Any:
    return None if scope.handler.replaying else await original(*args, **kwargs)


def install(servers: ModuleType) -> None:
    special = {"list_tools": _list_tools, "call_tool": _call_tool, "cleanup": _cleanup}
    patch_subclasses(servers.MCPServer, {**{name: _request(name) for name in _REQUESTS}, **special})
