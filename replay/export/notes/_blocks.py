"""What a page is made of. Every string in a block is text: the renderers read no markup in it but `code`."""

import re
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "masked", "executed", "said", "failed", "quiet"]

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


class Monospace(str):
    """An id, hash or name. It is shown in fixed width, and backticks in it are not markup."""


@dataclass(frozen=True, repr=False)
class Heading:
    level: int
    text: str


@dataclass(frozen=True, repr=False)
class Paragraph:
    text: str
    tone: Tone = ""


@dataclass(frozen=True, repr=False)
class Callout:
    lead: str
    text: str
    tone: Tone


@dataclass(frozen=True, repr=False)
class Bullets:
    items: list[str]


@dataclass(frozen=True, repr=False)
class Facts:
    rows: list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Table:
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True, repr=False)
class Verbatim:
    label: str
    text: str
    tone: Tone = ""


Block = Heading | Paragraph | Callout | Bullets | Facts | Table | Verbatim


def visible(text: str) -> str:
    """Control and direction characters as escapes, so that none can hide or reorder what a reader sees."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def spans(text: str) -> list[tuple[str, bool]]:
    """Splits text into pieces, each with a flag that says whether it is code."""
    if isinstance(text, Monospace):
        return [(visible(text).replace("\n", "\\n"), True)] if text else []
    pieces = re.split(r"(?<!`)`([^`\n]+)`(?!`)", visible(text))
    return [(piece, bool(at % 2)) for at, piece in enumerate(pieces) if piece]
