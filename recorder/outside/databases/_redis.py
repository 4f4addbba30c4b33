"""Captures redis-py, sync and asyncio. A command is a step, and so is a whole pipeline."""

import functools
from collections.abc import Sequence

import redis

from ....schemas import Address, DriverFacts, Value
from ...patching import Original, also_outside, patch
from ...seam import replayer
from ._answers import Answer
from ._asking import ask, ask_async, not_captured
from ._requests import Errors, Request, removed

# redis-py's sync and asyncio clients and pipelines share no base class that has what we use.
Client = Value

_SCANS = ("SCAN", "HSCAN", "SSCAN", "ZSCAN")
_MODULES = frozenset({"FT", "JSON", "TS", "BF", "CF", "CMS", "TOPK", "TDIGEST"})
_WITH_PASSWORDS = ("AUTH", "HELLO", "MIGRATE", "ACL SETUSER", "SENTINEL SET")
_PASSWORD_SETTINGS = ("requirepass", "masterauth", "tls-key-file-pass", "tls-client-key-file-pass")
_ERRORS = Errors()


def _word(part: object) -> str:
    return part.decode(errors="replace") if isinstance(part, bytes) else str(part)


@functools.lru_cache(maxsize=512)
def _name(command: str) -> str:
    """A step's name is not sealed, so it is a command that the client knows."""
    word = command.upper().partition(" ")[0]
    if word.partition(".")[0] in _MODULES:
        return word.partition(".")[0]
    is_known = word.isalpha() and hasattr(redis.commands.CoreCommands, word.lower())
    return word if is_known or word in ("DEL", "ACL", "CLIENT", "CONFIG", "SCRIPT", "XGROUP", "XINFO") else "command"


def _command(args: Sequence[object]) -> list[Value]:
    words = [bytes(arg) if isinstance(arg, bytearray | memoryview) else arg for arg in args]
    start = " ".join(_word(word)[:20] for word in words[:2]).upper()
    sets_password = start.startswith("CONFIG SET") and any(_word(word).lower() in _PASSWORD_SETTINGS for word in words)
    if start.startswith(_WITH_PASSWORDS) or sets_password:
        return [words[0], *(removed(_word(word).lstrip("><")) for word in words[1:])]
    return words


def _address(client: Client) -> Address:
    options = getattr(client.connection_pool, "connection_kwargs", {})
    if "path" in options:
        return Address("redis", options["path"], None, str(options.get("db") or 0))
    return Address(
        "redis", options.get("host", "localhost"), int(options.get("port", 6379)), str(options.get("db") or 0)
    )


def _one(client: Client, args: Sequence[object]) -> Request:
    return Request("redis", _name(_word(args[0])[:40]), _address(client), lambda: {"command": _command(args)}, _ERRORS)


def _describe(request: Request, reply: Value) -> list[Answer]:
    facts = DriverFacts()
    if request.name in _SCANS and isinstance(reply, tuple):
        facts["last"] = reply[0] == 0
    elif request.name == "pipeline":
        facts["errors"] = {n: type(item).__name__ for n, item in enumerate(reply) if isinstance(item, Exception)}
        reply = [str(item) if isinstance(item, Exception) else item for item in reply]
    elif request.name in ("CONFIG", "ACL") and isinstance(reply, dict):
        reply = {k: removed(v) if v and _word(k) in (*_PASSWORD_SETTINGS, "passwords") else v for k, v in reply.items()}
    return [{"reply": reply, "protocol": facts}]


def _rebuild(pages: list[Answer]) -> Value:
    reply: Value = pages[0].get("reply")
    facts = pages[0].get("protocol", DriverFacts())
    if "last" in facts:
        # A twin's cursor is a mock, and only 0 ends a scan.
        return 0 if facts["last"] else reply[0] or 1, reply[1]
    for position, name in facts.get("errors", {}).items():
        cls = getattr(redis.exceptions, name, None)
        is_error = isinstance(cls, type) and issubclass(cls, redis.RedisError)
        reply[position] = (cls if cls and is_error else redis.ResponseError)(reply[position])
    return reply


def _all(pipeline: Client) -> Request:
    commands = [args for args, _ in pipeline.command_stack]
    return Request(
        "redis", "pipeline", _address(pipeline), lambda: {"commands": list(map(_command, commands))}, _ERRORS
    )


def _follow_watch(client: Client, request: Request) -> None:
    """In a replay. While a pipeline watches keys, it sends each command at once."""
    if replayer() and request.name in ("WATCH", "UNWATCH") and hasattr(client, "watching"):
        client.watching = request.name == "WATCH"


@also_outside
def _send(scope: object, original: Original, client: Client, /, *args: object, **options: object) -> object:
    request = _one(client, args)
    reply = ask(request, lambda: original(*args, **options), functools.partial(_describe, request), _rebuild)
    _follow_watch(client, request)
    return reply


@also_outside
async def _send_async(scope: object, original: Original, client: Client, /, *args: object, **options: object) -> object:
    request = _one(client, args)
    reply = await ask_async(
        request, lambda: original(*args, **options), functools.partial(_describe, request), _rebuild
    )
    _follow_watch(client, request)
    return reply


@also_outside
def _send_all(scope: object, original: Original, pipeline: Client, /, *args: object, **options: object) -> object:
    if not pipeline.command_stack and not pipeline.watching:
        return original(*args, **options)
    request = _all(pipeline)
    try:
        return ask(request, lambda: original(*args, **options), functools.partial(_describe, request), _rebuild)
    finally:
        if replayer():
            pipeline.reset()


@also_outside
async def _send_all_async(
    scope: object, original: Original, pipeline: Client, /, *args: object, **options: object
) -> object:
    if not pipeline.command_stack and not pipeline.watching:
        return await original(*args, **options)
    request = _all(pipeline)
    try:
        return await ask_async(
            request, lambda: original(*args, **options), functools.partial(_describe, request), _rebuild
        )
    finally:
        if replayer():
            await pipeline.reset()


def _subscribe(scope: object, original: Original, client: Client, /, *args: object, **options: object) -> object:
    not_captured(_address(client), "a Redis subscription")
    return original(*args, **options)


def _in_cluster(scope: object, original: Original, client: Client, /, *args: object, **options: object) -> object:
    node = client.get_default_node()
    not_captured(Address("redis", node.host, int(node.port), "0") if node else Address("redis"), "Redis Cluster")
    return original(*args, **options)


def install() -> None:
    for module, send, send_all in (
        ("redis.client", _send, _send_all),
        ("redis.asyncio.client", _send_async, _send_all_async),
    ):
        patch(f"{module}:Redis.execute_command", send)
        patch(f"{module}:Pipeline.immediate_execute_command", send)
        patch(f"{module}:Pipeline.execute", send_all)
        patch(f"{module}:PubSub.execute_command", _subscribe)
        patch(f"{module}:PubSub.parse_response", _subscribe)
    for module in ("redis.cluster", "redis.asyncio.cluster"):
        patch(f"{module}:RedisCluster.execute_command", _in_cluster)
        patch(f"{module}:RedisCluster.pipeline", _in_cluster)
