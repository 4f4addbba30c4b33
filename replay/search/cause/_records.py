"""Shrinks the real run to the records that its failure needs."""

import functools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...mocks.drawing import FEW, Edits, SurveyedRun
from ...mocks.survey import Document, Scalars, Spot
from ..trials import Trials, as_handled, halved, last_needed, minimal

_MOST_NEEDED = 4
"""Past this many records of one collection, it is their number that the failure needs."""
_MOST_LOOKED_UP = 60


@dataclass(repr=False)
class Records:
    kept: dict[Spot, Sequence[int]] = field(default_factory=dict)
    """What the failure needs of each collection that was shrunk."""
    looked_up: set[Spot] = field(default_factory=set)
    """Collections of which the code only read some records by their keys."""
    crowded: dict[Spot, Sequence[int]] = field(default_factory=dict)
    """Collections whose kept record fails only among many others, and those others."""
    aside: set[Spot] = field(default_factory=set)
    """Collections that could be empty. They stay whole, or a record that refers to one could fail for another cause."""

    @property
    def smallest(self) -> dict[Spot, Sequence[int]]:
        return self.kept | self.crowded

    @property
    def searched(self) -> list[Spot]:
        return [spot for spot, kept in self.kept.items() if kept and spot not in self.looked_up]


class RecordShrinker:
    """`handled` is what the code was seen to handle, if it was watched."""

    def __init__(self, trials: Trials, run: SurveyedRun, handled: Collection[Hashable] | None) -> None:
        self._trials, self._run, self._handled = trials, run, handled
        self._found = Records()

    def shrink(self, documents: Iterable[Document]) -> Records:
        roots = [self._run.roots[d] for d in documents if not d.source.visible and d.source.role != "protocol"]
        waiting = list(self._worth_shrinking(roots, 2))
        while waiting:
            waiting = self._round(waiting)
        return self._found

    def _holds(self, only: Mapping[Spot, Sequence[int]]) -> bool:
        return self._trials.holds(self._run.real(Edits({**self._found.smallest, **only})))

    def _holds_with(self, spot: Spot, indices: Sequence[int]) -> bool:
        return self._holds({spot: indices})

    def _worth_shrinking(self, spots: Iterable[Spot], fewest: int) -> Iterator[Spot]:
        for collection in (found for spot in spots for found in spot.collections()):
            if collection.is_one_value:
                continue
            count = len(collection.items)
            by_model = collection.column.source.role == "argument" and collection.document is not self._run.documents[0]
            if count >= (FEW + 1 if by_model else fewest):
                yield collection
            else:
                yield from self._worth_shrinking(map(collection.child, range(count)), fewest)

    def _round(self, collections: list[Spot]) -> list[Spot]:
        """Shrinks these, and returns the collections inside the records that are left."""
        found = self._found
        inner = self._by_lookups(collections)
        rest = [spot for spot in collections if spot not in found.looked_up]
        # A table that refers to others goes first: without it, their records could not go.
        rest.sort(key=lambda spot: (not _refers(spot), -len(spot.items)))
        needed = minimal(rest, lambda kept: self._holds({spot: () for spot in rest if spot not in kept}))
        needed += self._only_seem_spare([spot for spot in rest if spot not in needed])
        found.aside.update(spot for spot in rest if spot not in needed)
        pools = {spot: range(len(spot.items)) for spot in needed}
        for spot in [*needed, *needed[:-1]]:
            found.kept[spot] = pools[spot] = halved(pools[spot], functools.partial(self._holds_with, spot))
        for spot in needed:
            self._pick(spot, pools[spot])
            inner += self._worth_shrinking(map(spot.child, found.kept[spot]), 2)
        return inner

    def _only_seem_spare(self, spare: list[Spot]) -> list[Spot]:
        """Code may refuse an empty table in the very words that it has for a bad record."""

        def holds_with_one(spots: list[Spot], at: int) -> bool:
            one = {spot: [range(len(spot.items))[at]] for spot in spots}
            return self._holds(dict.fromkeys(spare, ()) | one)

        if not spare or (holds_with_one(spare, 0) and holds_with_one(spare, -1)):
            return []
        return [spot for spot in spare if not (holds_with_one([spot], 0) and holds_with_one([spot], -1))]

    def _by_lookups(self, collections: list[Spot]) -> list[Spot]:
        """Records whose keys the code never handled can all go in one trial, however deep they lie."""
        guess: dict[Spot, Sequence[int]] = {}
        inner, waiting = [], list(collections)
        for spot in waiting if self._handled is not None else ():
            read = [at for at, key in enumerate(spot.keys) if as_handled(key) in (self._handled or ())]
            if spot.keys and len(read) < min(len(spot.keys), _MOST_LOOKED_UP):
                guess[spot] = read
                waiting += self._worth_shrinking(map(spot.child, read), FEW + 1)
            elif spot not in collections:
                inner.append(spot)
        if not guess or not self._holds(guess):
            return []
        self._found.kept |= guess
        self._found.looked_up |= guess.keys()
        return inner

    def _pick(self, spot: Spot, pool: range) -> None:
        """Where no half is enough, finds the records one by one from the last."""
        needed: list[int] = []
        rest, enough = pool, functools.partial(self._holds_with, spot)
        while len(pool) > 1 and len(needed) < _MOST_NEEDED:
            needed.insert(0, last_needed(rest, needed, enough))
            rest = rest[: rest.index(needed[0])]
            if not rest or enough(needed):
                self._found.kept[spot] = needed
                return
            if len(needed) == 3 and needed[1] == needed[0] + 1 and len(rest) > FEW:
                break
        if len(pool) > 1:
            context = [*rest, *needed]
            self._found.kept[spot] = context if len(context) <= FEW else needed[-1:]
            if len(context) > FEW:
                self._found.crowded[spot] = context


def _refers(spot: Spot) -> bool:
    return any(isinstance(column.usual, Scalars) and column.usual.recipe.refers for column in spot.column.walk())
