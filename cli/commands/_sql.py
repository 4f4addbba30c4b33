from typing import Annotated

import typer

from .._app import command
from .._options import As, Json
from .._output import brief, print_json, print_table


@command("Read")
def sql(query: Annotated[str, typer.Argument(metavar="QUERY")], as_: As = None, json: Json = False) -> None:
    """Query the views runs, steps, mounts, artifacts, audit and payloads with DuckDB's SQL."""
    from ...replay._reader import Reader
    from ...replay._sql import run_sql

    table = run_sql(Reader.open(clearance=as_), query)
    if json:
        print_json(table.to_pylist())
    else:
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        print_table(
            table.column_names,
            ([None if cell is None else brief(cell, 200).strip('"') for cell in row] for row in rows),
        )
