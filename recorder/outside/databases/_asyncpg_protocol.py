"""Captures asyncpg at its protocol, where connections, prepared statements, cursors and pools all arrive."""

import functools
import re
from collections.abc import Iterator

import asyncpg

from ....schemas import Value
from ...patching import Original, also_outside, patch
from ._answers import Answer
from ._asking import ask_async, not_captured
from ._pages import Result, output_of, pages_of, results_of, tag_of
from ._postgres import NOWHERE
from ._requests import Errors, ParameterSets, Request, statement

# asyncpg's protocol and statement state are compiled classes of its own, with no types.
Protocol = Value
State = Value

# The number in the name of a savepoint depends on what else the process has done.
_NUMBERED = re.compile(r"__asyncpg_(savepoint|portal)_[0-9a-f]+__")


class _Errors(Errors):
    def __init__(self, protocol: Protocol, text: str, preparing: bool) -> None:
        self._protocol, self._text, self._preparing = protocol, text, preparing

    def describe(self, error: BaseException) -> Answer:
        output: Answer = {"protocol": {"closed": not self._protocol.is_connected(), "preparing": self._preparing}}
        if isinstance(error, asyncpg.PostgresError):
            output["protocol"]["code"] = getattr(error, "sqlstate", "")
        return output

    def restore(self, error: BaseException, output: Answer) -> BaseException:
        facts = output.get("protocol", {})
        self._protocol.follow(request_of(self._protocol, self._text), failed=True)
        if facts.get("closed"):
            self._protocol.abort()
        if "code" in facts:
            vars(error)["sqlstate"] = facts["code"]
        return error


def request_of(
    protocol: Protocol, text: str, args: object = None, *, name: str | None = None, preparing: bool = False
) -> Request:
    where = getattr(protocol, "tracemask_address", NOWHERE)
    return statement(where, text, args, _Errors(protocol, text, preparing), name=name)


def _result(state: State | None, status: bytes | str | None) -> Result:
    text = status.decode() if isinstance(status, bytes) else status or ""
    count = text.rpartition(" ")[2]
    result = Result(rowcount=int(count) if count.isdigit() else -1, facts={"tag": tag_of(text)})
    if attributes := state and state._get_attributes():
        result.columns = [attribute.name for attribute in attributes]
        result.facts["types"] = [attribute.type.oid for attribute in attributes]
    return result


def _pages(request: Request, state: State, records: Value, status: bytes | None, done: bool = True) -> Iterator[Answer]:
    result = _result(state, status)
    result.facts["last"] = bool(done)
    return pages_of(request, result, map(tuple, records or ()))


async def _read(request: Request, protocol: Protocol, state: State, send: Original, return_extra: bool) -> object:
    """`send` returns the records, the status, and whether there are no more."""
    found = await ask_async(
        request,
        send,
        lambda found: _pages(request, state, *found),
        lambda pages: protocol.answer(request, state, results_of(request, pages)[0]),
    )
    return found if return_extra else found[0]


@also_outside
async def _bind_execute(
    scope: object,
    original: Original,
    protocol: Protocol,
    /,
    state: State,
    args: object,
    portal_name: str,
    limit: int,
    return_extra: bool,
    timeout: object,
) -> object:
    send = functools.partial(original, state, args, portal_name, limit, True, timeout)
    return await _read(request_of(protocol, state.query, args), protocol, state, send, return_extra)


@also_outside
async def _fetch(
    scope: object,
    original: Original,
    protocol: Protocol,
    /,
    state: State,
    portal_name: str,
    limit: int,
    return_extra: bool,
    timeout: object,
) -> object:
    send = functools.partial(original, state, portal_name, limit, True, timeout)
    return await _read(request_of(protocol, state.query, name="FETCH"), protocol, state, send, return_extra)


@also_outside
async def _bind(
    scope: object, original: Original, protocol: Protocol, state: State, args: object, /, *rest: object
) -> object:
    request = request_of(protocol, state.query, args)
    return await ask_async(
        request,
        lambda: original(state, args, *rest),
        lambda _: [output_of(request, _result(state, None))],
        lambda _: None,
    )


@also_outside
async def _bind_execute_many(
    scope: object, original: Original, protocol: Protocol, /, state: State, args: Value, **options: object
) -> object:
    sets = ParameterSets(args)
    request, returning = request_of(protocol, state.query, sets), options.get("return_rows")
    return await ask_async(
        request,
        lambda: original(state, sets.for_driver(), **options),
        lambda records: _pages(request, state, records, None),
        lambda pages: protocol.answer(request, state, results_of(request, pages)[0])[0] if returning else None,
    )


@also_outside
async def _query(scope: object, original: Original, protocol: Protocol, query: str, /, *rest: object) -> object:
    request = request_of(protocol, _NUMBERED.sub(r"\1", query))

    def rebuild(pages: list[Answer]) -> str:
        protocol.follow(request)
        return results_of(request, pages)[0].status

    return await ask_async(
        request, lambda: original(query, *rest), lambda status: [output_of(request, _result(None, status))], rebuild
    )


@also_outside
async def _prepare(
    scope: object, original: Original, protocol: Protocol, name: str, query: str, /, *rest: object, **options: object
) -> object:
    """A connection prepares a statement once, so this is a step only if it fails."""
    try:
        return await original(name, query, *rest, **options)
    except Exception as error:
        failure = error

    async def fail() -> None:
        raise failure

    await ask_async(request_of(protocol, query, preparing=True), fail, lambda _: (), lambda _: None)
    raise failure


def _copy(scope: object, original: Original, protocol: Protocol, /, *args: object, **kwargs: object) -> object:
    not_captured(getattr(protocol, "tracemask_address", NOWHERE), "COPY")
    return original(*args, **kwargs)


def patch_protocol(path: str) -> None:
    for method, around in {
        "prepare": _prepare,
        "bind_execute": _bind_execute,
        "bind_execute_many": _bind_execute_many,
        "bind": _bind,
        "execute": _fetch,
        "query": _query,
        "copy_in": _copy,
        "copy_out": _copy,
    }.items():
        patch(f"{path}.{method}", around)
