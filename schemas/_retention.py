"""How long a payload may be kept."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PLAIN = re.compile(r"(\d{1,9})\s*(s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|y|years?)")
_ISO = re.compile(r"p(?:(\d{1,9})y)?(?:(\d{1,9})w)?(?:(\d{1,9})d)?(?:t(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?)?")
_LONGEST = 1000 * _UNITS["y"]


def retention_seconds(text: str) -> int:
    """Read `30d`, `12h`, `P30D` or `30 days`. A bare `m` is refused, as it could be minutes or months."""
    text = text.strip().lower()
    seconds = 0
    if plain := _PLAIN.fullmatch(text):
        seconds = int(plain[1]) * _UNITS[plain[2][0]]
    elif iso := _ISO.fullmatch(text):
        seconds = sum(int(count or 0) * _UNITS[unit] for count, unit in zip(iso.groups(), "ywdhms", strict=True))
    if not 0 < seconds <= _LONGEST:
        raise ValueError("write a period such as 30d, 12h, P30D or 30 days")
    return seconds


def retention_text(seconds: int) -> str:
    unit = next(unit for unit in "dhs" if seconds % _UNITS[unit] == 0)
    return f"{seconds // _UNITS[unit]}{unit}"
