"""Mocks: made-up values in place of a run's payload. Everything is replaced unless a rule keeps it."""

# mypy: implicit-reexport
from ._cells import Cell
from ._draw import Draw
from ._forms import shape_of
from ._vocabulary import stored_literals
