"""Patches that call a function of ours in place of the original. Outside a run they pass each call on."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

import wrapt

from ..seam import current
from ._lookup import find, for_each_subclass, unsupported

Original = Callable[..., Any]
"""The function that was patched."""
Around = Callable[..., Any]
"""Called as `around(scope, original, instance, *args, **kwargs)`. `original` is already bound to the instance."""

_also_outside: set[Around] = set()


def also_outside(around: Around) -> Around:
    """Have this patch called outside a run too, where its scope is None."""
    _also_outside.add(around)
    return around


def _wrapper(around: Around) -> Callable[..., Any]:
    parameters = inspect.signature(around).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def wrapper(original: Original, instance: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        scope = current()
        if scope is None and around not in _also_outside:
            return original(*args, **kwargs)
        if not takes_any and (added := {name: value for name, value in kwargs.items() if name not in parameters}):
            # A later version of the library has more keywords. They go straight to the original.
            original = functools.partial(original, **added)
            kwargs = {name: value for name, value in kwargs.items() if name in parameters}
        return around(scope, original, instance, *args, **kwargs)

    return wrapper


def patch_attribute(owner: type, name: str, around: Around) -> None:
    """Patch a method of a class that is already at hand."""
    wrapt.wrap_function_wrapper(owner, name, _wrapper(around))


def patch(path: str, around: Around, takes: Iterable[str] = ()) -> None:
    """Patch the function or method at `package.module:Class.method`, which must have the parameters in `takes`."""
    original = find(path)
    module, _, name = path.partition(":")
    if missing := [parameter for parameter in takes if parameter not in inspect.signature(original).parameters]:
        raise unsupported(module, f"{module}.{name}({missing[0]}=...)")
    patched = wrapt.wrap_function_wrapper(module, name, _wrapper(around))
    if "." not in name:
        # The library's other modules may hold the function already, through `from module import name`.
        package = f"{module.partition('.')[0]}."
        for other in [found for key, found in sys.modules.copy().items() if key.startswith(package)]:
            if vars(other).get(name) is original:
                setattr(other, name, patched)


def patch_subclasses(base: type, methods: dict[str, Around]) -> None:
    """Patch methods in a class and in every class derived from it, now or later, such as a user's own back end."""
    if missing := [name for name in methods if not hasattr(base, name)]:
        raise unsupported(base.__module__, f"{base.__module__}.{base.__name__}.{missing[0]}")
    patched: set[tuple[type, str]] = set()

    def patch_one(cls: type) -> None:
        for name, around in methods.items():
            # An inherited method is patched already, unless it comes from a mixin that does not derive from `base`.
            owner = next(parent for parent in cls.__mro__ if name in vars(parent))
            if (cls, name) not in patched and (owner is cls or base not in owner.__mro__):
                patched.add((cls, name))
                setattr(cls, name, wrapt.FunctionWrapper(vars(owner)[name], _wrapper(around)))

    for_each_subclass(base, patch_one)


async def awaited(result: Any) -> Any:
    """The result of a callback that may be plain or async."""
    return await result if inspect.isawaitable(result) else result
