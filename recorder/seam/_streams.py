"""Records what a generator yields, also one that an agent returns for its framework to drain."""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import ExitStack, aclosing
from typing import Any

from ._handler import Call

Closing = Callable[[Call, object], None]

_HOLDERS = {"starlette": "body_iterator", "flask": "response", "openai": "_iterator", "anthropic": "_iterator"}
"""By package: where its response or its stream keeps the generator."""


def yielding(call: Call, source: Generator[Any, Any, Any], closing: Closing) -> Generator[Any, Any, Any]:
    """The step's output is the list of what it yielded."""
    items: list[object] = []
    sent = None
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


async def yielding_async(call: Call, source: AsyncGenerator[Any], closing: Closing) -> AsyncGenerator[Any]:
    items: list[object] = []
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


def _is_stream(value: object) -> bool:
    return inspect.isgenerator(value) or inspect.isasyncgen(value)


def _holder_of(result: object) -> str | None:
    packages = (cls.__module__.partition(".")[0] for cls in type(result).__mro__)
    name = next((_HOLDERS[package] for package in packages if package in _HOLDERS), None)
    return name if name and _is_stream(getattr(result, "__dict__", {}).get(name)) else None


def stream_in(result: object) -> Any:
    """The generator that a result is or holds. None if there is none."""
    if _is_stream(result):
        return result
    name = _holder_of(result)
    return name and getattr(result, name)


def ended_when_drained(result: Any, call: Call, step: ExitStack, closing: Closing) -> Any:
    """The result, whose stream now ends the step: when it is drained, closed or dropped."""
    source, rest = stream_in(result), step.pop_all()
    drained = (_drained_async if inspect.isasyncgen(source) else _drained)(rest, call, source, closing)
    # A generator that was never started runs none of its code when it is dropped.
    weakref.finalize(drained, rest.__exit__, GeneratorExit, GeneratorExit(), None)
    if source is result:
        return drained
    setattr(result, _holder_of(result) or "", drained)
    return result


def _drained(step: ExitStack, call: Call, source: Any, closing: Closing) -> Generator[Any, Any, Any]:
    with step.pop_all():
        return (yield from yielding(call, source, closing))


async def _drained_async(step: ExitStack, call: Call, source: Any, closing: Closing) -> AsyncGenerator[Any]:
    with step.pop_all():
        async with aclosing(yielding_async(call, source, closing)) as items:
            async for item in items:
                yield item
