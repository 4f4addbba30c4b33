"""A place in a real document. Spots are made only along the ways that are looked at."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from ....schemas import File, Value
from ._columns import CROWD, Column, Fields, Records, Scalars, Source, Wrapped, entries_of, items_of
from ._survey import Survey

_LONGEST_VECTOR = 4096


@dataclass(eq=False, repr=False)
class Document:
    """One value of a run: a file's content, a step's arguments or result, a message's text."""

    value: Value
    source: Source
    step_id: str | None = None
    file: File | None = None


@dataclass(frozen=True)
class KeyAt:
    """The key of the record at this index."""

    index: int


class Spot:
    def __init__(
        self, survey: Survey, document: Document, column: Column, raw: Value, parent: "Spot | None", key: Hashable
    ) -> None:
        self.document, self.column, self.parent, self.key = document, column, parent, key
        self.raw = raw
        """As its container holds it."""
        self.value = survey.opened(raw, column)
        self.shape = survey.shape_of(column, self.value)
        self._survey = survey
        self._children: dict[Hashable, Spot] = {}

    @functools.cached_property
    def items(self) -> Sequence[Value]:
        return items_of(self.value)

    @functools.cached_property
    def keys(self) -> list[Hashable]:
        """Of its fields, or of its records if those have any."""
        if isinstance(self.shape, Fields):
            return list(entries_of(self.value))
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def is_one_value(self) -> bool:
        """Whether it is a list of numbers or words in a record, as a vector is. Its length may be its fault."""
        is_flat = isinstance(self.shape, Records) and isinstance(self.shape.items.usual, Scalars) and not self.keys
        return is_flat and self.column.in_records and self.column.count >= CROWD and len(self.items) <= _LONGEST_VECTOR

    def child(self, key: Hashable = None) -> "Spot":
        """By a field's key, a record's index, or a `KeyAt`. A wrapped document has one child, with no key."""
        if key not in self._children:
            match self.shape:
                case Fields() as shape:
                    raw = self.value[key] if shape.positional else entries_of(self.value)[key]
                    column = self._survey.field(self.column, shape, key, raw)
                case Records(keys=Column() as column) if isinstance(key, KeyAt):
                    raw = self.keys[key.index]
                case Records(items=column) if isinstance(key, int):
                    raw = self.items[key]
                case Wrapped(inner=column):
                    raw = self.value.content
                case _:
                    raise LookupError("a scalar has no parts")
            self._children[key] = Spot(self._survey, self.document, column, raw, self, key)
        return self._children[key]

    def parts(self) -> list["Spot"]:
        """Its fields, or its content. Records are not among them."""
        if isinstance(self.shape, Fields):
            return [self.child(key) for key in self.keys]
        return [self.child()] if isinstance(self.shape, Wrapped) else []

    def record(self, index: int) -> list["Spot"]:
        """One record, after its key if it has one."""
        return [self.child(KeyAt(index)), self.child(index)] if self.keys else [self.child(index)]

    def collections(self) -> Iterator["Spot"]:
        """The outermost collections at or below it."""
        if isinstance(self.shape, Records):
            yield self
        for part in self.parts():
            yield from part.collections()

    def upward(self) -> Iterator["Spot"]:
        spot: Spot | None = self
        while spot:
            yield spot
            spot = spot.parent

    def records_around(self) -> Iterator[tuple["Spot", int]]:
        """Each collection that it lies in, the innermost first, and the index of its record there."""
        for spot in self.upward():
            if spot.parent and isinstance(spot.parent.shape, Records):
                index = spot.key.index if isinstance(spot.key, KeyAt) else spot.key
                assert isinstance(index, int)
                yield spot.parent, index
