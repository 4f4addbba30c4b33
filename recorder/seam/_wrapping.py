"""Wraps a function of any of Python's four kinds so that each call is a step."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any

from ._handler import Call

Opening = Callable[[tuple[object, ...], dict[str, object]], AbstractContextManager[Call] | None]
"""Begins the step for a call's arguments; None outside a run. Leaving the block ends the step."""
Closing = Callable[[Call, object], None]


def argument_namer(
    function: Callable[..., Any],
) -> Callable[[tuple[object, ...], dict[str, object]], dict[str, object]]:
    """Names a call's arguments, much faster than `Signature.bind`. `self` and `cls` are left out."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else None

    def named(args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        arguments = dict(zip(names, args, strict=False))
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        arguments.update(kwargs)
        if receiver:
            arguments.pop(receiver, None)
        return arguments

    return named


def with_arguments(
    function: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object], changed: dict[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """A call's arguments with some replaced, by the names that `argument_namer` gives them."""
    signature = inspect.signature(function)
    bound = signature.bind_partial(*args, **kwargs)
    named = {name for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
    bound.arguments.update({name: value for name, value in changed.items() if name in named})
    return bound.args, bound.kwargs | {name: value for name, value in changed.items() if name not in named}


def wrap(function: Callable[..., Any], opening: Opening, closing: Closing) -> Any:
    """A generator's output is the list of what it yielded."""

    def start(call: Call, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        if call.changed:
            args, kwargs = with_arguments(function, args, kwargs, call.changed)
        return function(*args, **kwargs)

    def plain(*args: object, **kwargs: object) -> Any:
        step = opening(args, kwargs)
        if step is None:
            return function(*args, **kwargs)
        with step as call:
            if call.answer is not None:
                return call.result()
            with call.inside():
                result = start(call, args, kwargs)
            closing(call, result)
            return result

    async def coroutine(*args: object, **kwargs: object) -> Any:
        step = opening(args, kwargs)
        if step is None:
            return await function(*args, **kwargs)
        with step as call:
            if call.answer is not None:
                return await call.result_async()
            with call.inside():
                result = await start(call, args, kwargs)
            closing(call, result)
            return result

    def generator(*args: object, **kwargs: object) -> Generator[Any, Any, Any]:
        step = opening(args, kwargs)
        if step is None:
            return (yield from function(*args, **kwargs))
        with step as call:
            if call.answer is not None:
                yield from call.handler.revive(call.take_answer().output) or ()
                call.handler.result(call.answer)
                return None
            items: list[object] = []
            source, sent = start(call, args, kwargs), None
            try:
                while True:
                    with call.inside():
                        items.append(source.send(sent))
                    sent = yield items[-1]
            except StopIteration as stop:
                closing(call, items)
                return stop.value
            except BaseException as error:
                with call.inside():
                    source.close()
                call.fail(error, output=items)
                raise

    async def async_generator(*args: object, **kwargs: object) -> AsyncIterator[Any]:
        step = opening(args, kwargs)
        if step is None:
            async for item in function(*args, **kwargs):
                yield item
            return
        with step as call:
            if call.answer is not None:
                for item in call.handler.revive((await call.take_answer_async()).output) or ():
                    yield item
                call.handler.result(call.answer)
                return
            items: list[object] = []
            source = start(call, args, kwargs)
            try:
                while True:
                    with call.inside():
                        items.append(await anext(source))
                    yield items[-1]
            except StopAsyncIteration:
                closing(call, items)
            except BaseException as error:
                with call.inside():
                    await source.aclose()
                call.fail(error, output=items)
                raise

    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(async_generator)
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(generator)
    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(coroutine)
    return functools.wraps(function)(plain)
