"""Groups like values into columns, and decides from a survey of the run which of them are keys or categories."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ._check_digits import NRIC
from ._forms import survey_forms
from ._vocabulary import Vocabulary, is_neutral, words_of_name

_IDENTIFYING = frozenset(
    """id ids uid uuid guid key keys pk fk ref reference number no num nr account acct sku isbn ean iban nric ssn phone
    mobile tel email username userid login user customer employee order invoice card passport serial""".split()  # noqa: SIM905
)
_QUANTITIES = frozenset(
    """amount amt price prices cost total balance count qty quantity sum fee rate score age size limit salary weight
    height length duration percent threshold min max budget revenue stock seats units
    seconds minutes hours days""".split()  # noqa: SIM905
)
_DATED = frozenset(("date", "dob", "day", "birthday", "birthdate", "at", "on", "start", "end"))
_FLAGS = ({"0", "1"}, {"y", "n"}, {"t", "f"}, {"on", "off"}, {"0.0", "1.0"}, {"-1", "1"}, {"+", "-"})
_CODE = re.compile(r"[A-Z0-9]{2,12}")
_LEADING_ZERO = re.compile(r"[^0-9]*0(?=[0-9]|[.,][0-9])|")
_ONES = str.maketrans("023456789", "1" * 9)
_FIELDS = 64
LONGEST_ROW = 64
MOST_CATEGORIES = 256


@functools.lru_cache(maxsize=4096)
def _read_name(name: str) -> tuple[tuple[str, ...], bool, bool, bool]:
    """Its words, and whether they speak of an identifier, a quantity and a date."""
    words = words_of_name(name)
    last = words[-1] if words else ""
    counted = len(words) > 1 and words[0] in ("number", "num", "no")
    identifying = last in _IDENTIFYING and not counted
    quantity = not identifying and (counted or not _QUANTITIES.isdisjoint(words))
    return words, identifying, quantity, last in _DATED or "date" in words


class Column:
    """The values at one path of one place. Columns form a tree, as the paths do."""

    __slots__ = (
        "argument", "children", "code", "dated", "first", "flags", "hint", "holds_keys", "identifying", "keyed",
        "label", "listed", "members", "name", "numbers", "ordinary", "place", "quantity", "repeated", "seen",
    )  # fmt: skip

    def __init__(
        self,
        place: str,
        name: str = "",
        label: str = "",
        hint: str = "",
        argument: bool = False,
        repeated: bool = False,
    ) -> None:
        self.place, self.name, self.label = place, name, label
        self.repeated = repeated
        self.argument = argument
        """Its values are passed to a tool or an agent, which may look them up."""
        self.hint, self.identifying, self.quantity, self.dated = _read_name(hint[:200])
        """The words of its original name, which may be hidden."""
        self.children: dict[object, Column] = {}
        self.seen: dict[str, int] = {}
        self.keyed = self.identifying
        """Equal values get equal mocks."""
        self.first = self.holds_keys = False
        self.listed = False
        """Its values are the items of a list. Those that are lists themselves are rows."""
        self.code = False
        """Its values are capitals of one length, which is a format."""
        self.members: dict[str, str] | None = None
        """Of a category: the usual spelling of each value."""
        self.numbers: Sequence[str] = ()
        """Of a category of numbers: one in each of its usual formats."""
        self.flags: tuple[str, ...] = ()
        self.ordinary = not argument
        """It is no argument, and has no `members`, `numbers` or `flags`."""

    @property
    def count(self) -> int:
        return sum(self.seen.values())

    @property
    def is_unique(self) -> bool:
        """Nearly: a key that occurs twice is an ordinary fault."""
        return len(self.seen) > 1 and len(self.seen) * 4 >= self.count * 3

    def child(self, key: object, name: str, label: str, hint: str) -> "Column":
        column = self.children.get(key)
        if column is None:
            path = f"{self.name}.{name}" if self.name else name
            column = Column(self.place, path, label, hint, self.argument, self.repeated or name == "*")
            if self.quantity and not column.identifying:
                column.quantity = True
            self.children[key] = column
        return column

    def items(self) -> "Column":
        column = self.children.get(0)
        if column is None:
            column = self.child(0, "*", self.label, "_".join(self.hint))
            column.listed = True
        return column

    def position(self, at: int) -> "Column":
        """One column of rows. The items of a very long row share one."""
        if at >= LONGEST_ROW:
            return self.items()
        column = self.children.get(at + 10)
        if column is None:
            column = self.child(at + 10, str(at), f"column {at + 1}", "")
            column.first = at == 0
        return column

    def masked_keys(self) -> "Column":
        column = self.children.get(1)
        if column is None:
            column = self.child(1, "*", self.label, "key")
            column.name, column.holds_keys = column.name + " (key)", True
        return column

    def under(self, key: str) -> "Column":
        """The column of what a masked key holds. Such a key is a field's name if objects of this kind repeat."""
        if key not in self.children and not (
            self.repeated and len(self.children) < _FIELDS and key.replace("_", "").replace(" ", "").isalpha()
        ):
            return self.children.get(2) or self.child(2, "*", self.label, "")
        return self.children.get(key) or self.child(key, "*", self.label, key)

    def relabel(self, key: str, mock: str) -> None:
        if column := self.children.get(key):
            column.label = mock

    def walk(self) -> list["Column"]:
        found = [self]
        for column in found:
            if column.children:
                found += column.children.values()
        return found


def folded(text: str) -> str:
    return " ".join(text.lower().split())


class Survey:
    """What the steps and the start of each file show about the run's columns."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.roots: dict[object, Column] = {}
        self.linked: set[str] = set()
        """Values that are looked up or joined on, folded."""
        self.mentioned: set[str] = set()
        """Names and short numbers that are looked up. In free text too they get their usual mocks."""
        self.codes: set[str] = set()
        self.series = "fgst"
        """The first letters of mock NRICs. One tells a citizen from a foreigner, so it is drawn as a category is."""
        self.headers: set[str] = set()
        """The names that stay in mounts. An argument that is one of them picks a column."""
        self.missed: set[str] = set()
        """The keys of KeyErrors. Once settled, only those that are values in the run's data."""
        self.open = True
        self.forms: dict[str, str] = {}
        """Of the values that were surveyed."""
        self._by_source: dict[object, list[str]] = defaultdict(list)
        self._folded: dict[str, str] = {}
        self._shared: set[str] = set()
        self._places: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._keys: set[str] = set()
        self._related: set[str] = set()
        """The keys and the shared values."""
        self._key_names: set[tuple[str, ...]] = set()

    def root(self, key: object, place: str, argument: bool = False) -> Column:
        if key not in self.roots:
            self.roots[key] = Column(place, argument=argument)
        return self.roots[key]

    def note(self, values: Iterable[tuple[Column, str]], source: object) -> None:
        sourced = self._by_source[source]
        for column, written in values:
            text, seen = written.strip(), column.seen
            if text in seen:
                if column.holds_keys:
                    continue
                seen[text] += 1
            elif text and len(written) <= 200:
                seen[text] = 1
            else:
                continue
            if not column.argument:
                sourced.append(text)

    def settle(self) -> None:
        self.open = False
        columns = [column for root in self.roots.values() for column in root.walk() if column.seen]
        texts = list(dict.fromkeys(itertools.chain.from_iterable([column.seen for column in columns])))
        self.forms, known = survey_forms(texts)
        self._folded = dict(zip(texts, map(" ".join, map(str.split, map(str.lower, texts))), strict=True))
        self._find_shared()
        for column in columns:
            self._places[column.hint].add(column.place)
            if column.identifying or (column.first and column.is_unique and not column.quantity):
                self._keys.update(map(self._folded.__getitem__, column.seen))
                self._key_names.update([column.hint, words_of_name(column.place.partition(".")[0].removesuffix("s"))])
        self._related = self._keys | self._shared
        for column in columns:
            if len(column.seen) == 1 and not (column.identifying or column.argument or column.holds_keys):
                ((text, count),) = column.seen.items()
                lone = count == 1 and self._folded[text] not in self._related
                if lone or (column.quantity and known[text] == "number"):
                    continue  # Most columns of a small run: there is nothing to decide.
            kinds = {text: known[text] for text in column.seen}
            if column.argument or column.holds_keys:
                self._link(column, kinds)
            # A tool that is called again and again with the same few words would give a category away too.
            often = column.argument and column.count >= max(8, 3 * len(kinds)) and set(kinds.values()) == {"words"}
            if not column.holds_keys and (often or not column.argument):
                self._decide(column, kinds)
                if column.members or column.numbers or column.flags:
                    column.ordinary = False
            if (column.identifying or len(kinds) > 2) and all(map(_CODE.fullmatch, kinds)):
                column.code = len(set(map(len, kinds))) == 1
                self.codes.update(map(str.lower, kinds) if column.code else ())
        nrics = [text[0].lower() for text in texts if len(text) == 9 and NRIC.fullmatch(text.lower())]
        self.series = "".join(sorted(set(nrics))) if len(nrics) > 2 else self.series
        values = [column.seen for column in columns if not column.holds_keys] if self.missed else []
        self.missed = {key for key in self.missed - self.headers if any(key.strip() in seen for seen in values)}
        for column in columns:
            column.seen.clear()
        self._by_source, self._folded, self._shared, self._keys, self._related = {}, {}, set(), set(), set()

    def _find_shared(self) -> None:
        """The values that two sources have."""
        earlier: set[str] = set()
        for source, texts in self._by_source.items():
            if source is not None:
                values = set(map(self._folded.__getitem__, texts))
                self._shared |= values & earlier
                earlier |= values

    def _link(self, column: Column, kinds: dict[str, str]) -> None:
        """Note what a key or an argument may be used to look up."""
        for text, kind in kinds.items():
            if kind != "number":
                if kind != "text":
                    self.linked.add(self._folded[text])
                if kind == "words" and column.argument and text.istitle():
                    self.mentioned.update(word for word in text.split() if not is_neutral(word))
            elif text.isdigit() and not column.quantity and (column.keyed or len(text) > 2 or text in self._keys):
                # A short number is equal to many a count by chance, and one mock for them all would decode those.
                column.keyed = True
                (self.linked if len(text) > 3 else self.mentioned).add(text)

    def _decide(self, column: Column, kinds: dict[str, str]) -> None:
        found = [*kinds.values()]
        kind = found[0] if found.count(found[0]) == len(found) else max(dict.fromkeys(found), key=found.count)
        if column.identifying and not (kind == "words" and column.hint[-1] in ("no", "order", "card")):
            return
        column.keyed = column.identifying = False
        count = column.count
        if column.quantity and kind == "number" and len(kinds) != 2 and count < 4 * len(kinds):
            return
        values = set(map(self._folded.__getitem__, kinds))
        if len(values) == 2 and values in _FLAGS:
            column.flags = tuple(sorted(values))
            return
        if count < 2 * len(values) and not column.first and values.isdisjoint(self._related):
            return
        refers = len(values & self._keys) * 2 >= len(values)
        if kind == "number":
            if not column.quantity and not column.dated and all(t.isdigit() for t in kinds if kinds[t] == "number"):
                long = min(map(len, kinds)) >= 3
                column.keyed = (column.first and column.is_unique) or (
                    refers and (long or column.hint in self._key_names)
                )
            if not column.keyed and len(values) <= 8 and count >= 4 * len(values):
                # A sign or a currency that occurs once may be the fault, and stays where it is.
                usual = [t for t in kinds if kinds[t] == "number" and (is_plain_number(t) or column.seen[t] > 1)]
                formats = set(map(number_format, usual))
                column.numbers = sorted(formats) if len(formats) > 1 else []
                if len(values) > 1 and not column.quantity and all(len(text) > 8 and text.isdigit() for text in kinds):
                    # Codes, which would get one mock each as long numbers do.
                    column.members, column.numbers = {text: text for text in kinds}, []
            return
        shared = values & self._shared
        overlap = refers or len(shared) * 2 >= len(values)
        few = count >= 2 * len(values) and (len(values) <= 32 or len(values) <= min(count // 10, MOST_CATEGORIES))
        if kind in ("date", "time"):
            column.keyed = kind == "date" and (refers or (overlap and len(self._places[column.hint]) > 1))
        elif few and not (kind == "identifier" and (refers or len(values) == 1 or "@" in next(iter(kinds)))):
            column.members = {}
            # Among yes and no, or among words, a third answer or a sign that recurs is a member like the others.
            answers = kind != "boolean" or any(kinds[text] != kind and column.seen[text] > 1 for text in kinds)
            for text in sorted(kinds, key=lambda text: -column.seen[text]) if answers else ():
                sign = kinds[text] == "empty" and column.seen[text] > 1
                if sign or (
                    kinds[text] in ("words", "identifier", "text", "boolean") and text not in ("true", "false")
                ):
                    column.members.setdefault(folded(text), text)
            return
        elif kind == "words":
            column.keyed = overlap or (column.first and column.is_unique)
        self.linked.update(itertools.filterfalse(str.isdigit, shared))


def number_format(text: str) -> str:
    """The number with ones for its digits, but for a leading zero."""
    lead = _LEADING_ZERO.match(text)
    assert lead
    return lead[0] + text[lead.end() :].translate(_ONES)


def is_plain_number(text: str) -> bool:
    return text.isascii() and text.replace(".", "", 1).isdigit() and text[0] != "."
