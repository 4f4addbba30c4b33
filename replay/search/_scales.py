"""Numbers and dates as points on a line, read from and written in a cell's own format."""

import contextlib
import datetime as dt
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from ...schemas import Value

_NUMBER = re.compile(r"([^\w-]*)(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?)(\W*)", re.ASCII)
_DAYS = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y")
_CLOCKS = ("", "T%H:%M:%S", " %H:%M:%S", "T%H:%M:%SZ", "T%H:%M", " %H:%M")
_FORMS = [*(day + clock for clock in _CLOCKS for day in _DAYS), "%H:%M:%S", "%H:%M"]
_DAY = 86400


def point(value: Value) -> Decimal | None:
    """For a value as the code holds it. A date is in seconds."""
    if isinstance(value, dt.date):
        clock = value.hour * 3600 + value.minute * 60 + value.second if isinstance(value, dt.datetime) else 0
        return Decimal(value.toordinal() * _DAY + clock)
    if type(value) in (int, float, Decimal):
        found = Decimal(str(value) if isinstance(value, float) else value)
        return found if found.is_finite() and abs(found) < 10**24 else None
    return None


@dataclass(frozen=True)
class Scale:
    """How one column writes its values."""

    is_time: bool
    form: str | None = None

    @classmethod
    def of(cls, samples: Iterable[Value]) -> "Scale | None":
        samples = list(samples)
        texts = [sample for sample in samples if isinstance(sample, str)]
        scales = [cls(any(isinstance(sample, dt.date) for sample in samples))]
        if any(re.search(r"\d[-/.: ]+\w+[-/.:, ]+\d|\d:\d", text) and len(text) < 30 for text in texts):
            scales += [cls(True, form) for form in _FORMS]
        readable = {scale: sum(scale.read(sample) is not None for sample in samples) for scale in scales}
        best = max(scales, key=readable.__getitem__)
        return best if readable[best] else None

    def read(self, value: Value) -> Decimal | None:
        if not isinstance(value, str):
            return point(value) if isinstance(value, dt.date) == self.is_time else None
        if self.form:
            with contextlib.suppress(ValueError):
                return point(dt.datetime.strptime(value, self.form))
            return None
        found = _NUMBER.fullmatch(value)
        return point(Decimal(found[2].replace(",", ""))) if found else None

    def unit(self, like: Value) -> Decimal:
        """The smallest step that a value written like this one can take."""
        if self.is_time:
            clock = self.form or ("%S" if isinstance(like, dt.datetime) else "")
            return Decimal(1 if "%S" in clock else 60 if "%M" in clock else _DAY)
        decimals = re.search(r"\.(\d+)", str(like))
        return (
            Decimal(1).scaleb(-min(len(decimals[1]), 3 if isinstance(like, float) else 30)) if decimals else Decimal(1)
        )

    def write(self, at: Decimal, like: Value) -> Value:
        if self.is_time:
            seconds = min(max(int(at), 400 * _DAY), 3_650_000 * _DAY) - _DAY
            moment = dt.datetime.min + dt.timedelta(seconds=seconds)
            if isinstance(like, str):
                return moment.strftime(self.form or "")
            return moment.replace(tzinfo=like.tzinfo) if isinstance(like, dt.datetime) else moment.date()
        places = -int(self.unit(like).as_tuple().exponent)
        if not isinstance(like, str):
            return type(like)(f"{at:.{places}f}")
        found = _NUMBER.fullmatch(like)
        before, digits, after = found.groups() if found else ("", "", "")
        return f"{before}{at:{',' * (',' in digits)}.{places}f}{after}"

    def words(self, at: Decimal) -> str:
        return str(self.write(at, "" if self.form else dt.date.min)) if self.is_time else f"{at.normalize():f}"


def sign(difference: Decimal) -> int:
    return (difference > 0) - (difference < 0)
