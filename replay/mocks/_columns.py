"""Groups like values into columns, and decides from a survey of the run which of them are keys or categories."""

import functools
import re
from collections import defaultdict

from ._forms import form_of, kind_of
from ._vocabulary import Vocabulary, words_of_name
from ._words import SHAPE

_IDENTIFYING = frozenset(
    """id ids uid uuid guid key keys pk fk ref reference number no num nr account acct sku isbn ean iban nric ssn phone
    mobile tel email username userid login user customer employee order invoice card passport serial""".split()  # noqa: SIM905
)
_QUANTITIES = frozenset(
    """amount amt price prices cost total balance count qty quantity sum fee rate score age size limit salary weight
    height length duration percent threshold min max budget revenue stock seconds minutes hours days""".split()  # noqa: SIM905
)
_DATED = frozenset(("date", "dob", "day", "birthday", "birthdate", "at", "on", "start", "end"))
_FLAGS = ({"0", "1"}, {"y", "n"}, {"t", "f"}, {"on", "off"})
_CODE = re.compile(r"[A-Z0-9]{2,12}")
_FIELDS = 64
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

    def __init__(self, place: str, name: str = "", label: str = "", hint: str = "", argument: bool = False) -> None:
        self.place, self.name, self.label = place, name, label
        self.argument = argument
        """Its values are passed to a tool or an agent, which may look them up."""
        self.hint, self.identifying, self.quantity, self.dated = _read_name(hint[:200])
        """The words of its original name, which may be hidden."""
        self.children: dict[object, Column] = {}
        self.repeated = False
        self.first = False
        self.holds_keys = False
        self.seen: dict[str, int] = {}
        self.keyed = self.identifying
        """Equal values get equal mocks."""
        self.code = False
        """Its values are capitals of one length, which is a format."""
        self.members: dict[str, str] | None = None
        """Of a category: the usual spelling of each value."""
        self.numbers: list[str] = []
        """Of a category of numbers: one in each of its formats."""
        self.flags: tuple[str, ...] = ()

    def child(self, key: object, name: str, label: str, hint: str) -> "Column":
        column = self.children.get(key)
        if column is None:
            column = Column(self.place, f"{self.name}.{name}" if self.name else name, label, hint, self.argument)
            column.repeated = self.repeated or name == "*"
            self.children[key] = column
        return column

    def items(self) -> "Column":
        return self.children.get(0) or self.child(0, "*", self.label, "_".join(self.hint))

    def position(self, at: int) -> "Column":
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
            found.extend(column.children.values())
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
        self.codes: set[str] = set()
        self.headers: set[str] = set()
        """The names that stay in mounts. An argument that is one of them picks a column."""
        self.open = True
        self._source_of: dict[str, object] = {}
        self._shared: set[str] = set()

    def root(self, key: object, place: str, argument: bool = False) -> Column:
        if key not in self.roots:
            self.roots[key] = Column(place, argument=argument)
        return self.roots[key]

    def note(self, column: Column, text: str, source: object) -> None:
        if len(text) <= 200 and (text := text.strip()):
            column.seen[text] = column.seen.get(text, 0) + 1
            key = text.lower()
            if source is not None and not column.argument and self._source_of.setdefault(key, source) != source:
                self._shared.add(folded(key))

    def settle(self) -> None:
        self.open = False
        columns = [column for root in self.roots.values() for column in root.walk() if column.seen]
        places: dict[tuple[str, ...], set[str]] = defaultdict(set)
        known: dict[str, str] = {}
        ids = {folded(text) for column in columns if column.identifying for text in column.seen}
        for column in columns:
            places[column.hint].add(column.place)
        for column in columns:
            if column.quantity and all(map(is_plain_number, column.seen)) and len(column.seen) > 8:
                continue
            kinds = {text: known.get(text) or known.setdefault(text, kind_of(text)) for text in column.seen}
            if column.argument:
                self.linked.update(
                    folded(text)
                    for text, kind in kinds.items()
                    if kind != "text" and (kind != "number" or (not column.quantity and (len(text) > 2 or text in ids)))
                )
            # A tool that is called again and again with the same few words would give a category away too.
            count = sum(column.seen.values())
            if not column.argument or (count >= max(8, 3 * len(kinds)) and set(kinds.values()) == {"words"}):
                self._decide(column, kinds, ids, bool(column.hint) and len(places[column.hint]) > 1)
            lengths = {len(text) for text in kinds}
            if len(lengths) == 1 and all(map(_CODE.fullmatch, kinds)) and (column.identifying or len(kinds) > 2):
                column.code = True
                self.codes.update(text.lower() for text in kinds)
            if column.holds_keys:
                self.linked.update(folded(text) for text in kinds if len(text) > 2 or not text.isdigit())
        for column in columns:
            column.seen = {}
        self._source_of, self._shared = {}, set()

    def _decide(self, column: Column, kinds: dict[str, str], ids: set[str], namesake: bool) -> None:
        count, values = sum(column.seen.values()), {folded(text) for text in kinds}
        found = list(kinds.values())
        kind = max(dict.fromkeys(found), key=found.count)
        if column.holds_keys:
            return
        if column.identifying and not (kind == "words" and column.hint[-1] in ("no", "order", "card")):
            return
        column.keyed = column.identifying = False
        if values in _FLAGS:
            column.flags = tuple(sorted({text.lower() for text in kinds}))
            return
        few = count >= 2 * len(values) and (len(values) <= 32 or len(values) <= min(count // 10, MOST_CATEGORIES))
        overlap = len(values & self._shared) * 2 >= len(values) or len(values & ids) * 2 >= len(values)
        if kind == "number":
            whole = not column.quantity and all(text.isdigit() for text, k in kinds.items() if k == "number")
            unique = len(values) * 4 >= count * 3 and count > 1
            long = min(map(len, kinds)) >= 3
            column.keyed = (
                whole and not column.dated and ((column.first and unique) or (overlap and (namesake or long)))
            )
            if not column.keyed and len(values) <= 8 and count >= 4 * len(values):
                formats = {text.translate(SHAPE).replace("9", "1") for text in kinds if is_plain_number(text)}
                column.numbers = sorted(formats) if len(formats) > 1 else []
        elif kind in ("date", "time"):
            column.keyed = kind == "date" and (len(values & ids) * 2 >= len(values) or (overlap and namesake))
        elif few and not (
            kind == "identifier" and (overlap or len(values) == 1 or form_of(next(iter(kinds))) == "mail")
        ):
            column.members = {}
            for text in sorted(kinds, key=lambda text: -column.seen[text]):
                if kinds[text] in ("words", "identifier", "text", "boolean") and kind != "boolean":
                    column.members.setdefault(folded(text), text)
        elif kind == "words":
            column.keyed = overlap or (column.first and count > 1 and len(values) * 4 >= count * 3)
        if column.members is None and kind != "number":
            self.linked.update(values & self._shared)


def is_plain_number(text: str) -> bool:
    return text.isascii() and text.replace(".", "", 1).isdigit() and text[0] != "."
