"""What the readers of Python, SQL, documents and templates have found, and what each kind of find implies."""

import re
import warnings
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache
from importlib.resources import files

from ._regex_tree import tree_of
from ._regex_words import literal_runs, whole_strings

LONGEST_TEXT = 80
# No column holds a number beyond a double's range, and arithmetic on one could take for ever.
_LARGEST_EXPONENT = 308
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_ISO_MOMENT = re.compile(
    r"(?<![0-9])[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?(?![0-9])"
)
_YEAR = re.compile("(?:19|20)[0-9]{2}")
# Both readings of 01/06/2019 are kept, since either may be the bound that the code means.
_DATE_FORMATS = (
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%Y-%m",
)
_ZONE = re.compile(r"UTC|GMT|[A-Z][A-Za-z]+(?:/[\w+-]+){1,2}")
_INNER = re.compile(r"[^\W_](?:.*[^\W_])?")
_SIZED_INTEGER = re.compile(r"(u?)int(8|16|32|64)", re.IGNORECASE)


class Findings:
    def __init__(self) -> None:
        self.texts: set[str] = set()
        self.fragments: set[str] = set()
        self.numbers: set[Decimal] = set()
        self.moments: set[datetime] = set()
        self.zones: set[str] = set()
        self.patterns: set[re.Pattern[str]] = set()

    def add_text(self, text: str) -> None:
        """A whole string, and the number, date, zone or type that it spells."""
        for moment in _ISO_MOMENT.findall(text):
            with suppress(ValueError):
                self.moments.add(datetime.fromisoformat(moment))
        if len(text) > LONGEST_TEXT:
            return
        self.texts.add(text)
        self.add_sized_integer(text)
        if _NUMBER.fullmatch(text):
            self.add_number(Decimal(text))
        if _ZONE.fullmatch(text) and text in _zones():
            self.zones.add(text)
        if _YEAR.search(text):
            for date_format in (*_DATE_FORMATS, *["%Y%m%d"] * (len(text) == 8)):
                with suppress(ValueError):
                    self.moments.add(datetime.strptime(text, date_format))

    def add_fragment(self, text: str) -> None:
        for line in text.splitlines():
            if inner := _INNER.search(line):
                self.fragments.add(inner[0])

    def add_number(self, number: float | Decimal) -> None:
        exact = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
        if exact.is_finite() and abs(exact.adjusted()) <= _LARGEST_EXPONENT:
            self.numbers.add(exact or Decimal(0))

    def add_sized_integer(self, name: str) -> None:
        """The range of a type such as `int8` or `UInt64`, if that is what the name is."""
        if sized := _SIZED_INTEGER.fullmatch(name):
            self.add_integer_range(int(sized[2]), signed=not sized[1])

    def add_integer_range(self, bits: int, *, signed: bool = True) -> None:
        lowest = -(2 ** (bits - 1)) if signed else 0
        self.add_number(lowest)
        self.add_number(lowest + 2**bits - 1)

    def add_decimal_range(self, precision: int, scale: int) -> None:
        if 0 <= scale <= precision and 0 < precision <= _LARGEST_EXPONENT:
            for sign in (0, 1):
                self.add_number(Decimal((sign, (9,) * precision, -scale)))

    def add_pattern(self, source: str, flags: int = 0) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                pattern = re.compile(source, flags)
            tree = tree_of(pattern)
            texts, runs = list(whole_strings(tree)), list(literal_runs(tree))
        except (re.error, ValueError, OverflowError, RecursionError):
            return
        self.patterns.add(pattern)
        self.texts.update(text for text in texts if 0 < len(text) <= LONGEST_TEXT)
        for run in runs:
            self.add_fragment(run)

    def add_like(self, pattern: str) -> None:
        self._add_between(r"(?<!\\)[%_]", pattern, unescape=True)

    def add_glob(self, pattern: str) -> None:
        self._add_between(r"[*?]|\[[^]]*\]", pattern)

    def add_date_format(self, date_format: str) -> None:
        self._add_between(r"%[-_0^#:.0-9]*[A-Za-z%+]", date_format)

    def _add_between(self, wildcards: str, pattern: str, *, unescape: bool = False) -> None:
        for piece in re.split(wildcards, pattern):
            self.add_fragment(re.sub(r"\\(.)", r"\1", piece) if unescape else piece)


@cache
def _zones() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text("utf-8").split())
