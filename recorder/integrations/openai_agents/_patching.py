"""Puts our code around the SDK's. A patch acts only inside a run, and installing it notices a missing seam."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

import wrapt

from ...seam import Scope, current

Around = Callable[..., Any]
"""Called as `around(scope, original, instance, *args, **kwargs)`. `original` is already bound to the instance."""


class MissingSeam(Exception):
    """This version of the SDK lacks something that we patch or rely on."""


def find(path: str) -> Any:
    """What `module:attribute.attribute` names, in the `agents` package."""
    module, _, attributes = path.partition(":")
    try:
        found: Any = importlib.import_module(f"agents.{module}")
        for name in attributes.split("."):
            found = getattr(found, name)
    except (ImportError, AttributeError):
        raise MissingSeam(f"agents.{module}.{attributes}") from None
    return found


_also_outside: set[Around] = set()


def also_outside(around: Around) -> Around:
    """Call this patch outside a run too, with no scope, so that it can say why something that we sealed stays shut."""
    _also_outside.add(around)
    return around


def _wrapper(around: Around) -> Callable[..., Any]:
    def wrapper(original: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        scope: Scope | None = current()
        if scope is None and around not in _also_outside:
            return original(*args, **kwargs)
        return around(scope, original, instance, *args, **kwargs)

    return wrapper


def patch(path: str, around: Around, takes: Iterable[str] = ()) -> None:
    """Patch a function or method, which must have the parameters in `takes`."""
    original = find(path)
    if missing := [name for name in takes if name not in inspect.signature(original).parameters]:
        raise MissingSeam(f"the parameter {missing[0]} of agents.{path.replace(':', '.')}")
    module, _, name = path.partition(":")
    patched = wrapt.wrap_function_wrapper(f"agents.{module}", name, _wrapper(around))
    if "." not in name:
        # The SDK's modules import each other's functions by name.
        for other in [found for key, found in list(sys.modules.items()) if key.startswith("agents.")]:
            if vars(other).get(name) is original:
                setattr(other, name, patched)


def patch_family(base: type, methods: dict[str, Around]) -> None:
    """Patch methods in a class and in every class derived from it, now or later, such as a user's own back end."""
    if missing := [name for name in methods if not hasattr(base, name)]:
        raise MissingSeam(f"{base.__module__}.{base.__name__}.{missing[0]}")
    patched: set[tuple[type, str]] = set()
    earlier = vars(base).get("__init_subclass__")

    def patch_one(cls: type) -> None:
        for name, around in methods.items():
            # A method that comes from a mixin outside the family is patched where it joins.
            owner = next(parent for parent in cls.__mro__ if name in vars(parent))
            if (cls, name) not in patched and (owner is cls or base not in owner.__mro__):
                patched.add((cls, name))
                setattr(cls, name, wrapt.FunctionWrapper(vars(owner)[name], _wrapper(around)))
        children: list[type] = type.__subclasses__(cls)
        for child in children:
            patch_one(child)

    def derived(cls: Any, /, **options: Any) -> None:
        inherited = earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__  # type: ignore[arg-type]
        inherited(**options)
        patch_one(cls)

    patch_one(base)
    base.__init_subclass__ = classmethod(derived)  # type: ignore[assignment, method-assign]


async def awaited(result: Any) -> Any:
    """The SDK accepts plain and async callbacks alike."""
    return await result if inspect.isawaitable(result) else result
