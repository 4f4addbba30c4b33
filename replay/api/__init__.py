"""The functions that users call to read and replay runs from Python."""

# mypy: implicit-reexport
from ._replays import Result, replay, twin
from ._tables import runs, sql, steps
