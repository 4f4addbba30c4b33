"""The form in which any library's data frame is stored: a dictionary for each row, so that rows are records."""

from collections.abc import Hashable, Sequence

from ...schemas import Instance, Value

MOST_CELLS = 1_000_000


def distinct(names: Sequence[Hashable]) -> list[Hashable]:
    """A name that repeats gets a number, as `amount.1`."""
    keys: dict[Hashable, None] = {}
    for at, name in enumerate(names):
        keys[f"{name}.{at}" if name in keys else name] = None
    return list(keys)


def frame(
    cls: type,
    names: Sequence[Hashable],
    columns: Sequence[Sequence[Value]],
    categories: list[list[Value]],
    protocol: dict[str, Value],
) -> Instance:
    """A twin keeps `protocol`, so it describes columns by position, and holds no name or value of theirs."""
    keys = distinct(names)
    if repeats := [[at, names.index(name)] for at, name in enumerate(names) if keys[at] is not name]:
        protocol["repeats"] = repeats
    fields = {
        "rows": [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)],
        "columns": keys,
        "categories": categories,
        "protocol": protocol,
    }
    return Instance("frame", cls.__module__.partition(".")[0], cls.__name__, fields)


def names_and_columns(fields: dict[str, Value]) -> tuple[list[Value], list[list[Value]]]:
    names = list(fields["columns"])
    columns = [[row.get(key) for row in fields["rows"]] for key in names]
    for at, first in fields["protocol"].get("repeats", ()):
        names[at] = names[first]
    return names, columns


def with_values(categories: list[Value], values: list[Value]) -> list[Value]:
    """A twin's values need not be among its categories."""
    return [member for member in dict.fromkeys([*categories, *values]) if member is not None]
