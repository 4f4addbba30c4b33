"""What a twin shows of a model's own words, by the policy's `reasoning`."""

import re
from collections.abc import Iterable

from ._commands import mask_code
from ._pen import Pen
from ._vocabulary import is_neutral
from ._words import WORD

_FENCED = re.compile(r"(```(?:(?:ba|z)?sh|shell|sql|python|py|diff|json|js)?\n)(.*?)(```|\Z)", re.DOTALL)
_ITEM = re.compile(r"^( *)[0-9]{1,2}\. ", re.MULTILINE)


def words_in(texts: Iterable[str], among: set[str] | None = None) -> set[str]:
    """Lower case. A word that a piece of text cuts in two is found too."""
    found: set[str] = set()
    tail = ""
    for text in texts:
        for piece in (text, tail + text[:64]):
            words = set(WORD.findall(piece.lower()))
            found |= words if among is None else words & among
        tail = (tail + text)[-64:]
    return found


class Replies:
    def __init__(self, pen: Pen, mode: str, data: set[str]) -> None:
        """`data` holds the words that occur in the run's data, which `intact` replaces."""
        self._pen, self._mode, self._data = pen, mode, data

    def __call__(self, text: str) -> str:
        if self._mode == "none":
            return self._pen.prose(text)
        pieces = _FENCED.split(text)
        for at in range(0, len(pieces), 4):
            pieces[at] = _renumbered(self._pen.prose(pieces[at], self._word))
        for at in range(2, len(pieces), 4):
            pieces[at] = mask_code(pieces[at], self._pen)
        return "".join(pieces)

    def _word(self, word: str) -> str:
        stem, mark, ending = word.replace("’", "'").partition("'")
        if is_neutral(word) or (self._mode == "intact" and stem.lower() not in self._data):
            return word
        return (stem if is_neutral(stem) else self._pen.filler(stem)) + mark + ending


def _renumbered(text: str) -> str:
    """A list reads as one with its items counted from 1, whatever numbers they had."""
    counts: dict[str, int] = {}

    def number(match: re.Match[str]) -> str:
        counts[match[1]] = counts.get(match[1], 0) + 1
        return f"{match[1]}{counts[match[1]]}. "

    return _ITEM.sub(number, text)
