"""Turns the values of steps into plans: the same structure, with cells in place of scalars."""

import base64
import dataclasses
import random
import re
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from ...schemas import Instance, Opaque, Value
from . import _commands
from ._blanks import blank_like
from ._cells import Cell, Quote, Text
from ._columns import Column
from ._csv import dialect_of, mask_csv
from ._encodings import encoding_of
from ._forms import form_of
from ._headers import find_header
from ._json import is_json, json_text
from ._masker import SHORT, Masker, Waiting, parse_bare
from ._pen import Shared
from ._protocol import API_WORDS, ROLES
from ._schemas import Rules, bounds, fits
from ._typed import as_text
from ._vocabulary import is_neutral_name
from ._words import rough, scrambled

Plan = Value
Copies = dict[tuple[Column, str, int], tuple[str, Cell]]
"""The cells of one value, for its copies further on in the conversation."""

_THOUGHTS = ("thought", "thoughts", "reasoning", "rationale", "explanation", "plan")
_OUTCOMES = ("error", "isError", "is_error", "returncode", "exit_code")
_ENCODED = re.compile(r"(data:(?:image|audio|application)/(?:png|jpeg|gif|webp|wav|pdf);base64,)?([A-Za-z0-9+/]{32})")
_DEEPEST = 100


@dataclass(slots=True)
class Derived:
    """A value that code made from another, such as its `str`."""

    make: Callable[[Value], Value]
    plan: Plan = field(repr=False)


_COMPOSITE = frozenset((dict, list, tuple, set, frozenset, Text, Instance, Derived))


def render(plan: Plan, overrides: Mapping[int, Value], done: dict[int, Value]) -> Value:
    """`done` keeps shared messages shared."""
    kind = type(plan)
    if kind is Cell:
        return overrides.get(plan.id, plan.mock)
    if kind not in _COMPOSITE:
        return plan
    if id(plan) not in done:
        value: Value
        if kind is Text:
            value = "".join(plan.changed(overrides))
        elif kind is dict:
            value = {render(key, overrides, done): render(item, overrides, done) for key, item in plan.items()}
        elif kind is Instance:
            value = dataclasses.replace(plan, fields=render(plan.fields, overrides, done))
        elif kind is Derived:
            value = plan.make(render(plan.plan, overrides, done))
        else:
            value = kind([done[id(item)] if id(item) in done else render(item, overrides, done) for item in plan])
        done[id(plan)] = value
    return done[id(plan)]


class Planner(Masker):
    def __init__(self, shared: Shared, rng: random.Random, numbers: Iterator[int]) -> None:
        super().__init__(shared, rng, numbers)
        self._fed: dict[int, Cell] = {}
        self._later: list[tuple[Text, str | None, Waiting]] = []
        self.ruled = {*_OUTCOMES, *self.survey.vocabulary.enums}
        self.feeding = False
        self.rules: Mapping[str, Rules] = {}
        """What the schema in force allows, by property."""
        self.outcome: tuple[str, ...] = ()
        """The flags and exit code that the step's skeleton already tells."""
        self.reply: Callable[[str], str] = self.pen.prose
        self.wrote_code = False
        self._copies: Copies = {}
        self._counts: dict[tuple[Column, str], int] = {}

    def fed_cells(self) -> list[Cell]:
        """The cells that replay gives to the code. The others only show what the code made."""
        for out, self.step_id, waiting in self._later:  # noqa: B020
            for index, (_, bare, column, text, quote, record, keys), mock in waiting:
                original, shown = (parse_bare(text), parse_bare(mock)) if bare else (text, mock)
                cell = self.cell(column, text, original, shown, record, keys)
                self._fed[cell.id], out.spots[cell.id] = cell, (index, quote)
        self._later.clear()
        return list(self._fed.values())

    def waiting(self, out: Text) -> Waiting | None:
        if not self.plain:
            return None
        if not self._later or self._later[-1][0] is not out:
            self._later.append((out, self.step_id, []))
        return self._later[-1][2]

    def plan(self, value: Value, column: Column, copies: Copies | None = None) -> Plan:
        self._copies, self._counts = {} if copies is None else copies, {}
        return self._walk(value, column, self.new_record(), (), 0)

    def broken_json(self, text: str, column: Column) -> Plan:
        self._copies, self._counts = {}, {}
        return json_text(text, column, self)

    def _walk(self, value: Value, column: Column, record: Hashable, keys: tuple[str, ...], depth: int) -> Plan:
        if value is None or depth > _DEEPEST:
            return None
        if isinstance(value, str):
            document = None if value in self.texts else self._document(value, column, keys)
            return document or self.scalar(column, value, value, record, keys)[1]
        if isinstance(value, dict):
            return self._mapping(value, column, keys, depth)
        if isinstance(value, list | tuple | set | frozenset):
            items = sorted(value, key=lambda item: as_text(item) or "") if isinstance(value, set | frozenset) else value
            # A row from a database has a column at each position.
            row = column.repeated if isinstance(value, tuple) else isinstance(value, list) and column.listed
            record = self.new_record() if row else record
            plans = [
                self._walk(item, column.position(at) if row else column.items(), record, keys, depth + 1)
                for at, item in enumerate(items)
            ]
            return Derived(type(value), plans) if isinstance(value, set | frozenset) else type(value)(plans)
        if isinstance(value, Instance):
            return self._instance(value, column, record, keys, depth)
        if isinstance(value, bytes) and value and (blank_like(value) is not None or not encoding_of(value[:4096])):
            return blank_like(value) or b"\0\x81" * (rough(len(value)) // 2 + 1)
        spelled = as_text(value)
        if spelled is None:
            return value if isinstance(value, Opaque | float) else _constant(value)
        return self.scalar(column, spelled, value, record, keys)[1]

    def _document(self, value: str, column: Column, keys: tuple[str, ...]) -> Text | None:
        if (column, value, keys) in self.shared.parsed or is_json(value):
            return json_text(value, column, self, keys)
        if "\n" in value.strip() and not column.argument:
            dialect, rows, regular = dialect_of(value[: 1 << 14])
            if regular > 0.8 and find_header(rows, self) == 0 and all(len(cell.split()) < 4 for cell in rows[0]):
                out = Text()
                for _ in mask_csv([value], column.child("table", "(table)", "", ""), self, out, dialect, rows):
                    pass
                return out
        return None

    def _mapping(
        self, value: dict[Value, Value], column: Column, keys: tuple[str, ...], depth: int, named: Container[str] = ()
    ) -> Plan:
        record, plans = self.new_record(), dict[Value, Plan]()
        for key, item in value.items():
            text = as_text(key)
            inner = column.child((key,), key, key, key) if isinstance(key, str) and key in named else None
            if isinstance(key, str | bool) and text is not None and (inner := inner or self.named(column, text)):
                is_part = key == "type" and item in ("text", "image", "resource") and item in value
                is_role = key == "role" and isinstance(item, str) and item in ROLES and "content" in value
                plans[key] = item if is_part or is_role else self._walk(item, inner, record, keys, depth + 1)
            elif text is None:
                plan = self._walk(key, column.masked_keys(), record, keys, depth + 1)
                plans[_Key(plan)] = self._walk(item, column.under(""), record, keys, depth + 1)
            else:
                mock, cell = self.scalar(column.masked_keys(), text, key, record, keys)
                inner = column.under(text)
                column.relabel(text, mock)
                plans[cell] = self._walk(item, inner, record, (*keys, text), depth + 1)
        if any(isinstance(key, _Key) for key in plans):
            return Derived(dict, [(key.plan if isinstance(key, _Key) else key, item) for key, item in plans.items()])
        return plans

    def _instance(self, value: Instance, column: Column, record: Hashable, keys: tuple[str, ...], depth: int) -> Plan:
        vocabulary = self.survey.vocabulary
        if not self.survey.open and not vocabulary.keeps_class(value.module, value.name):
            value = dataclasses.replace(value, name=self.pen.value(value.name, keyed=True))
        if value.kind not in ("enum", "container"):
            named = vocabulary.fields_of(value)
            return dataclasses.replace(value, fields=self._mapping(value.fields, column, keys, depth, named))
        rules = self.rules
        if members := vocabulary.enums.get(value.name.rpartition(".")[2]):
            self.rules = {column.label: {"enum": list(members)}}
        fields = {name: self._walk(item, column, record, keys, depth + 1) for name, item in value.fields.items()}
        self.rules = rules
        return dataclasses.replace(value, fields=fields)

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
        waiting = None if self.survey.open else self.waiting(out)
        if waiting is not None and len(text) <= SHORT and text not in self.texts and column.label not in self.ruled:
            mock = self.mask(column, text)
            waiting.append((len(out.parts), ("", "bare" * bare, column, text, quote, record, keys), mock))
            out.parts.append(mock if bare else quote(mock))
            return mock
        mock, cell = self.scalar(column, text, parse_bare(text) if bare else text, record, keys)
        if cell.id in out.spots:
            out.parts.append(quote(cell.mock))
        else:
            out.spots[cell.id] = len(out.parts), quote
            out.parts.append(mock if bare and not cell.choices and cell.mock == parse_bare(mock) else quote(cell.mock))
        return mock

    def scalar(
        self, column: Column, text: str, original: Value, record: Hashable, keys: tuple[str, ...]
    ) -> tuple[str, Cell]:
        if self.survey.open:
            self.survey.note([(column, text)], self.source)
            return "0", Cell(-1, None, 0, "", "", "", None, None, (), False, "", None)
        # Before the look-ups, since a script that is run twice has its mock already.
        if (column.argument or self.in_protocol) and isinstance(original, str) and not column.holds_keys:
            self.wrote_code |= _is_code(column, text)
        count = self._counts[column, text] = self._counts.get((column, text), 0) + 1
        place = column, text, count
        mock, cell = self._copies.get(place) or (None, None)
        if cell is None and isinstance(original, str) and (cell := self.texts.get(text)):
            mock = cell.mock
        if mock is None or cell is None or type(cell.original) is not type(original):
            choices = self._choices(column, original)
            if mock is None and choices:
                mock = as_text(self.pen.rng.choice(choices)) or ""
            mock, value = self.typed(self._mock(column, text, original) if mock is None else mock, text, original)
            cell = self.cell(column, text, original, value, record, keys)
            if choices:
                cell.kind, cell.identity, cell.choices = "category", None, choices
            if cell.kind == "text" and isinstance(original, str):
                self.texts[text] = cell
            self._copies.setdefault(place, (mock, cell))
        return mock, self.use(cell)

    def whole(self, column: Column, text: str, mock: str) -> Cell:
        """A cell for text whose mock is already made."""
        cell = self.cell(column, text, text, mock, self.new_record(), ())
        cell.kind, cell.identity = "text", None
        return self.use(cell)

    def use(self, cell: Cell) -> Cell:
        if self.feeding and cell.id not in self._fed:
            self._fed[cell.id], cell.step_id = cell, self.step_id
        return cell

    def declared(self, name: Value) -> Value:
        """How a schema's name for a property is shown: as the key is, in the objects that have it."""
        text = as_text(name) or ""
        return name if self.keeps(text) else self.pen.value(text, keyed=True)

    def member(self, value: Value) -> Value:
        """How an enum's member is shown. One that the code does not spell out may have come from the data."""
        text = as_text(value) if isinstance(value, str | int | float) else None
        if text is None:
            return None
        vocabulary = self.survey.vocabulary
        if isinstance(value, bool) or value in vocabulary.literals or text in self.shared.names:
            return value
        if any(value in members for members in vocabulary.enums.values()) or is_neutral_name(text):
            return value
        return self.typed(self.pen.value(text, keyed=True), text, value)[1]

    def _choices(self, column: Column, original: Value) -> list[Value]:
        members = self.rules.get(column.label, {}).get("enum") or self.survey.vocabulary.enums.get(column.label, ())
        alike = [member for member in members if type(member) is type(original)]
        if column.holds_keys or original not in alike:
            return []
        shown = [self.member(member) for member in alike]
        # Identifiers keep their usual mocks, also where a schema lists them.
        return [self.member(original)] if column.identifying and shown != alike else shown

    def _mock(self, column: Column, text: str, original: Value) -> str:
        label = column.label
        if self.in_protocol and text in API_WORDS.get(label, ()):
            return text
        if label in _OUTCOMES and column.name == label and text in self.outcome and not isinstance(original, str):
            return text
        if isinstance(original, str) and not column.holds_keys:
            if len(text) > 60 and (blank := _encoded_blank(text)):
                return blank
            if column.argument and text.startswith("-") and text.partition("=")[0] in self.survey.vocabulary.options:
                option, sign, rest = text.partition("=")
                return option + sign + self.pen.value(rest, keyed=True)
            if (column.argument or self.in_protocol) and _is_code(column, text):
                return _commands.mask_code(text, self.pen)
            if label in _THOUGHTS and column.argument and form_of(text) == "text":
                return self.reply(text)
        return self._fitted(self.mask(column, text), original, self.rules.get(label))

    def _fitted(self, mock: str, original: Value, rules: Rules | None) -> str:
        """Within the schema's limits, if the original was."""
        if not rules or type(original) not in (str, int, float) or not fits(original, rules):
            return mock
        if isinstance(original, str):
            if fits(mock, rules) and "pattern" not in rules:
                return mock
            return mock if len(mock) == len(original) else scrambled(original, self.pen.rng)
        low, high = bounds(rules)
        value, step = float(mock), rules.get("multipleOf")
        low, high = (
            (low if low is not None else min(0, high or 0) - 100),
            (high if high is not None else abs(low or 0) + 1000),
        )
        for _ in range(50):
            if fits(value, rules):
                return mock
            value = self.pen.rng.uniform(low, high)
            value = round(value / step) * step if step and type(step) in (int, float) else round(value, 2)
            value = round(value) if isinstance(original, int) else float(value)
            mock = str(value)
        return mock


@dataclass(eq=False, slots=True)
class _Key:
    """A key that is no scalar. Its plan may not be hashable."""

    plan: Plan


def _constant(value: Value) -> Value:
    """A Decimal that is not finite. Its payload digits go."""
    return type(value)(re.sub("[0-9]", "", str(value))) if hasattr(value, "is_finite") else None


def _is_code(column: Column, text: str) -> bool:
    if _commands.looks_like_code(text):
        return True
    # A `code` is more often a product's or a country's.
    sure = column.label in ("command", "commands", "cmd", "argv") or bool(re.search(r"[(=\n]", text))
    return column.label in _commands.LABELS and sure


def _encoded_blank(text: str) -> str | None:
    match = _ENCODED.match(text)
    blank = blank_like(base64.b64decode(match[2])) if match else None
    return (match[1] or "") + base64.b64encode(blank).decode() if match and blank else None
