"""Where numbers and dates lie among the thresholds that the code names, or that libraries commonly have."""

import bisect
import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from ...mocks.drawing import SurveyedRun
from ...mocks.values import Form, moment_at, seconds_of

_ENDS = (0, 1, 7, 12, 23, 28, 31, 59, 90, 100, 127, 180, 255, 360, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**53, 2**63 - 1)
_COMMON = [Decimal(end) for end in (*_ENDS, -1, -90, -128, -180, -(2**15), -(2**31))]
"""Of calendars, clocks, shares, coordinates and machine integers."""
_EPOCHS = [dt.date(year, 1, 1) for year in (1677, 1900, 1970, 1980, 2000, 2039, 2263)]
"""Where one library's or another's dates begin or end."""


@dataclass(frozen=True)
class Bounds:
    low: Decimal | None = None
    high: Decimal | None = None


def thresholds(run: SurveyedRun, form: Form, *, common: bool = True) -> list[Decimal]:
    if form.kind == "moment":
        return sorted(set(map(seconds_of, [*run.constraints.moments, run.names.started, *_EPOCHS * common])))
    return sorted({*run.constraints.numbers, *_COMMON * common})


def around(least: Decimal, most: Decimal, marks: Sequence[Decimal]) -> Bounds:
    """The nearest marks that enclose these points."""
    below, above = bisect.bisect_right(marks, least), bisect.bisect_left(marks, most)
    return Bounds(marks[below - 1] if below else None, marks[above] if above < len(marks) else None)


def in_words(bounds: Bounds, form: Form, run: SurveyedRun) -> str:
    def said(point: Decimal) -> str:
        if form.kind != "moment":
            return f"{point.normalize():,f}"
        return "the run" if point == seconds_of(run.names.started) else str(moment_at(point)).removesuffix(" 00:00:00")

    above, below = ("after", "before") if form.kind == "moment" else ("above", "below")
    if bounds.low is not None and bounds.high is not None:
        return said(bounds.low) if bounds.low == bounds.high else f"between {said(bounds.low)} and {said(bounds.high)}"
    if bounds.low is not None:
        return f"{above} {said(bounds.low)}"
    return "" if bounds.high is None else f"{below} {said(bounds.high)}"
