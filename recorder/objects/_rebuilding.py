"""Puts a library's object together again. Only replay's child does so."""

from collections.abc import Callable

from ...schemas import Instance, Value
from . import _pandas, _polars, _sqlalchemy, _sqlite

_BY_LIBRARY: dict[str, Callable[[str, dict[str, Value]], object]] = {
    "pandas": _pandas.rebuild,
    "polars": _polars.rebuild,
    "sqlalchemy": _sqlalchemy.rebuild,
    "sqlite3": _sqlite.rebuild,
}


def is_of_library(stored: Instance) -> bool:
    return stored.module in _BY_LIBRARY and stored.kind in ("frame", "row", "container")


def rebuild_object(stored: Instance, fields: dict[str, Value]) -> object:
    """For one that `is_of_library`. `fields` are its own, already live."""
    return _BY_LIBRARY[stored.module](stored.name, fields)
