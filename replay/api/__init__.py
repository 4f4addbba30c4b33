"""The functions that users call to read runs from Python."""

# mypy: implicit-reexport
from ._tables import runs, sql, steps
