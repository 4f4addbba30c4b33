"""Chooses how a live object is taken apart."""

import functools
from collections.abc import Callable

from ...schemas import Instance, Value, has_stored_form
from ..credentials import REMOVED, Scrubber, may_name_credential
from . import _pandas, _polars, _sqlalchemy, _sqlite
from ._plain import attributes, is_plain

Describer = Callable[[object], Instance | None]

_BY_LIBRARY: dict[str, Describer] = {
    "pandas": _pandas.describe,
    "polars": _polars.describe,
    "sqlalchemy": _sqlalchemy.describe,
    "sqlite3": _sqlite.describe,
}
_LIBRARIES_DATA = ("DataFrame", "Series", "Row", "RowMapping", "NAType")
_LEVELS_CHECKED = 3


@functools.lru_cache(maxsize=4096)
def _describer(cls: type) -> Describer | None:
    if _sqlalchemy.is_mapped(cls):
        return _mapped
    return _plain if is_plain(cls) else _BY_LIBRARY.get(str(cls.__module__).partition(".")[0])


def describe_object(value: object) -> Instance | None:
    cls: type = type(value)
    describer = _describer(cls)
    return describer(value) if describer else None


def _mapped(value: object) -> Instance:
    instance = _sqlalchemy.describe_mapped(value)
    instance.fields.update(_without_credentials(instance.fields))
    return instance


def _plain(value: object) -> Instance | None:
    """An object that holds something live, such as a connection, is a part of the program and not its data."""
    cls, fields = type(value), attributes(value)
    if not all(_is_data(item, _LEVELS_CHECKED) for item in fields.values()):
        return None
    return Instance("object", cls.__module__, cls.__qualname__, _without_credentials(fields))


def _is_data(value: object, levels: int) -> bool:
    if has_stored_form(value):
        return True
    cls: type = type(value)
    describer = _describer(cls)
    if describer is _plain:
        return not levels or all(_is_data(item, levels - 1) for item in attributes(value).values())
    return describer is _mapped or cls.__name__ in _LIBRARIES_DATA


def _without_credentials(fields: dict[str, Value]) -> dict[str, Value]:
    return {name: _without_credential(name, value) for name, value in fields.items()}


def _without_credential(name: object, value: Value, *, inside: bool = False) -> Value:
    """A class of the user's is often a client, with its key in an attribute or in a dictionary of settings."""
    if not isinstance(name, str):
        return value
    named, lowered = may_name_credential(name), name.lower()
    if isinstance(value, str):
        suspect = named or lowered.endswith("key") or ("://" in value and len(value) < 2000)
        return _cut(value, name) if suspect else value
    if isinstance(value, bytes):
        return REMOVED.encode() if named and value else value
    if type(value) in (dict, list, tuple) and (named or lowered.endswith("headers")):
        return _cut(value, name, inside=named)
    if type(value) is dict and not inside:
        cleaned = {key: _without_credential(key, item, inside=True) for key, item in value.items()}
        # The same dictionary if it can be, since a cycle is known by its identity.
        return cleaned if any(cleaned[key] is not item for key, item in value.items()) else value
    return value


def _cut(value: Value, name: str, *, inside: bool = False) -> Value:
    cleaned = Scrubber().tree(value, name, inside=inside)
    return value if cleaned == value else cleaned
