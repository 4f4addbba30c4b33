"""Further mocks for one cell, for a search that needs others than the first."""

import random
import re

from ...schemas import Value
from ._cells import Cell
from ._columns import Survey
from ._dates import is_compact_date, mock_compact_date
from ._forms import BOOLEANS, form_of
from ._pen import Pen, Shared
from ._typed import as_text, from_text
from ._words import scrambled

_TRIES = 30


class Redraws:
    def __init__(self, shared: Shared) -> None:
        self._names, self._root = shared.names, shared.root
        self._survey = Survey(shared.survey.vocabulary)
        self.taken: set[str] = set()
        """The mocks of identifiers, in lower case."""

    def _pen(self, rng: random.Random) -> Pen:
        # With a ledger of its own, so that the files that are still to be masked get their first draw.
        return Pen(Shared(rng.randbytes(16), self._survey, self._names, self._root), rng)

    def another(self, cell: Cell, rng: random.Random) -> Value:
        if cell.choices:
            choice = rng.choice(cell.choices)
            return _typed(str(choice), cell) if isinstance(choice, str) else choice
        text = as_text(cell.original)
        if text is None or cell.kind == "empty":
            return cell.mock
        for _ in range(_TRIES):
            mock = self._text(cell, text, rng)
            if cell.identity is None or mock.lower() not in self.taken:
                break
        return _typed(mock, cell)

    def _text(self, cell: Cell, text: str, rng: random.Random) -> str:
        core = text.strip()
        if pair := BOOLEANS.get(core.lower()):
            mock = rng.choice(pair)
            mock = mock.upper() if core.isupper() else mock if core.islower() else mock.title()
        elif cell.kind == "date" and is_compact_date(core) and core.isdigit():
            mock = mock_compact_date(core, rng.random)
        elif cell.kind == "number" and not re.search("[A-Za-z]", core):
            mock = _number(core, rng)
        elif cell.kind == "identifier" and form_of(core) == "word":
            mock = scrambled(core, rng)
        else:
            mock = self._pen(rng).value(core, keyed=cell.kind == "identifier")
        return text.replace(core, mock, 1)

    def same_length(self, cell: Cell, rng: random.Random) -> Value:
        text = as_text(cell.original)
        if text is None or cell.kind == "empty":
            return cell.mock
        mock = as_text(self.another(cell, rng)) or ""
        if len(mock) == len(text) and cell.kind != "category":
            return _typed(mock, cell)
        if not isinstance(cell.original, str | bytes):
            return cell.mock
        if cell.kind == "text":
            # The whole length, and not that of each word.
            return _typed((mock * (len(text) // max(len(mock), 1) + 1))[: len(text)], cell)
        return _typed(scrambled(text, rng), cell)


def _number(text: str, rng: random.Random) -> str:
    """One time in four, the lowest or highest that the format holds: failures gather there."""
    edge = rng.random()
    digits = [at for at, char in enumerate(text) if "0" <= char <= "9"]
    chars = list(text)
    for at in digits:
        chars[at] = "0" if edge < 0.17 else "9" if edge < 0.25 else rng.choice("0123456789")
    first = digits[0]
    if first + 1 in digits:
        chars[first] = (
            "0" if text[first] == "0" else "1" if edge < 0.17 else "9" if edge < 0.25 else rng.choice("123456789")
        )
    elif text[first] == "0" and digits[1:]:
        chars[first] = "0"
    return "".join(chars)


def _typed(text: str, cell: Cell) -> Value:
    try:
        return from_text(text, cell.original)
    except (ValueError, ArithmeticError):
        return cell.mock
