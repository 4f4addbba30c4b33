"""Stores PostgreSQL's network addresses and ranges as plain values, which can be masked, and makes them again."""

import contextlib
import ipaddress
import sys

from ....schemas import Value

Row = tuple[Value, ...]

_RANGE_MODULES = ("psycopg.types.range", "psycopg2._range", "asyncpg.types")
_RANGE_FIELDS = ("lower", "upper", "lower_inc", "upper_inc", "isempty")
# inet, cidr, and the built-in ranges.
_TYPES = frozenset({869, 650, 3904, 3906, 3908, 3910, 3912, 3926})


def _is_range(module: str, name: str) -> bool:
    return module in _RANGE_MODULES and name.endswith("Range")


def plain_cell(cell: object) -> Value:
    cls = type(cell)
    if cls.__module__ == "ipaddress":
        return str(cell)
    return {name: getattr(cell, name) for name in _RANGE_FIELDS} if _is_range(cls.__module__, cls.__name__) else cell


def plain_rows(rows: list[Row], types: list[int]) -> tuple[list[Row], dict[int, str]]:
    """The rows, and by position the class that a changed column had."""
    if _TYPES.isdisjoint(types):
        return rows, {}
    classes = {}
    for at, number in enumerate(types):
        cell = next((row[at] for row in rows if row[at] is not None), None) if number in _TYPES else None
        if plain_cell(cell) is not cell:
            classes[at] = f"{type(cell).__module__}:{type(cell).__name__}"
    return [tuple(map(plain_cell, row)) for row in rows], classes


def _live_cell(cell: Value, label: str) -> object:
    module, _, name = label.partition(":")
    if isinstance(cell, str) and module == "ipaddress":
        with contextlib.suppress(ValueError):  # A mock need not be an address.
            if name.endswith("Network"):
                return ipaddress.ip_network(cell, strict=False)
            return ipaddress.ip_interface(cell) if "/" in cell else ipaddress.ip_address(cell)
    if not isinstance(cell, dict) or not _is_range(module, name):
        return cell
    # By order, since a twin may have masked the names.
    lower, upper, lower_inc, upper_inc, empty = cell.values()
    cls = getattr(sys.modules[module], name)
    if module == "asyncpg.types":
        return cls(lower, upper, lower_inc=lower_inc, upper_inc=upper_inc, empty=empty)
    return cls(lower, upper, ("[" if lower_inc else "(") + ("]" if upper_inc else ")"), empty)


def live_rows(rows: list[Row], classes: dict[int, str]) -> list[Row]:
    if not classes:
        return list(map(tuple, rows))
    return [
        tuple(_live_cell(cell, classes[at]) if at in classes else cell for at, cell in enumerate(row)) for row in rows
    ]
