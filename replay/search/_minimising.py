"""Drops each kept fact that is not needed, down to the cells that matter."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from ._facts import EXACT, Fact, Plans

_FEW = 8
"""More cells than this in one column are treated as the whole column."""


class _TooMany(Exception):
    pass


class Minimiser:
    """`facts` only ever changes to a set that `enough` has just accepted."""

    def __init__(self, plans: Plans, facts: list[Fact], enough: Callable[[list[Fact]], bool]) -> None:
        self._plans, self.facts, self._enough = plans, facts, enough

    def minimal(self) -> list[Fact]:
        groups: dict[Hashable, list[Fact]] = defaultdict(list)
        for fact in self.facts:
            groups[fact.group].append(fact)
        # Facts come with the most recently read first, and those are the likeliest to be needed.
        needed: list[list[Fact]] = []
        ordered = list(reversed(groups.values()))
        ordered.sort(key=lambda group: group[0].kind == "drawn")
        self._drop(ordered, needed, None, False)
        for group in needed:
            if len(group) > 1 and group[0].kind != "sorted":
                self._thin(group)
        return self.facts

    def _change(self, removed: list[Fact], added: list[Fact] | None = None) -> bool:
        gone = set(removed)
        facts = [fact for fact in self.facts if fact not in gone] + (added or [])
        if accepted := self._enough(facts):
            self.facts = facts
        return accepted

    def _drop(
        self, groups: list[list[Fact]], needed: list[list[Fact]], most: int | None, hopeless: bool = True
    ) -> bool:
        """Drop as many of the groups as can go, by halves. `hopeless` says that not all can. True if all did."""
        if not groups or (not hopeless and self._change([fact for group in groups for fact in group])):
            return True
        if len(groups) == 1:
            needed += groups
            if most is not None and len(needed) > most:
                raise _TooMany
        else:
            half = len(groups) // 2
            self._drop(groups[half:], needed, most, self._drop(groups[:half], needed, most, False))
        return False

    def _thin(self, group: list[Fact]) -> None:
        if self._change(group[1:]) or self._thin_to_few(group):
            return
        present = set(self.facts)
        left = [fact for fact in group if fact in present]
        if group[0].kind in (*EXACT, "equal"):
            # The code wants valid values in every row. Any will do, so none need be the row's own.
            values = [fact.value if fact.kind == "equal" else fact.cell.original for fact in group]
            pool = sorted(set(values), key=repr)
            rng = self._plans.random("pool", group[0].cell.column)
            pooled = [Fact("pooled", fact.cell, rng.choice(pool), sign=group[0].kind == "equal") for fact in group]
            if self._change(left, pooled):
                return
            if self._change(left, pooled + group):
                self._thin_to_few(group)

    def _thin_to_few(self, group: list[Fact]) -> bool:
        try:
            self._drop([[fact] for fact in reversed(group)], [], _FEW)
        except _TooMany:
            return False
        return True
