"""Objects of the user's own plain classes."""

import dataclasses
import functools
import sys
import types

from ...schemas import Value, is_library

_HARMLESS_BASES = ("abc", "typing", "collections.abc")

own_packages: set[str] = set()
"""Those of agents that are installed, and so lie among the libraries."""


@functools.lru_cache(maxsize=4096)
def _is_users(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if cls.__module__ == "__main__" or cls.__module__.partition(".")[0] in own_packages:
        return True
    return isinstance(file, str) and file.endswith(".py") and not is_library(file)


def is_plain(cls: type) -> bool:
    """Whether all of an object's state is in attributes that the user's code set."""
    bases = cls.__mro__[:-1]
    return cls is types.SimpleNamespace or (
        _is_users(cls)
        and not dataclasses.is_dataclass(cls)
        and all(_is_users(base) or base.__module__ in _HARMLESS_BASES for base in bases)
    )


@functools.lru_cache(maxsize=4096)
def _slots(cls: type) -> list[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType) and name != "__dict__"]


def attributes(value: object) -> dict[str, Value]:
    """No property and no `__getattr__` is called."""
    found: dict[str, Value] = {}
    cls: type = type(value)
    for name in ("__dict__", *_slots(cls)):
        try:
            item = object.__getattribute__(value, name)
        except AttributeError:
            continue
        found |= item if name == "__dict__" else {name: item}
    return found
