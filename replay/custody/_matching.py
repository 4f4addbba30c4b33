"""Finds a person's name or id in text, whatever its case, accents, punctuation or escapes."""

import enum
import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

_WITHOUT_STROKE = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
"""Letters that Unicode does not split into a plain letter and a mark."""
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]")
"""With the vowel points of Hebrew and Arabic. The marks of other scripts tell one word from another."""
_IN_A_WORD = re.compile("[0-9a-z\u00df-\u052f]")
"""Latin, Greek and Cyrillic. Other scripts put no space between words, or join particles to a name."""
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|(?:\\x[0-9a-fA-F]{2})+|\\[nrt]")
_SHORTEST = 3
_DISTINCT = 7
"""From this many letters on, chance does not spell a text in random data."""
_WINDOW = 1 << 22
_OVERLAP = 1 << 14


class Match(enum.IntEnum):
    NONE = 0
    INSIDE_A_WORD = 1
    """As `Ann Lee` is in `Joann Leeson`, who is someone else."""
    WHOLE = 2


class _Folding(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = "".join(map(_plain, letters))
        return self[code]


def _plain(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cf" or (category[0] != "P" and _ACCENT.match(char)):
        return ""
    return _WITHOUT_STROKE.get(char, char) if category[0] in "LMN" else " "


_FOLDING = _Folding()


def fold(text: str) -> str:
    """In lower case, without accents, and with a space for whatever is no letter or digit."""
    return text.translate(_FOLDING)


def is_searchable(text: str) -> bool:
    """Whether a text is long enough to pick someone out. Two Chinese characters are."""
    letters = fold(text).replace(" ", "")
    return len(letters) >= (_SHORTEST if _IN_A_WORD.search(letters) else 2)


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[0]) == 2:
        return " "
    data = bytes.fromhex(re.sub(r"\\[ux]", "", escape[0]))
    if escape[0][1] == "u":
        return data.decode("utf-16-be", "replace")
    return data.decode(errors="ignore") or data.decode("latin-1")


def _readings(text: str) -> Iterator[str]:
    """As it is, without the escapes of JSON, HTML and URLs, and as UTF-8 that was mistaken for Windows-1252."""
    yield text
    if "\\" in text or "&" in text or "%" in text:
        plain = unquote(html.unescape(_ESCAPE.sub(_unescaped, re.sub(r"\\{2,}", r"\\", text))))
        if plain != text:
            yield plain
    if "Ã" in text or "Å" in text:
        yield text.encode("cp1252", "replace").decode(errors="ignore")


class Needles:
    """Texts, of which any one is a match. With `inside_words`, being part of a longer word is no obstacle."""

    def __init__(self, texts: Iterable[str], *, inside_words: bool = False) -> None:
        self._inside_words = inside_words
        words = [fold(text).split() for text in texts]
        # No space at all may stand between the words, as in a file's name or an address.
        self._patterns = [(re.compile(" *+".join(map(re.escape, w))), len("".join(w)) >= _DISTINCT) for w in words]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __call__(self, text: str | None) -> bool:
        return self.find(text or "") is Match.WHOLE

    def find(self, text: str, *, in_noise: bool = False) -> Match:
        """`in_noise` is for binary data, in which a short text turns up by chance."""
        best = Match.NONE
        for start in range(0, len(text), _WINDOW):
            piece = text[max(0, start - _OVERLAP) : start + _WINDOW]
            for folded in map(fold, _readings(piece)):
                for pattern, is_distinct in self._patterns:
                    if is_distinct or not in_noise:
                        best = max(best, self._find(pattern, folded, is_distinct))
                    if best is Match.WHOLE:
                        return best
        return best

    def _find(self, pattern: re.Pattern[str], text: str, is_distinct: bool) -> Match:
        best, at = Match.NONE, 0
        while found := pattern.search(text, at):
            start, end = found.span()
            edges = (text[start], text[max(0, start - 1) : start]), (text[end - 1], text[end : end + 1])
            if self._inside_words or not any(_goes_on(edge, beside, is_distinct) for edge, beside in edges):
                return Match.WHOLE
            best, at = Match.INSIDE_A_WORD, start + 1
        return best


def _goes_on(edge: str, beside: str, is_distinct: bool) -> bool:
    """Whether the word goes on past a match's edge. A digit does not lengthen a name, as in `priyaraman84`."""
    if is_distinct and edge.isalpha() and beside.isdigit():
        return False
    return bool(_IN_A_WORD.match(edge) and _IN_A_WORD.match(beside))
