"""Small agents, each with one ordinary data bug, on which benchmarks/causes.py judges twins.

All forty were written first, then shuffled with seed 12 and cut in two. Work on the search with the tuning half only.
The held-out half measures it: reading those cases, or changing the search after masking one, spends them.
"""

import importlib
from collections.abc import Callable

from ._bug import Bug

__all__ = ["HALVES", "Bug", "cases"]

HALVES = ("tuning", "held_out")


def cases(half: str) -> dict[str, Callable[[], Bug]]:
    """Each case's maker, by name. The other half is not loaded."""
    modules = [importlib.import_module(f"{__name__}.{half}_{number}") for number in (1, 2)]
    return {make.__name__: make for module in modules for make in module.CASES}
