"""Masks values by what is known of their columns, and keeps the cells that a search needs."""

import random
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import timedelta
from numbers import Number

from ...schemas import Value
from ._cells import Cell, Quote, Text
from ._columns import MOST_CATEGORIES, Column, folded, is_plain_number, number_format
from ._dates import is_compact_date, mock_compact_date
from ._forms import BOOLEANS, form_of, kind_of
from ._pen import Pen, Shared
from ._protocol import API_KEYS
from ._typed import from_text
from ._vocabulary import is_neutral_name
from ._words import RUN, SHAPE

_CATEGORY_FORMS = frozenset(("word", "names", "phrase", "token", "dotted", "grouped", "text"))
_UNIFORM = frozenset(("token", "moment", "names", "mail"))
"""The forms that no rule of an ordinary column applies to."""
_NOT_NUMBERS = frozenset(("nan", "NaN", "inf", "-inf", "Infinity", "-Infinity"))
_ODD = re.compile(r"[\x00-\x1f\x7f-\xa0\xad\u2000-\u200f\u2028-\u202f\u2060\ufeff\ufffd\ud800-\udfff]|  ")
_NOT_DIGITS = re.compile("[^0-9]")

SHORT = 60
"""The cell of a longer value cannot wait: it may be free text or an encoded file."""
Hole = tuple[str, str, Column, str, Quote, Hashable, tuple[str, ...]]
"""What stays before a scalar in JSON; then its kind, column, text, quoting, record and keys."""
Waiting = list[tuple[int, Hole, str]]
"""Scalars that have no cells yet: where each stands in its text, and its mock."""


def _outline(text: str) -> str:
    return RUN.sub(lambda run: run[0].translate(SHAPE)[: None if run[0].isdigit() else 2], text)


def _cased(words: Sequence[str], like: str) -> list[str]:
    return list(map(str.upper if like.isupper() else str.lower if like.islower() else str.title, words))


def _answers(text: str) -> list[str]:
    """Both of a pair, such as yes and no, whichever this is."""
    return _cased(BOOLEANS[text.lower()], text)


class Masker:
    """One pass over the steps or over one file. While the survey is open it only takes notes."""

    def __init__(self, shared: Shared, rng: random.Random, numbers: Iterator[int] | None = None) -> None:
        self.shared, self.survey, self.pen = shared, shared.survey, Pen(shared, rng)
        self.numbers = numbers
        """Gives cells their ids. None when no cells are wanted."""
        self.cells: list[Cell] = []
        self.source: object = None
        self.step_id: str | None = None
        self.in_mount = self.in_protocol = False
        self.plain = False
        """The value is text that is only copied whole, so its cells can wait until they are asked for."""
        self.ruled: set[str] = set()
        """The labels of columns that have rules of their own, so that their cells cannot wait."""
        self.texts: dict[str, Cell] = {}
        """Free text and error messages, wherever they are copied to."""
        self._pools: dict[Column, tuple[dict[str, str], list[str]]] = {}
        self._described: dict[tuple[Column, str], tuple[str, Hashable | None, Sequence[str]]] = {}
        self._picks: dict[Column, dict[str, Sequence[str]]] = {}
        """For a value of a category or a boolean that was met before, what its mocks are picked from."""
        self.new_record: Callable[[], Hashable] = shared.records.__next__

    def named(self, parent: Column, key: str) -> Column | None:
        """The column under a key that stays. None if the key is masked."""
        column = parent.children.get((key,))
        if column is None and key not in parent.children and self.keeps(key) and len(parent.children) < 10_000:
            column = parent.child((key,), key, key, key)
            if self.in_mount and self.survey.open and is_neutral_name(key):
                self.survey.headers.add(key)
        return column

    def waiting(self, out: Text) -> Waiting | None:
        """Where to list the scalars of this text, if their cells can wait."""
        return None

    def keeps(self, key: str) -> bool:
        return self.survey.vocabulary.keeps(key) or key in self.shared.names or (self.in_protocol and key in API_KEYS)

    def mask(self, column: Column, text: str) -> str:
        if self.survey.open:
            self.survey.note([(column, text)], self.source)
            return ""
        pen = self.pen
        if column.holds_keys:
            return self.shared.keys.get(text) or self._key(column, text)
        if column in self._picks and (mocks := self._picks[column].get(text)):
            return mocks[int(pen.random() * len(mocks))]
        form = self.survey.forms.get(text) or form_of(text)
        if column.ordinary:
            if form == "integer" and column.quantity:
                return pen.integer(text)
            if form in _UNIFORM:
                return pen.formed(text, form, column.keyed)
        if text == "true" or text == "false":
            return self._pick(column, text, BOOLEANS[text])
        if form == "padded":
            core = text.strip()
            return text.replace(core, self.mask(column, core), 1)
        if column.flags and text.lower() in column.flags:
            return self._pick(column, text, _cased(column.flags, text))
        if form == "integer" or form == "number":
            if column.members and text in column.members and (mock := self._category(column, text)):
                return mock
            if column.numbers and (is_plain_number(text) or number_format(text) in column.numbers):
                return pen.number(column.numbers[int(pen.random() * len(column.numbers))])
            if column.quantity:
                return pen.integer(text) if form == "integer" else pen.number(text)
            if column.dated and form == "integer" and is_compact_date(text):
                return mock_compact_date(text, pen.random)
        elif form == "empty":
            return (column.members and text in column.members and self._category(column, text)) or text
        elif form in _CATEGORY_FORMS:
            if text in _NOT_NUMBERS or (column.argument and text in self.survey.headers):
                return text
            if column.members and text not in self.shared.names and (mock := self._category(column, text)):
                return mock
            if form == "word":
                if (pair := BOOLEANS.get(text.lower())) and not column.identifying:
                    return self._pick(column, text, _cased(pair, text))
                if column.code and (text.isupper() or text.lower() in self.survey.codes):
                    return pen.ids.word(text, code=True)
        return pen.formed(text, form, column.keyed)

    def _key(self, column: Column, text: str) -> str:
        code = column.code and text.isupper() and form_of(text) == "word"
        mock = self.pen.ids.word(text, code=True) if code else self.pen.value(text, keyed=True)
        if len(self.shared.keys) < 50_000:
            self.shared.keys[text] = mock
        return mock

    def _pick(self, column: Column, text: str, mocks: Sequence[str]) -> str:
        self._picks.setdefault(column, {})[text] = mocks
        return mocks[int(self.pen.random() * len(mocks))]

    def _pool(self, column: Column) -> tuple[dict[str, str], list[str]]:
        if column not in self._pools:
            members = dict(column.members or {})
            # In an order that tells neither which is first nor which is most common.
            usual = sorted((text for text in members.values() if not _ODD.search(text)), key=_outline)
            answers = [text for text in usual if text.lower() in BOOLEANS]
            self._pools[column] = members, [self.pen.value(text, keyed=True) for text in usual if text not in answers]
            self._pools[column][1].extend(sorted({word for text in answers for word in _answers(text)}))
        return self._pools[column]

    def _category(self, column: Column, text: str) -> str | None:
        """The mock of any one of the column's values, since even a format can tell them apart."""
        members, mocks = self._pool(column)
        usual = members.get(text.lower())
        if usual != text and _ODD.search(text) or not mocks or (usual and not text.isprintable()):  # noqa: RUF021
            return None
        if usual is None:
            if len(members) >= 2 * MOST_CATEGORIES or len(text) > 200:
                return None
            usual = members[text.lower()] = text
            mocks.append(self.pen.value(text, keyed=True))
        return self._pick(column, text, mocks if usual == text else _cased(mocks, text))

    def typed(self, mock: str, text: str, original: Value) -> tuple[str, Value]:
        try:
            return mock, from_text(mock, original)
        except (ValueError, ArithmeticError):
            # The column holds values of several types, or the text has a form that is masked as words.
            digits = re.sub("[0-9]+", lambda run: self.pen.integer(run[0]), text)
            for attempt in (self.pen.value(text), digits if isinstance(original, Number | timedelta) else ""):
                try:
                    return attempt, from_text(attempt, original)
                except (ValueError, ArithmeticError):
                    continue
        return "", None

    def describe(self, column: Column, text: str) -> tuple[str, Hashable | None]:
        """A cell's kind and identity."""
        kind, key = kind_of(text), folded(text)
        if kind == "date" or kind == "time":
            return kind, key if column.keyed or key in self.survey.linked else None
        if column.flags and key in column.flags:
            return "boolean", None
        # Only looks: making the pool here would draw mocks that a pass with no cells does not.
        if (
            column in self._pools
            and text not in ("true", "false")
            and key in self._pools[column][0]
            and self._pools[column][1]
        ):
            return "category", None
        if column.dated and kind == "number" and key.isdigit() and is_compact_date(key):
            return "date", None
        if kind in ("empty", "boolean") or (kind == "number" and (column.quantity or column.numbers)):
            return kind, None
        if kind == "number":
            key = key.removesuffix(".0") if column.keyed else key
            if key.isdigit() and (column.keyed or len(key) > 8 or key in self.survey.linked):
                return "identifier", key.lstrip("0") or "0"
            return kind, key if column.keyed else None
        if kind == "identifier":
            return kind, _NOT_DIGITS.sub("", key).lstrip("0") if form_of(key) == "grouped" else key
        if column.code and (text.isupper() or key in self.survey.codes):
            return "identifier", key
        return kind, key if column.keyed or key in self.survey.linked else None

    def cell(
        self, column: Column, text: str, original: Value, mock: Value, record: Hashable, keys: tuple[str, ...]
    ) -> Cell:
        assert self.numbers is not None
        described = self._described.get((column, text))
        if described is None:
            kind, identity = self.describe(column, text)
            choices = self._pool(column)[1] if kind == "category" else column.flags if kind == "boolean" else ()
            described = self._described[column, text] = kind, identity, choices
        cell = Cell(
            next(self.numbers), original, mock, column.name, column.label, column.place, self.step_id, record, keys,
            column.holds_keys, *described,
        )  # fmt: skip
        self.cells.append(cell)
        return cell

    def put(
        self,
        out: Text,
        column: Column,
        text: str,
        quote: Quote,
        record: Hashable,
        keys: tuple[str, ...] = (),
        bare: bool = False,
    ) -> str:
        """Write the mock of a scalar, and return it. A `bare` one is a JSON number or boolean."""
        mock = self.mask(column, text)
        if self.numbers is not None:
            if bare:
                cell = self.cell(column, text, parse_bare(text), parse_bare(mock), record, keys)
            else:
                cell = self.cell(column, text, text, mock, record, keys)
            out.spots[cell.id] = len(out.parts), quote
        out.parts.append(mock if bare else quote(mock))
        return mock


def parse_bare(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.lstrip("-").isdigit() and len(text) < 4000 else float(text)
