"""Rebuilds the user's objects and exceptions. It imports nothing that a recording names, and runs no `__init__`."""

import builtins
import dataclasses
import enum
import gc
import importlib
import logging
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

from ....schemas import Failure, Instance, Opaque, Value

_CONTAINERS: dict[str, Any] = {
    "OrderedDict": OrderedDict,
    "Counter": Counter,
    "deque": deque,
    "defaultdict": lambda items: defaultdict(None, items),
}
_HEAP_TYPE = 1 << 9
_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}


def _class(module: str, name: str) -> type | None:
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if isinstance(found, type):
        return found
    # Defined inside a function, or in a module that has another name now.
    classes = [c for c in gc.get_objects() if isinstance(c, type) and name in (c.__qualname__, c.__name__)]
    return next((c for c in classes if c.__module__ == module), classes[0] if len(classes) == 1 else None)


def revive(value: Value) -> Any:
    classes: dict[tuple[str, str], type | None] = {}

    def live(value: Value) -> Any:
        if isinstance(value, dict):
            return {live(key): live(item) for key, item in value.items()}
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(map(live, value))
        if not isinstance(value, Instance):
            return value
        fields = live(value.fields)
        if value.kind == "container":
            return _CONTAINERS.get(value.name, dict)(fields["items"])
        if (value.module, value.name) not in classes:
            classes[value.module, value.name] = _class(value.module, value.name)
        return _instance(classes[value.module, value.name], fields)

    return live(value)


def _instance(cls: Any, fields: dict[str, Any]) -> Any:
    if cls and issubclass(cls, enum.Enum):
        # A mock need not be a member.
        members = list(cls)
        return next(
            (m for m in members if m.value == fields["value"]),
            members[sum(str(fields["value"]).encode()) % len(members)],
        )
    if cls and issubclass(cls, BaseModel):
        return cls.model_construct(**fields)
    if cls and issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return tuple.__new__(cls, fields.values())
    if isinstance(cls, type) and dataclasses.is_dataclass(cls):
        made = object.__new__(cls)
        for name, item in fields.items():
            object.__setattr__(made, name, item)
        return made
    return SimpleNamespace(**fields)


def client_for(value: Opaque) -> Any:
    """A model client, with the dummy key, or a logger, made anew. Any other lost value stays as it is."""
    package = value.module.split(".")[0]
    if package == "logging" and value.name.endswith("Logger"):
        return logging.getLogger()
    return getattr(importlib.import_module(package), value.name)() if value.name in _CLIENTS.get(package, ()) else value


def revive_error(failure: Failure) -> BaseException:
    cls = _class(failure.module or "builtins", failure.type)
    if cls is None or not issubclass(cls, BaseException):
        known = (getattr(builtins, name, None) for name in failure.bases)
        base = next((c for c in known if isinstance(c, type) and issubclass(c, BaseException)), Exception)
        cls = type(failure.type, (base,), {"__module__": failure.module})
    error = _error(cls, failure)
    try:
        faithful = str(error) == failure.message
    except Exception:
        faithful = False
    if not faithful:
        body = {"__module__": cls.__module__, "__str__": lambda _: failure.message}
        error = _error(type(cls.__name__, (cls,), body), failure)
    return error


def _error(cls: Any, failure: Failure) -> BaseException:
    args = revive(failure.args)
    # The nearest base that is laid out in C, as Python's own exceptions and psycopg2's are.
    bases = [c for c in cls.__mro__ if c.__module__ == "builtins" or not c.__flags__ & _HEAP_TYPE]
    builtin: Any = next(c for c in bases if issubclass(c, BaseException))
    try:
        error: BaseException = builtin.__new__(cls, *args)
        builtin.__init__(error, *args)
    except TypeError:
        # Some classes, such as pydantic's ValidationError, cannot be made from Python.
        base = ValueError if issubclass(cls, ValueError) else Exception
        error = type(cls.__name__, (base,), {"__module__": cls.__module__})(failure.message)
    vars(error).update(revive(failure.attributes))
    return error
