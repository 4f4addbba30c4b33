"""Dates and times in the original's format. A possible one stays possible, and an impossible one impossible."""

import functools
import re
from collections.abc import Callable

Random = Callable[[], float]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_MONTH = "(?i:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + ")(?![A-Za-z])"
_WEEKDAY = "(?i:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _DAYS) + ")"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:[ \u202f]?[AaPp][Mm]\b)?(?:Z| ?[-+]\d\d:?\d\d| UTC| GMT)?"
_DATE = (
    r"\d{4}-\d\d?-\d\d?|\d{4}/\d\d?/\d\d?|\d{4}\.\d\d?\.\d\d?"
    r"|\d\d?/\d\d?/(?:\d{4}|\d\d)|\d\d?-\d\d?-(?:\d{4}|\d\d)|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(?:{_WEEKDAY},? )?(?:{_DAY}[- ]{_MONTH}(?:,? \d{{4}}|-\d{{4}}|-\d\d)?"
    rf"|{_MONTH}\.? (?:\d{{4}}|{_DAY}(?:,? \d{{4}})?))"
    r"|(?:19|20)\d\d-[01]\d(?!-)|[01]\d/(?:19|20)\d\d"
)
MOMENT = re.compile(rf"(?a:(?P<date>{_DATE})(?:(?P<gap>[T ]|, )(?P<time>{_TIME}))?|(?P<clock>{_TIME}))")
_TIMESTAMP = re.compile(r"(?a)\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:Z|\+00:00)?")
_FIELDS = re.compile(r"([0-9]+|[A-Za-z]+)")
_CLOCK = re.compile(r"(\d+):(\d+)(?::(\d+)(?:([.,])(\d+))?)?(\s?[AaPp][Mm])?(.*)")
_LENGTHS = (0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_FIRST_YEAR, _YEARS = 1960, 64


def _possible(year: int, month: int, day: int) -> bool:
    leap = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return 1 <= month <= 12 and 1 <= day <= _LENGTHS[month] + leap


def _between(low: int, high: int, random: Random) -> int:
    return low + int(random() * (high - low + 1))


def is_compact_date(text: str) -> bool:
    return len(text) == 8 and text[:2] in ("19", "20")


def mock_compact_date(text: str, random: Random) -> str:
    return mock_date(f"{text[:4]}-{text[4:6]}-{text[6:]}", random).replace("-", "")


def mock_moment(text: str, random: Random) -> str:
    """`text` matches `MOMENT`."""
    if len(text) == 10 and text[4] == text[7] == "-":
        return mock_date(text, random)
    if len(text) == 8 and text[2] == text[5] == ":" and text < "24" and max(text[3], text[6]) < "6":
        return f"{int(random() * 24):02}:{int(random() * 60):02}:{int(random() * 60):02}"
    match = MOMENT.fullmatch(text)
    assert match
    date, gap, time, clock = match.group("date", "gap", "time", "clock")
    if clock:
        return _mock_time(clock, random)
    return mock_date(date, random) + (gap + _mock_time(time, random) if time else "")


def is_timestamp(text: str) -> bool:
    """The commonest kind, which is worth a short cut: 2024-05-01T06:26:00, surely possible."""
    return _TIMESTAMP.fullmatch(text) is not None


def mock_timestamp(text: str, random: Random) -> str:
    minute, second = divmod(int(random() * 86400), 60)
    return f"{mock_date(text[:10], random)}{text[10]}{minute // 60:02}:{minute % 60:02}:{second:02}{text[19:]}"


def mock_date(text: str, random: Random) -> str:
    if len(text) == 10 and text[4] == text[7] == "-" and text[4:] in _valid_days():
        year, day = divmod(int(random() * _YEARS * 365), 365)
        return f"{_FIRST_YEAR + year}{_days_of_year()[day]}" if text[:4] != "0000" else f"0000{_days_of_year()[day]}"
    if len(text) == 10 and text[4:] == "-02-29" and _possible(int(text[:4]), 2, 29):
        return mock_date(text[:4] + "-02-28", random)
    parts = _FIELDS.split(text)
    numbers = [at for at in range(1, len(parts), 2) if parts[at].isdigit()]
    names = {at: parts[at].lower()[:3] for at in range(1, len(parts), 2) if at not in numbers}
    named = next((at for at, name in names.items() if any(m.startswith(name) for m in _MONTHS)), None)
    year_at = next((at for at in numbers if len(parts[at]) == 4), None)
    if year_at is None and len(numbers) + bool(named) == 3:
        year_at = numbers[-1]
    rest = [at for at in numbers if at != year_at]
    year = int(parts[year_at]) if year_at else 2000
    month_at, day_at = (named, rest[0] if rest else None) if named else (rest[0], rest[1] if rest[1:] else None)
    month = [m[:3] for m in _MONTHS].index(names[named]) + 1 if named else int(parts[month_at])
    day = int(parts[day_at]) if day_at else 1
    days = (1, 31)
    if not named and day_at and year_at != 1:
        # Which field is the day is not known, so each reading must stay as possible as it was.
        if month > 12 and (day <= 12 or day < month) or (month == 0 and day):  # noqa: RUF021
            month_at, day_at, month, day = day_at, month_at, day, month
        days = (1, 12) if day <= 12 else (13, 31)
    padded = any(parts[at][0] == "0" for at in rest) or (not named and all(len(parts[at]) == 2 for at in rest))

    def pick(at: int | None, low: int, high: int) -> int:
        if at in rest and at and not (padded and len(parts[at]) == 2):
            low, high = (low, min(high, 9)) if len(parts[at]) == 1 else (max(low, 10), high)
        return _between(low, high, random)

    new_year = _between(_FIRST_YEAR, _FIRST_YEAR + _YEARS - 1, random)
    new_month = pick(month_at, 1, 12)
    new_day = pick(day_at, days[0], min(days[1], _LENGTHS[new_month]))
    if not 1 <= month <= 12:
        new_month, new_day = _between(13, 19, random) if month else 0, min(new_day, 28) if day or month else 0
    elif not 1 <= day <= 31:
        new_day = _between(32, 39, random) if day else 0
    elif not _possible(year, month, day):
        new_month, new_day = ((2, 30), (2, 31), (4, 31), (6, 31), (9, 31))[_between(0, 4, random)]
    for at, name in names.items():
        if name in ("st", "nd", "rd", "th"):
            parts[at] = "th" if 10 < new_day < 20 else {1: "st", 2: "nd", 3: "rd"}.get(new_day % 10, "th")
            continue
        word = _MONTHS[new_month - 1] if at == named else _DAYS[_between(0, 6, random)]
        # "May" is both the short and the full name. Dates with hyphens use short names, and others mostly full ones.
        if len(parts[at]) == 3 and (name != "may" or "-" in text):
            word = word[:3]
        parts[at] = word.upper() if parts[at].isupper() else word if parts[at].islower() else word.title()
    if year_at:
        parts[year_at] = str(new_year if year or len(parts[year_at]) == 2 else "0000")[-len(parts[year_at]) :]
    for place, number in ((month_at, new_month), (day_at, new_day)):
        if place and place in rest:
            parts[place] = str(number).zfill(len(parts[place]))
    return "".join(parts)


@functools.cache
def _days_of_year() -> list[str]:
    return [f"-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, _LENGTHS[month] + 1)]


@functools.cache
def _valid_days() -> frozenset[str]:
    return frozenset(_days_of_year())


def _mock_time(text: str, random: Random) -> str:
    match = _CLOCK.fullmatch(text)
    assert match
    hour, minute, second, point, fraction, half, zone = match.groups()
    low, high = (1, 12) if half else (0, 23)
    if int(hour) > high:
        low, high = (13, 23) if int(hour) < 24 else (25, 29)
    elif int(hour) < low:
        low = high = 0
    mock = str(_between(low, min(high, 9) if len(hour) == 1 else high, random)).zfill(len(hour))
    for field in (minute, second):
        if field:
            mock += f":{int(random() * 60):02}" if field < "60" else f":{_between(62, 99, random)}"
    if fraction:
        mock += point + str(int(random() * 10 ** len(fraction))).zfill(len(fraction))
    if half:
        letter = "AP"[random() < 0.5]
        mock += half[:-2] + (letter if half[-2].isupper() else letter.lower()) + half[-1]
    if zone[-1:].isdigit() and zone.strip(" +-:0"):
        # An offset says where someone is.
        space, colon = " " * (zone[0] == " "), ":" * (":" in zone)
        zone = f"{space}{'+-'[random() < 0.5]}{_between(1, 11, random):02}{colon}00"
    return mock + zone
