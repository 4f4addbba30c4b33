"""pandas: frames, series and their scalars."""

import contextlib
import re
from typing import TYPE_CHECKING

from ...schemas import Instance, Value
from ._frames import MOST_CELLS, frame, names_and_columns, with_values

if TYPE_CHECKING:
    import pandas as pd

_INDEX, _VALUES = "index", "value"
"""Name the columns that have no name."""
_PLAIN_TYPE = re.compile(r"\w+(?:\[[\w/+:, -]*\])*")
"""Any other, such as an Arrow struct's, may hold names."""


def _values(column: "pd.Series | pd.Index") -> list[Value]:
    """A missing value is None, but in a column of objects, where None, NaN and NA are different things."""
    import pandas as pd

    values: list[Value] = column.tolist()
    if column.dtype == object:
        return values
    if column.hasnans:
        values = [None if missing else value for value, missing in zip(values, column.isna(), strict=True)]
    if column.dtype.kind in "iufb":
        return values
    return [_plain(value) if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period) else value for value in values]


def _plain(value: "pd.Timestamp | pd.Timedelta | pd.Period") -> Value:
    import pandas as pd

    if isinstance(value, pd.Timedelta):
        return value.to_pytimedelta()
    return (value.start_time if isinstance(value, pd.Period) else value).to_pydatetime(warn=False)


def _type(column: "pd.Series | pd.Index") -> str | None:
    if getattr(column.dtype, "ordered", False):
        return "ordered category"
    return str(column.dtype) if _PLAIN_TYPE.fullmatch(str(column.dtype)) else None


def describe(value: object) -> Instance | None:
    import pandas as pd

    if value is pd.NaT or value is pd.NA:
        return Instance("container", "pandas", "NaT" if value is pd.NaT else "NA", {"items": None})
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return Instance("container", "pandas", type(value).__name__, {"items": _plain(value)})
    if isinstance(value, pd.Period):
        return Instance("container", "pandas", f"Period {value.freqstr}", {"items": _plain(value)})
    if isinstance(value, pd.Interval):
        ends = {"items": (value.left, value.right)}
        return Instance("container", "pandas", f"Interval {value.closed}", ends)
    if not isinstance(value, pd.DataFrame | pd.Series) or value.size > MOST_CELLS:
        return None
    index = value.index
    counts = isinstance(index, pd.RangeIndex) and (index.start, index.step, index.name) == (0, 1, None)
    levels = [] if counts else [index.get_level_values(at) for at in range(index.nlevels)]
    body = [value] if isinstance(value, pd.Series) else [value.iloc[:, at] for at in range(value.shape[1])]
    columns = [*levels, *body]
    unnamed = [at for at, column in enumerate(columns) if column.name is None]
    names = [(_INDEX if at < len(levels) else _VALUES) if at in unnamed else c.name for at, c in enumerate(columns)]
    categories = [_values(c.dtype.categories) for c in columns if isinstance(c.dtype, pd.CategoricalDtype)]
    protocol = {"dtypes": list(map(_type, columns)), "index": len(levels), "unnamed": unnamed}
    return frame(type(value), names, list(map(_values, columns)), categories, protocol)


def _column(values: list[Value], dtype: str | None, categories: list[list[Value]]) -> "pd.Series":
    import pandas as pd

    if dtype in ("category", "ordered category"):
        members = with_values(categories.pop(0) if categories else [], values)
        codes = {member: code for code, member in enumerate(members)}
        made = pd.Categorical.from_codes([codes.get(value, -1) for value in values], members, dtype != "category")
        return pd.Series(made)
    # A mock need not fit its column's type.
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return pd.Series(values, dtype=dtype)
    return pd.Series(values)


def rebuild(name: str, fields: dict[str, Value]) -> object:
    import pandas as pd

    if "items" in fields:
        if name.startswith("Period "):
            return pd.Period(fields["items"], name.split()[1])
        if name.startswith("Interval "):
            return pd.Interval(*sorted(fields["items"]), closed=name.split()[1])
        scalar = {"Timestamp": pd.Timestamp, "Timedelta": pd.Timedelta}.get(name)
        return scalar(fields["items"]) if scalar else pd.NA if name == "NA" else pd.NaT
    protocol, categories = fields["protocol"], list(fields["categories"])
    names, values = names_and_columns(fields)
    names = [None if at in protocol["unnamed"] else name for at, name in enumerate(names)]
    columns = [_column(cells, dtype, categories) for cells, dtype in zip(values, protocol["dtypes"], strict=True)]
    levels = protocol["index"]
    if name == "Series":
        made = columns[-1].rename(names[-1])
    else:
        made = pd.DataFrame(dict(enumerate(columns[levels:])), index=pd.RangeIndex(len(fields["rows"])))
        made.columns = pd.Index(names[levels:] or range(0))
    if levels > 1:
        made.index = pd.MultiIndex.from_arrays(columns[:levels], names=names[:levels])
    elif levels:
        made.index = pd.Index(columns[0], dtype=columns[0].dtype).rename(names[0])
    return made
