"""polars: frames and series. A lazy frame is a query and no data yet, so it is not stored."""

import contextlib
from typing import TYPE_CHECKING

from ...schemas import Instance, Value
from ._frames import MOST_CELLS, frame, names_and_columns, with_values

if TYPE_CHECKING:
    import polars as pl
    from polars.datatypes import DataType, DataTypeClass

_PARAMETERS = {
    "Datetime": ("time_unit", "time_zone"),
    "Duration": ("time_unit",),
    "Decimal": ("precision", "scale"),
    "Array": ("size",),
}


def _type(dtype: "DataType | DataTypeClass") -> list[Value]:
    """Its name and arguments. A struct's has only the types of its fields, since the rows have their names."""
    import polars as pl

    name = dtype.base_type().__name__
    inner = [dtype.inner] if isinstance(dtype, pl.List | pl.Array) else []
    if isinstance(dtype, pl.Struct):
        inner = [field.dtype for field in dtype.fields]
    return [name, *map(_type, inner), *(getattr(dtype, key) for key in _PARAMETERS.get(name, ()))]


def describe(value: object) -> Instance | None:
    import polars as pl

    if not isinstance(value, pl.DataFrame | pl.Series):
        return None
    columns = [value] if isinstance(value, pl.Series) else value.get_columns()
    if len(columns) * len(value) > MOST_CELLS:
        return None
    categories = [column.dtype.categories.to_list() for column in columns if isinstance(column.dtype, pl.Enum)]
    names, protocol = [column.name for column in columns], {"dtypes": [_type(column.dtype) for column in columns]}
    return frame(type(value), names, [column.to_list() for column in columns], categories, protocol)


def _dtype(stored: list[Value], values: list[Value]) -> "DataType":
    import polars as pl

    name, *arguments = stored
    present = [value for value in values if value is not None]
    if name == "Enum":
        return pl.Enum(with_values([], present))
    if name == "Struct":
        fields = zip(present[0] if present else (), arguments, strict=True)
        return pl.Struct({key: _dtype(inner, [value.get(key) for value in present]) for key, inner in fields})
    if name in ("List", "Array"):
        arguments[0] = _dtype(arguments[0], [item for items in present for item in items])
    cls = getattr(pl.datatypes, name, None)
    if not isinstance(cls, type) or not issubclass(cls, pl.DataType):
        raise TypeError("not a type of polars")
    return cls(*arguments)


def _column(name: str, values: list[Value], stored: list[Value], categories: list[list[Value]]) -> "pl.Series":
    import polars as pl

    # A mock need not fit its column's type.
    with contextlib.suppress(TypeError, ValueError, OverflowError, AttributeError, pl.exceptions.PolarsError):
        members = categories.pop(0) if stored == ["Enum"] and categories else []
        return pl.Series(name, values, dtype=_dtype(stored, [*members, *values]))
    return pl.Series(name, values, strict=False)


def rebuild(name: str, fields: dict[str, Value]) -> object:
    import polars as pl

    categories = list(fields["categories"])
    parts = zip(*names_and_columns(fields), fields["protocol"]["dtypes"], strict=True)
    columns = [_column(str(key), values, stored, categories) for key, values, stored in parts]
    return columns[0] if name == "Series" else pl.DataFrame(columns)
