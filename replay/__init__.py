"""Reads, masks and replays runs. Only the names in `__all__` are public."""

from .api import Result, replay, runs, sql, steps, twin

__all__ = ["Result", "replay", "runs", "sql", "steps", "twin"]
