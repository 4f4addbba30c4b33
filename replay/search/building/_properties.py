"""What a needed cell's mock may have in common with the real value. Each property has words for the account."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from ....schemas import Value
from ...mocks.drawing import Cell, drawn_between, span_within
from ...mocks.names import is_field_name
from ...mocks.values import (
    DAY,
    Filler,
    Form,
    MomentFormat,
    NumberFormat,
    Pen,
    as_text,
    moment_at,
    own_form,
    read_number,
    scrambled,
    seconds_of,
    whole_words,
)
from ...mocks.vocabularies import Vocabulary, near_miss, vocabulary_of
from ..trials import as_handled, essence, minimal, point_of
from ._bounds import Bounds, around, in_words, thresholds
from ._calendar import Test, drawn_with, traits_of
from ._cells import Unit
from ._parts import are_marks, parts_in, shared_parts
from ._respelling import respelled
from ._rules import is_named
from ._setting import Setting

_MOST_WORDS_SHRUNK = 2000
_FEWEST_IN_RANGE = 5
"""Bounds that leave fewer values than this all but give the real one."""


@dataclass(frozen=True, repr=False)
class Property:
    words: str
    """What follows the cell's name."""
    draw: Callable[[Pen], Value]
    varies: bool = True
    """Whether another draw may do what the first did not."""
    probes: tuple[Value, ...] = ()
    """Other values that have it. Unless they all keep the failure too, the words would leave something out."""
    is_last_resort: bool = False
    is_shape: bool = False
    """It is a format, an order or an equality. Any other counts as a real value, whose twin needs an approval."""


def _constant(words: str, value: Value, *, is_last_resort: bool = False, is_shape: bool = False) -> Property:
    return Property(words, lambda _: value, varies=False, is_last_resort=is_last_resort, is_shape=is_shape)


def _of_form(form: Form) -> Property:
    return Property(f"is {form.words}", form.draw, is_shape=True)


class Properties:
    """Those of one unit, in the order to try them. `holds` says whether a value for it keeps the failure.

    A `solvable` number is one of several that the code was seen to compare. Bounds would say more of it than needed.
    """

    def __init__(self, unit: Unit, setting: Setting, pen: Pen, holds: Callable[[Value], bool], solvable: bool) -> None:
        self._solvable = solvable
        self._unit, self._setting, self._pen, self._holds = unit, setting, pen, holds
        self._run, self._cell = setting.draw.run, unit.leader
        self._value: Value = unit.leader.original
        self._text = as_text(self._value) or ""
        self._usual = self._cell.scalars.recipe.form if self._cell.scalars else None
        self._form = own_form(self._value, compact=bool(self._usual and self._usual.kind == "moment"))

    def __iter__(self) -> Iterator[Property]:
        cell, form = self._cell, self._form
        if cell.role == "structure":
            is_a_count = cell.aspect == "length" and len(cell.spot.items) > 1
            yield _constant(cell.words, True, is_shape=not is_a_count)
        elif form.kind == "empty":
            is_a_sign = isinstance(self._value, str) and bool(self._value.strip())
            yield Property(f"is {form.words}", form.draw, varies=False, is_shape=not is_a_sign)
        elif form.kind == "choice":
            yield _constant(f"is {self._text}", self._value)
        else:
            if len(self._unit.cells) > 1 and not self._unit.blame and (like := self._like_its_column()):
                yield like
            yield from self._of_measure() if form.scale else self._of_text()
            # Many digits are taken for an identifier, and can still be too large a number.
            if not form.scale and (number := read_number(self._text)):
                self._form = Form("number", form.type, number[0])
                yield from self._of_measure()

    def _like_its_column(self) -> Property | None:
        """For cells of which only the equality may matter."""
        cell = next((cell for cell in self._unit.cells if cell.scalars and cell.scalars.is_key), self._cell)
        mock = respelled(cell.mock, cell.original, self._value)
        return _constant("is like the others of its column", mock, is_shape=True) if mock != self._value else None

    def _of_measure(self) -> Iterator[Property]:
        form, run, point = self._form, self._run, self._form.point(self._value)
        if point is None:
            yield _of_form(form)
            return
        is_key = self._unit.picks_out_record
        if point == 0:
            yield _constant("is zero", self._value)
            return
        if vocabulary := self._vocabulary():
            yield from self._of_vocabulary(vocabulary)
        tested = around(point, point, self._tested_against())
        if not (is_key and tested.low == tested.high == point):
            yield from (self._within(sized, tested) for sized in self._sizes(tested))
        named, common = (around(point, point, thresholds(run, form, common=common)) for common in (False, True))
        for bounds in dict.fromkeys([named] if self._solvable else [named, common]):
            if bounds != tested and not (is_key and bounds.low == bounds.high):
                yield self._within(form, bounds)
        if isinstance(form.format, MomentFormat):
            yield from self._of_moment(form.format, point)

    def _sizes(self, tested: Bounds) -> Iterator[Form]:
        """The column's size if the code's tests settle the matter, and the cell's own."""
        own, usual = self._form.format, self._usual and self._usual.format
        if isinstance(own, NumberFormat) and isinstance(usual, NumberFormat) and not own.group and not own.padded:
            is_settled = tested != Bounds() or own.negative != usual.negative or not self._unit.blame
            if is_settled and own.digits != usual.digits and not own.band and not usual.band:
                yield replace(self._form, format=replace(own, digits=usual.digits))
        yield self._form

    def _tested_against(self) -> list[Decimal]:
        """The code's constants that it was seen to compare this value with."""
        own, known = as_handled(self._value), set(thresholds(self._run, self._form, common=False))
        comparisons = (c for seen in self._setting.cause.smallest.observed for c in seen.comparisons)
        pairs = (pair for c in comparisons for pair in ((c.left, c.right), (c.right, c.left)))
        points = (point_of(other) for one, other in pairs if as_handled(one) == own)
        return sorted({point for point in points if point is not None and point in known})

    def _within(self, form: Form, bounds: Bounds) -> Property:
        scale = form.scale
        assert scale
        low, high = span_within(form, bounds.low, bounds.high, self._pen)
        where = in_words(bounds, form, self._run)
        if bounds.low == bounds.high and bounds.low is not None:
            return _constant(f"is exactly {where}", form.typed(scale.write(bounds.low)))
        marks = [mark for mark in thresholds(self._run, form) if low < mark < high and not self._solvable]
        probes = [form.typed(scale.write(edge)) for edge in (low + scale.unit * (low < high), high)] if marks else []
        if isinstance(scale, MomentFormat):
            probes += [drawn_between(form, low, high, self._pen) for _ in range(2 * bool(self._unit.blame))]
        is_resized = isinstance(scale, NumberFormat) and form != self._form
        noun = f"a {'negative ' * (high < 0)}number" if is_resized else form.words
        words = f"is {noun}, {where}" if where and not (is_resized and where == "below 0") else f"is {noun}"

        def draw(pen: Pen) -> Value:
            # A last zero would leave the number with fewer decimals, or make it round.
            draws = [drawn_between(form, low, high, pen) for _ in range(5)]
            return next((value for value in draws if not re.search(r"0\D*$", as_text(value) or "")), draws[0])

        is_narrow = bool(where) and high - low < (_FEWEST_IN_RANGE - 1) * scale.unit
        return Property(words, draw, probes=tuple(probes), is_shape=not is_narrow)

    def _of_moment(self, scale: MomentFormat, point: Decimal) -> Iterator[Property]:
        form = self._form
        if (other := scale.with_other_offset()) != scale:
            words = f"is {form.words}, with an offset of its own"
            yield Property(words, replace(form, format=other).draw, is_shape=True)

        today = self._run.names.started.date()
        days = (moment_at(point).date() - today).days
        if abs(days) <= 1 and scale.has("day"):
            start = seconds_of(today + dt.timedelta(days))
            day = ("the day before the run", "the day of the run", "the day after the run")[days + 1]
            mock = drawn_between(replace(form, format=replace(scale, days=(1, 31))), start, start + DAY - 1, self._pen)
            yield _constant(f"is {form.words}, on {day}", mock)

        def having(test: Test) -> Callable[[Pen], Value]:
            def draw(pen: Pen) -> Value:
                moment = drawn_with(test, pen.known.now, scale.has("hour"), pen.rng)
                return form.typed(scale.write(seconds_of(moment))) if moment else form.draw(pen)

            return draw

        for words, test in traits_of(moment_at(point), self._run.constraints.zones):
            draw = having(test)
            yield Property(f"is {form.words}, {words}", draw, probes=(draw(self._pen), draw(self._pen)))

    def _vocabulary(self) -> Vocabulary | None:
        formats = (cell.scalars.recipe.form.format for cell in self._unit.cells if cell.scalars)
        known = [found for found in formats if isinstance(found, Vocabulary)]
        alone = vocabulary_of([self._text]) if isinstance(self._value, str) else None
        return next((found for found in known if found.has(self._text)), alone or next(iter(known), None))

    def _of_vocabulary(self, vocabulary: Vocabulary) -> Iterator[Property]:
        typed = self._form.typed
        if vocabulary.has(self._text):
            probes = tuple(typed(vocabulary.draw(self._pen.rng)) for _ in range(2))
            words = f"is {vocabulary.name}"
            yield Property(words, lambda pen: typed(vocabulary.draw(pen.rng)), probes=probes, is_shape=True)
            if not self._unit.picks_out_record or vocabulary.topic == "null":
                yield _constant(f"is {self._text!r}, {vocabulary.name}", self._value, is_last_resort=True)
        elif miss := near_miss(self._text, vocabulary):
            yield Property(f"is {miss.words}", lambda pen: typed(miss.draw(pen.rng)), is_shape=True)

    def _of_text(self) -> Iterator[Property]:
        cell, unit, run = self._cell, self._unit, self._run
        vocabulary = self._vocabulary()
        is_marker = vocabulary is not None and vocabulary.topic == "null"
        if (is_marker or not unit.picks_out_record) and is_named(self._value, run):
            is_exact = self._text in run.constraints.texts or self._text.strip().casefold() not in run.folded_texts
            how = "as the code or a visible mount names" if is_exact else "which the code has in another spelling"
            yield _constant(f"is {self._text!r}, {how}", self._value)
        if vocabulary:
            yield from self._of_vocabulary(vocabulary)
        yield from self._slip_of_a_member(cell)
        if not isinstance(self._value, str):
            yield _of_form(self._form)
            return
        if self._setting.draw.is_worded(cell):
            yield _constant("has the run's keywords and punctuation, with mocks for the rest", cell.mock, is_shape=True)
        yield from self._piece_of_free_text()
        usual, every = self._parts()
        yield self._with_parts(usual)
        if every != usual and self._holds_with(every):
            yield self._with_parts(minimal(every, self._holds_with))
        if usual:
            yield self._with_parts([])
        yield from self._of_length(own_form(self._value, every), every)
        if any(cell.role == "name" for cell in unit.cells) and is_field_name(self._text):
            yield _constant("stays, since the code or a library asks for it", self._value, is_last_resort=True)

    def _with_parts(self, parts: list[str]) -> Property:
        form = own_form(self._value, parts)
        return Property(f"is {form.words}", form.draw, is_shape=are_marks(parts))

    def _holds_with(self, parts: list[str]) -> bool:
        return self._holds(own_form(self._value, parts).draw(self._pen))

    def _parts(self) -> tuple[list[str], list[str]]:
        """The pieces of the code in it: those that a fix is likely to need, and all that may stay."""
        run, shape = self._run, self._cell.scalars
        every = [part for part in parts_in(self._text, run) if part != self._text.strip()]
        shared = shared_parts([as_text(value) or "" for value in shape.values], run) if shape else []
        usual = [part for part in every if part.lower() in map(str.lower, shared)]
        is_spelt_out = every and not re.search(r"[^\W_]", whole_words(every).sub("", self._text))
        if self._unit.picks_out_record and is_spelt_out:
            return ([], []) if usual == every else (usual, usual)
        sought = parts_in(self._text, run, any_string=False) if self._unit.blame else []
        return [part for part in every if part in usual or part in sought], every

    def _slip_of_a_member(self, cell: Cell) -> Iterator[Property]:
        shape, own = cell.scalars, essence(self._value)
        if shape and shape.is_category and own and len(self._unit.cells) == 1:
            usual = max(shape.values, key=lambda value: shape.values.count(value) if essence(value) == own else 0)
            if essence(usual) == own and usual != self._value:
                mock = respelled(cell.background, usual, self._value)
                yield _constant("is one of its column's values in another spelling", mock, is_shape=True)

    def _piece_of_free_text(self) -> Iterator[Property]:
        """Of what someone wrote, a failure mostly needs a word or two."""
        cell = self._cell
        words = re.findall(r"\s*\S+", self._text)
        is_free = self._usual is not None and isinstance(self._usual.format, Filler) and self._form.kind == "text"
        if not is_free or len(words) > _MOST_WORDS_SHRUNK or not isinstance(cell.background, str):
            return

        def holds(piece: str) -> bool:
            return self._holds(type(self._value)(cell.background + " " * (not piece[:1].isspace()) + piece))

        if self._holds(cell.background) or not holds(self._text):
            return
        piece = "".join(minimal(words, lambda kept: holds("".join(kept))))
        if piece.strip() and len(piece) * 2 < len(self._text):
            lead = piece[: len(piece) - len(piece.lstrip())] or " "
            parts = parts_in(piece, self._run)
            form = own_form(piece.strip(), parts)
            said = f"is free text that holds {form.words}" + f", after {lead!r}" * (lead != " ")
            yield Property(
                said,
                lambda pen: type(self._value)(f"{cell.background}{lead}{form.draw(pen)}"),
                is_shape=are_marks(parts),
            )

    def _of_length(self, form: Form, parts: list[str]) -> Iterator[Property]:
        text, size = self._text, Decimal(len(self._text))
        bounds = around(size, size, thresholds(self._run, own_form(0)))
        if bounds.low != bounds.high:
            low, high = int(bounds.low or 0) + 1, int(bounds.high or size + 1) - 1

            def sized(pen: Pen) -> Value:
                mock, length = str(form.draw(pen)), pen.rng.randint(low, max(low, min(high, low * 5 // 4)))
                return form.typed(" ".join([mock] * (length // len(mock) + 1))[:length].rstrip().ljust(length, "a"))

            words = f"is {form.words}, and has more than {low - 1:,} characters"
            yield Property(words, sized, is_shape=are_marks(parts))

        def letter_for_letter(pen: Pen) -> Value:
            pieces = whole_words(parts).split(text) if parts else [text]
            return form.typed("".join(p if at % 2 else scrambled(p, pen.rng) for at, p in enumerate(pieces)))

        yield Property(f"is {form.words}, and each word has its real length", letter_for_letter)
