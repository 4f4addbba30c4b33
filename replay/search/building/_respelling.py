"""Gives a mock the slip that its original has: another case, spacing, accent, type or number of zeros."""

import re
import unicodedata

from ....schemas import Value
from ...mocks.values import RUN, as_text, in_case_of, own_form


def respelled(mock: Value, original: Value, other: Value) -> Value:
    """What is to `mock` as `other` is to `original`."""
    text, was, wanted = as_text(mock), as_text(original), as_text(other)
    if text is None or was is None or wanted is None or (was == wanted and type(original) is type(other)):
        return mock
    if was != wanted:
        whole = [re.sub(r"\.0+$", "", value) for value in (text, was, wanted)]
        text = _in_spelling(*whole) + wanted[len(whole[2]) :]
    typed = own_form(other).typed(text.strip() if not isinstance(other, str) else text)
    return mock if typed is None else typed


def _in_spelling(mock: str, was: str, wanted: str) -> str:
    mock = unicodedata.normalize("NFC", mock)
    if wanted.isascii():
        mock = unicodedata.normalize("NFKD", mock).encode("ascii", "ignore").decode()
    runs = RUN.findall(mock)
    composed = unicodedata.normalize("NFC", wanted)
    if len(runs) == len(RUN.findall(composed)):
        olds = RUN.findall(unicodedata.normalize("NFC", was))
        pairs = iter(zip(runs, olds if len(olds) == len(runs) else runs, strict=True))
        text = RUN.sub(lambda run: _run_like(*next(pairs), run[0]), composed)
    else:
        # Marks have come or gone inside a word or a number, so the characters are dealt out one by one.
        characters = iter("".join(runs))
        text = "".join(in_case_of(next(characters, ""), char) if char.isalnum() else char for char in composed)
        text += "".join(characters)
    return text if composed == wanted else unicodedata.normalize("NFD", text)


def _run_like(mock: str, was: str, wanted: str) -> str:
    if wanted.isdigit():
        digits = mock.lstrip("0") or "0"
        return digits if wanted[0] != "0" else digits.zfill(max(len(digits) + 1, len(mock) + len(wanted) - len(was)))
    return mock if was == wanted else in_case_of(mock, wanted)
