"""Reads, masks and replays runs. Only the names in `__all__` are public."""

from .api import runs, sql, steps

__all__ = ["runs", "sql", "steps"]
