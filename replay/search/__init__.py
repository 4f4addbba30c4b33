"""Searches for mocks that keep a run's failure. Private."""

from ._search import search

__all__ = ["search"]
