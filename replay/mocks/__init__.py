"""Draws the mocks that stand in for a run's payload. Private."""

from ._draw import Draw

__all__ = ["Draw"]
