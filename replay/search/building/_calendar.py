"""The days and hours at which code that handles dates goes wrong."""

import calendar
import datetime as dt
import random
from collections.abc import Callable, Iterator, Sequence
from zoneinfo import ZoneInfo

Test = Callable[[dt.datetime], bool]
_YEARS = 8
"""Enough for a leap day and a 53rd week."""

_DAYS: dict[str, Test] = {
    "on 29 February": lambda at: (at.month, at.day) == (2, 29),
    "in the week of another year": lambda at: at.isocalendar().year != at.year,
    "in week 53": lambda at: at.isocalendar().week == 53,
    "on a 31st before a shorter month": lambda at: at.day == 31 and at.month not in (7, 12),
    "on the last day of a month": lambda at: at.day == calendar.monthrange(at.year, at.month)[1],
    "on a day that the next month lacks": lambda at: at.day > calendar.monthrange(at.year, at.month % 12 + 1)[1],
    "on a day that the month before lacks": lambda at: at.day > calendar.monthrange(at.year, at.month - 1 or 12)[1],
    "on the first day of a month": lambda at: at.day == 1,
    "in December": lambda at: at.month == 12,
    "in January": lambda at: at.month == 1,
    "on a Sunday": lambda at: at.weekday() == 6,
    "on a Saturday": lambda at: at.weekday() == 5,
    "on a weekday": lambda at: at.weekday() < 5,
    "at midnight": lambda at: at.time() == dt.time(),
    "in the last hour of a day": lambda at: at.hour == 23,
    "in the small hours": lambda at: at.hour < 6,
    "in the morning": lambda at: 6 <= at.hour < 12,
    "in the afternoon": lambda at: 12 <= at.hour < 18,
    "in the evening": lambda at: at.hour >= 18,
}


def _clock_changes(name: str) -> dict[str, Test]:
    zone = ZoneInfo(name)

    def shift(at: dt.datetime) -> dt.timedelta:
        first, second = (at.replace(tzinfo=zone, fold=fold).utcoffset() or dt.timedelta() for fold in (0, 1))
        return second - first

    return {
        f"in the hour that {name} skips in spring": lambda at: shift(at) > dt.timedelta(),
        f"in the hour that {name} repeats in autumn": lambda at: shift(at) < dt.timedelta(),
    }


def traits_of(moment: dt.datetime, zones: Sequence[str]) -> Iterator[tuple[str, Test]]:
    tests = {words: test for zone in zones for words, test in _clock_changes(zone).items()} | _DAYS
    return ((words, test) for words, test in tests.items() if test(moment))


def drawn_with(test: Test, now: dt.datetime, timed: bool, rng: random.Random) -> dt.datetime | None:
    """One in the latest year before the run's that has any."""
    minute = rng.randrange(1, 60) * timed
    for year in range(now.year - 1, now.year - 1 - _YEARS, -1):
        start = dt.datetime(year, 1, 1)
        hours = [start + dt.timedelta(hours=hour) for hour in range(0, 365 * 24, 1 if timed else 24)]
        if found := list(filter(test, hours)):
            hour = rng.choice(found)
            return hour.replace(minute=minute) if test(hour.replace(minute=minute)) else hour
    return None
