"""Text as a list of lines: a log, JSON Lines, or whatever no other format claims."""

import re
from collections.abc import Callable

from ....schemas import Value
from ._registry import Reading
from ._tree import Encoded

ORDER = 99
_FEWEST = 8
"""A value with fewer lines is one piece of text, unless the lines are JSON."""


def read_text(text: str, reading: Reading) -> Encoded | None:
    found = re.search(r"\r\n?|\n", text)
    if found is None:
        return None
    end = found[0]
    lines = text.removesuffix(end).split(end)
    if len(lines) < (2 if reading.name or text.startswith("{") else _FEWEST):
        return None
    return Encoded("lines", lines, _writer(end, text.endswith(end)))


def _writer(end: str, closed: bool) -> Callable[[Value], str]:
    return lambda lines: end.join(map(str, lines)) + end * (closed and bool(lines))
