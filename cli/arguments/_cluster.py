"""The option of the commands that can spread their work."""

from typing import Annotated

import typer

Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster", metavar="ADDRESS", help="Run on this Dask scheduler. Its workers use their own keyrings."
    ),
]
