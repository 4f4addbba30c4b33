"""Sends runs to another tracing back end."""

# mypy: implicit-reexport
from ._sending import send_runs
