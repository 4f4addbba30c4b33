"""Reads, masks and replays runs. Only the names in `__all__` are public."""

from ._arrow import runs, sql, steps

__all__ = ["runs", "sql", "steps"]
