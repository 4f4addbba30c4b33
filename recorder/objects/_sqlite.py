"""`sqlite3.Row`."""

import contextlib
import sqlite3

from ...schemas import Instance, Value
from ._frames import distinct


def describe(value: object) -> Instance | None:
    if not isinstance(value, sqlite3.Row):
        return None
    return Instance("row", "sqlite3", "Row", dict(zip(map(str, distinct(value.keys())), value, strict=True)))


def rebuild(name: str, fields: dict[str, Value]) -> object:
    # A row takes its names from a cursor.
    columns = ", ".join('NULL AS "{}"'.format(key.replace('"', '""')) for key in fields)
    with contextlib.closing(sqlite3.Connection(":memory:")) as connection:
        return sqlite3.Row(connection.execute(f"SELECT {columns}"), tuple(fields.values()))
