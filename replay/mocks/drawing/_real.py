"""Writes a real document again, with records left out or added, and values changed."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from ....schemas import Value
from ..survey import Document, Fields, KeyAt, Records, Rows, Spot, Wrapped, entries_of, written


@dataclass(frozen=True, repr=False)
class Edits:
    only: Mapping[Spot, Sequence[int]] = field(default_factory=dict)
    """For each of these collections, the records that stay."""
    values: Mapping[Spot, Value] = field(default_factory=dict)
    added: Mapping[Spot, Sequence[tuple[Hashable, Value]]] = field(default_factory=dict)
    """Further records, each with its key."""

    @functools.cached_property
    def touched(self) -> set[Spot]:
        return {above for spot in (*self.only, *self.values, *self.added) for above in spot.upward()}

    @property
    def documents(self) -> set[Document]:
        return {spot.document for spot in self.touched}


def edited(spot: Spot, edits: Edits) -> Value:
    if spot in edits.values:
        return written(edits.values[spot])
    if spot not in edits.touched:
        return written(spot.raw)
    inner = {part.key: edited(part, edits) for part in edits.touched if part.parent is spot}
    match spot.shape:
        case Wrapped():
            return spot.value.write(inner[None])
        case Fields() as shape:
            entries = entries_of(spot.value)
            return shape.build(
                entries, (inner[key] if key in inner else written(item) for key, item in entries.items())
            )
        case Records() as shape:
            items = spot.value.unparsed if isinstance(spot.value, Rows) else spot.items
            staying, added = edits.only.get(spot, range(len(items))), edits.added.get(spot, ())
            values = [
                inner[at] if at in inner else items[at] if type(items[at]) is str else written(items[at])
                for at in staying
            ]
            keys = [inner.get(KeyAt(at), spot.keys[at]) for at in staying] if spot.keys else []
            return shape.build([*keys, *(key for key, _ in added)], [*values, *(value for _, value in added)])
    return written(spot.raw)
