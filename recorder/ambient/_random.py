"""Keeps the state of `random` from wherever the code went on to draw. Nothing is patched, so a draw costs no more."""

import random
import struct
import threading

from ...schemas import RandomNotes

_WORDS = struct.Struct("<624I")
_MOST_TABLES = 100
"""The generator makes a new table of 2.5 KB after every 624 words."""


def start_of(step_id: str) -> str:
    return f"{step_id} start"


def end_of(step_id: str) -> str:
    return f"{step_id} end"


class RandomStates:
    def __init__(self) -> None:
        self.notes: RandomNotes = {"tables": [], "places": {}}
        self._lock = threading.Lock()
        self._place, self._state = "", random.getstate()

    def reach(self, place: str) -> None:
        """The run has come to a step's start or end."""
        # It never waits, since a forked child would wait for ever for a lock that its parent held.
        if not self._lock.acquire(blocking=False):
            return
        try:
            state = random.getstate()
            if self._place and state != self._state:
                self._keep()
            self._place, self._state = place, state
        finally:
            self._lock.release()

    def _keep(self) -> None:
        _, (*words, position), gauss = self._state
        table, tables = _WORDS.pack(*words), self.notes["tables"]
        if table not in tables[-1:] and len(tables) < _MOST_TABLES:
            tables.append(table)
        if table == tables[-1]:
            self.notes["places"][self._place] = [len(tables) - 1, position, gauss]


def restore_random(notes: RandomNotes, place: str) -> None:
    if place in notes["places"]:
        table, position, gauss = notes["places"][place]
        random.setstate((3, (*_WORDS.unpack(notes["tables"][table]), position), gauss))
