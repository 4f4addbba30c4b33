"""What pandas notes in a file's metadata, reduced to dtypes and the index's place, and written again with new names."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....schemas import Value

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBER = r"(?:u?int|float|U?Int|Float)(?:8|16|32|64)"
_PLAIN = rf"{_NUMBER}|bool|boolean|double|float|object|str|string|large_string|date32\[day\]"
_TEMPORAL = r"(?:datetime64|timedelta64|timestamp|duration)\[[mun]?s\]|period\[(?:[DMhs]|min|Q-DEC|Y-DEC|W-SUN)\]"
_DTYPE = re.compile(rf"(?:{_PLAIN}|{_TEMPORAL})(?:\[pyarrow\])?")
_UNNAMED = re.compile(r"__index_level_[0-9]+__")


@dataclass(frozen=True)
class _Level:
    """One level of the index."""

    column: int
    is_named: bool
    is_range: bool = False
    """pandas keeps evenly spaced integers in the metadata alone. In the tree they are a column, as they are data."""


@dataclass(frozen=True)
class Frame:
    dtypes: Sequence[str]
    index: Sequence[_Level]
    has_numbers_as_names: bool

    def applied_to(self, table: "pa.Table") -> "pa.Table":
        levels = {level.column: level for level in self.index if level.column < table.num_columns}
        names = table.column_names
        unnamed = [at for at, level in levels.items() if not level.is_named]
        labels = [None if at in unnamed else name for at, name in enumerate(names)]
        for number, at in enumerate(levels):
            names[at] = f"__index_level_{number}__" if at in unnamed else names[at]
        table = table.rename_columns(names)
        columns = [
            _described(label, field, dtype)
            for label, field, dtype in zip(labels, table.schema, [*self.dtypes, *["object"] * len(names)], strict=False)
        ]
        index: list[Value] = [names[at] for at in levels]
        for at, level in levels.items():
            if level.is_range and len(levels) == 1 and (span := _as_range(table.column(at).to_pylist())):
                index = [
                    {"kind": "range", "name": labels[at], "start": span.start, "stop": span.stop, "step": span.step}
                ]
                table = table.remove_column(at)
                del columns[at]
        numbered = self.has_numbers_as_names and all(
            re.fullmatch("[0-9]{1,18}", label or "") for at, label in enumerate(labels) if at not in levels
        )
        headings = [{"name": None, "pandas_type": "int64", "numpy_type": "int64"}] * numbered
        notes = {"index_columns": index, "column_indexes": headings, "columns": columns}
        return table.replace_schema_metadata({"pandas": json.dumps(notes)})


def frame_of(table: "pa.Table") -> "tuple[pa.Table, Frame | None]":
    """The table, with a column for an index that was only in the metadata. No frame if pandas did not write it."""
    import pyarrow as pa

    notes = table.schema.pandas_metadata
    if not notes:
        return table, None
    index = []
    for entry in notes["index_columns"]:
        if isinstance(entry, str):
            if entry in table.column_names:
                index.append(_Level(table.column_names.index(entry), not _UNNAMED.fullmatch(entry)))
            continue
        span, name = range(entry["start"], entry["stop"], entry["step"]), entry["name"]
        if len(span) == len(table) and (name is not None or span != range(len(table))):
            index.append(_Level(table.num_columns, name is not None, is_range=True))
            table = table.append_column("index" if name is None else str(name), pa.array(span, pa.int64()))
    noted = {column.get("field_name"): str(column.get("numpy_type")) for column in notes["columns"]}
    dtypes = [noted[name] if _DTYPE.fullmatch(noted.get(name, "")) else "object" for name in table.column_names]
    numbered = [heading.get("numpy_type") for heading in notes.get("column_indexes", ())] == ["int64"]
    return table, Frame(dtypes, index, numbered)


def _described(label: str | None, field: "pa.Field", dtype: str) -> dict[str, Value]:
    zone = getattr(field.type, "tz", None)
    return {
        "name": label,
        "field_name": field.name,
        "pandas_type": "datetimetz" if zone else "object",
        "numpy_type": dtype,
        "metadata": {"timezone": zone} if zone else None,
    }


def _as_range(numbers: list[int | None]) -> range | None:
    if not numbers or numbers[0] is None or numbers[-1] is None:
        return None
    step = (numbers[-1] - numbers[0]) // max(len(numbers) - 1, 1) or 1
    span = range(numbers[0], numbers[0] + step * len(numbers), step)
    return span if list(span) == numbers else None
