"""Sets the process's clock and time zone to the run's.

Every step's start and end has its time, so whatever the code read lay between two known times. The clock is put to
the earlier one, and stops short of the later one.
"""

import bisect
import datetime as dt
import os
import re
import sys
import time
from importlib.resources import files

from ....schemas import Instance, Recording, Step, Value

# It would import pytest, and code that finds pytest loaded may take itself to be under test.
sys.modules["pytest"] = None  # type: ignore[assignment]
import time_machine  # noqa: E402

del sys.modules["pytest"]

_SLACK = 2.0
"""Seconds. The clock waits this long for the next step before it goes on, and two times this close are one."""
_QUARTER_HOUR = 900
_YEAR = 366 * 86400
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?|(?<![\d.])\d{10}(?:\d{3}|\.\d{1,9})?(?!\d))")


class Clock:
    def __init__(self, recording: Recording, root: Step) -> None:
        self._times = sorted(at for step in recording.steps for at in (step.started_at, step.ended_at) if at)
        self._set_to = self._stops_at = self._since = self._last = 0
        facts = root.meta.get("protocol", {})
        if zone := facts.get("time_zone"):
            os.environ.update(TZ=zone, TZDIR=str(files("tzdata") / "zoneinfo"))
            time.tzset()
        if self._times:
            self.move_to(min(facts.get("loaded_at", self._times[0]), self._times[0]))
            time_machine.travel(0).start().time_ns = self._read  # type: ignore[method-assign]

    def move_to(self, at: int | None) -> None:
        if at:
            later = bisect.bisect_right(self._times, at)
            self._set_to, self._since = at * 1000, time.monotonic_ns()
            self._stops_at = self._times[later] * 1000 if later < len(self._times) else 2**63

    def _read(self) -> int:
        running = self._set_to + time.monotonic_ns() - self._since
        self._last = max(self._last + 1000, min(running, self._stops_at), running - int(_SLACK * 1e9))
        return self._last

    def as_recorded(self, value: Value, recorded: Value) -> Value:
        """The value with the recorded times in place of those that differ only by how exactly the clock is replayed."""
        if type(value) is not type(recorded) or not self._times or value == recorded:
            return value
        if isinstance(value, dict):
            return {k: self.as_recorded(item, recorded[k]) if k in recorded else item for k, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)([*map(self.as_recorded, value, recorded), *value[len(recorded) :]])
        if isinstance(value, Instance):
            same = value.name == recorded.name and self.as_recorded(value.fields, recorded.fields) == recorded.fields
            return recorded if same else value
        if isinstance(value, bytes):
            return self.as_recorded(value.decode("latin-1"), recorded.decode("latin-1")).encode("latin-1")
        if isinstance(value, str):
            ours, theirs = _TIME.split(value), _TIME.split(recorded)
            if len(ours) == len(theirs):
                ours[1::2] = [b if self._same(a, b) else a for a, b in zip(ours[1::2], theirs[1::2], strict=True)]
            return "".join(ours)
        return recorded if isinstance(value, int | float | dt.datetime) and self._same(value, recorded) else value

    def _same(self, one: str | float | dt.datetime, other: str | float | dt.datetime) -> bool:
        try:
            ours, theirs = _seconds(one), _seconds(other)
        except (ValueError, OverflowError):
            return False
        start, end = self._times[0] / 1e6 - _SLACK, self._times[-1] / 1e6 + _SLACK
        # A time that comes from the clock has the run's minutes and seconds, in any zone and any number of days away.
        from_clock = abs(theirs - start) < _YEAR and (theirs - start) % _QUARTER_HOUR <= end - start
        return from_clock and abs(ours - theirs) < _SLACK


def _seconds(moment: str | float | dt.datetime) -> float:
    if isinstance(moment, str):
        moment = dt.datetime.fromisoformat(moment) if "-" in moment else float(moment)
    if isinstance(moment, dt.datetime):
        return moment.timestamp()
    return moment / 1000 if moment > 1e11 else moment
