"""The `--cluster` option, for commands that can run on Dask."""

from typing import Annotated

import typer

Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster", metavar="ADDRESS", help="Run on this Dask scheduler. Its workers use their own keyrings."
    ),
]
