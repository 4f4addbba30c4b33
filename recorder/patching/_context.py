"""Lets an outer patch tell the patches under it what is going on."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")


@contextlib.contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a context variable this value for the length of a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
