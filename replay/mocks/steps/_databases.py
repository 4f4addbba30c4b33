"""Turns a statement's result into a table with a header, so that its rows are masked and searched like a file's."""

import functools
from collections.abc import Callable

from ....schemas import Recording, Step, Value
from ..formats import Table
from ..names import CodeNames, words_of_name

_OUR_KEYS = ("rows", "rowcount", "lastrowid", "diagnostics", "reply")


def learn_databases(recording: Recording, names: CodeNames) -> None:
    """A column's name stays if the code has all its words, since an ORM joins a table's name to a field's."""
    outputs = [s.output for s in recording.steps if s.kind in ("sql", "redis") and isinstance(s.output, dict)]
    if not outputs:
        return
    columns = {name for output in outputs for name in output.get("columns") or () if isinstance(name, str)}
    details = {name for output in outputs for name in output.get("diagnostics") or ()}
    spelt = [name for name in columns if "_" in name and names.words.issuperset(words_of_name(name))]
    names.add_names([*_OUR_KEYS, *details, *spelt])


def split_result(step: Step) -> tuple[Value, Callable[[Value], Value]]:
    """What of an `sql` step's output is data, or None; and the function that makes an output of such data again."""
    output = step.output
    # A replay works these counts out again, so they are no data of their own.
    counted = step.meta.get("protocol", {}).get("driver", {}).get("count")
    data: Value = {key: value for key, value in output.items() if key not in ("columns", "rows") and value is not None}
    if counted:
        data.pop("rowcount", None)
    if output.get("columns") is not None:
        table = Table([list(output["columns"]), *map(list, output.get("rows", ()))], has_header=True)
        data = {"rows": table, **data} if data else table
    return data or None, functools.partial(_joined, tuple(output), counted == "rows")


def _joined(keys: tuple[str, ...], counts_rows: bool, data: Value) -> Value:
    fields = {"rows": data} if isinstance(data, Table) else dict(data or {})
    columns, *rows = fields.pop("rows").rows if "rows" in fields else [None]
    whole = {"columns": columns and list(columns), "rows": list(map(tuple, rows))}
    whole["rowcount"] = len(rows) if counts_rows else None
    return {key: value for key, value in whole.items() if key in keys} | fields
