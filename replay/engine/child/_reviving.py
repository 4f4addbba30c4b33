"""Rebuilds the user's exceptions and clients. It imports nothing that a recording names, and runs no `__init__`."""

import builtins
import importlib
import logging
from typing import Any

from ....schemas import Failure, Opaque
from ._objects import find_class, revive

_HEAP_TYPE = 1 << 9
_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}


def client_for(value: Opaque) -> Any:
    """A model client, with the dummy key, or a logger, made anew. Any other lost value stays as it is."""
    package = value.module.split(".")[0]
    if package == "logging" and value.name.endswith("Logger"):
        return logging.getLogger()
    return getattr(importlib.import_module(package), value.name)() if value.name in _CLIENTS.get(package, ()) else value


def revive_error(failure: Failure) -> BaseException:
    cls = find_class(failure.module or "builtins", failure.type)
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
