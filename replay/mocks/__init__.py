"""Mocks: made-up values in place of a run's payload. Everything is replaced unless a rule keeps it."""

# mypy: implicit-reexport
from .drawing import first_draw
