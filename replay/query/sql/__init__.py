"""Runs a user's SQL, where it can touch no file."""

# mypy: implicit-reexport
from ._running import run_sql
