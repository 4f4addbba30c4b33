"""Searches for mocks that keep a run's failure."""

# mypy: implicit-reexport
from ._search import search
