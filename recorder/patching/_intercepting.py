"""Patches a method so that one piece of code serves its sync and async forms."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from ...schemas import Step
from ..seam import Call, Scope, current
from ._lookup import require

T = TypeVar("T")
_PATCHED = "__tracemask_patched__"


@dataclass(repr=False)
class Invocation:
    """One call of a patched method, inside a run."""

    scope: Scope
    original: Callable[..., Any]
    instance: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    is_async: bool

    async def done(self, started: Any) -> Any:
        """Await a call's result if the patched method is async. A sync one has its result already."""
        return await started if self.is_async else started

    async def proceed(self) -> Any:
        return await self.done(self.original(self.instance, *self.args, **self.kwargs))

    async def answer(self, call: Call) -> Step:
        return await call.take_answer_async() if self.is_async else call.take_answer()

    def named(self) -> dict[str, Any]:
        """The arguments by name, with their defaults."""
        return dict(list(self._bound().arguments.items())[1:])

    def change(self, **arguments: Any) -> None:
        bound = self._bound()
        bound.arguments.update(arguments)
        self.args, self.kwargs = bound.args[1:], bound.kwargs

    def _bound(self) -> inspect.BoundArguments:
        bound = inspect.signature(self.original).bind(self.instance, *self.args, **self.kwargs)
        bound.apply_defaults()
        return bound


Interceptor = Callable[[Invocation], Coroutine[Any, Any, Any]]
"""Replaces a method inside a run. It awaits only its `Invocation`, so for a sync method it needs no event loop."""


def without_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never really waits."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    except RuntimeError as error:
        if str(error) == "coroutine raised StopIteration" and error.__cause__:
            raise error.__cause__ from None
        raise
    coroutine.close()
    raise RuntimeError("a sync method's interceptor waited for an event loop")


def replace(owner: Any, name: str, wrapping: Callable[[Any], Any]) -> None:
    """Replace a function, a class method or a property's getter, once."""
    found = require(owner, name)
    original: Any = found.fget if isinstance(found, property) else getattr(found, "__func__", found)
    if getattr(original, _PATCHED, None) is original:
        return
    wrapper: Any = functools.wraps(original)(wrapping(original))
    setattr(wrapper, _PATCHED, wrapper)
    if isinstance(found, property):
        wrapper = found.getter(wrapper)
    setattr(owner, name, classmethod(wrapper) if isinstance(found, classmethod) else wrapper)


def intercept(owner: Any, name: str, interceptor: Interceptor) -> None:
    """Inside a run, have `interceptor` called in place of a sync or async method."""

    def wrapping(original: Any) -> Any:
        def plain(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (scope := current()) is None:
                return original(instance, *args, **kwargs)
            return without_loop(interceptor(Invocation(scope, original, instance, args, kwargs, is_async=False)))

        async def coroutine(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (scope := current()) is None:
                return await original(instance, *args, **kwargs)
            return await interceptor(Invocation(scope, original, instance, args, kwargs, is_async=True))

        return coroutine if inspect.iscoroutinefunction(original) else plain

    replace(owner, name, wrapping)
