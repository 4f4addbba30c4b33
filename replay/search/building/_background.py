"""Finds invented records that the code accepts, with as few rules as will do. Failing that, it leaves records out."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from ...mocks.drawing import Cell, Draw, Layout, Rule, SurveyedRun
from ...mocks.survey import Scalars, Spot, join_text, leaves_of
from ..cause import Cause, kept_scalars, scalars_in
from ..trials import Trials, minimal
from ._rules import candidate_rules, faults_of_columns
from ._setting import Setting

_MOST_JOINED = 20
Aid = Rule | Cell
"""What makes a background healthy: a rule, or the switch that leaves a collection's invented records out."""


class BackgroundFinder:
    """`most` limits the invented records of each collection. With `mending`, mended culprits must pass too."""

    def __init__(self, trials: Trials, run: SurveyedRun, cause: Cause, most: int | None, mending: bool) -> None:
        self._trials, self._run, self._cause, self._mending = trials, run, cause, mending
        kept = {**cause.records.kept, **dict(_joined_visible(run, cause))}
        # A line of totals or of units is at fault for where it stands, and its fix may go by that.
        control = cause.control
        at_ends = frozenset([control.collection] if control and control.is_at_an_end else [])
        self._layout = Layout(kept, frozenset(cause.records.crowded), at_ends, most=most)
        self._draws: dict[tuple[Rule, ...], Draw] = {}

    def find(self) -> Setting | None:
        control = self._cause.control
        if control and (setting := self._least(self._passes_control)):
            setting.has_control = True
            if setting.fails(setting.real):
                return setting
            if self._layout.most:
                return None
            # Unhealthy records can also hide a failure, as from code that counts them.
            if setting := self._placed(setting) or self._least(lambda s: s.fails(s.real) and self._passes_control(s)):
                setting.has_control = True
                return setting
        if not (control and control.is_alone) and (setting := self._with_faulty_column()):
            return setting
        # Invented records might fail in the same way as the culprit, and nothing would tell. So they go.
        alone = [cell for cell in self._setting([]).sizes if control and cell.spot is control.collection]
        if self._setting([]).mends and (setting := self._least(self._passes_mended, alone)):
            return setting
        self._mending = False
        return self._least(lambda setting: setting.fails(setting.real), alone)

    def _with_faulty_column(self) -> Setting | None:
        plain = self._setting([])
        faults = list(faults_of_columns(plain)) if self._cause.records.searched else []
        if not faults or plain.fails(plain.real):
            return None
        faulty = (Setting(self._trials, self._setting([fault]).draw, self._cause) for fault in faults)
        return next((setting for setting in faulty if setting.fails(setting.real_elsewhere)), None)

    def _passes_control(self, setting: Setting) -> bool:
        setting.mends = {}
        records = self._cause.records
        has_company = sum(len(records.kept[spot]) for spot in records.searched) > 1
        return setting.passes_without_culprit(setting.real) or (
            has_company and setting.passes_without_culprit(setting.real_elsewhere)
        )

    def _passes_mended(self, setting: Setting) -> bool:
        return setting.holds(setting.real)

    def _placed(self, setting: Setting) -> Setting | None:
        """Some failures need their record at the start, or far from it."""
        placed = self._layout.placed | frozenset(self._cause.records.searched)
        draw = Draw(self._run, dataclasses.replace(setting.draw.layout, placed=placed))
        moved = Setting(self._trials, draw, self._cause, setting.fixed, has_control=True)
        return moved if moved.fails(moved.real) and self._passes_control(moved) else None

    def _least(self, is_good: Callable[[Setting], bool], given: Sequence[Aid] = ()) -> Setting | None:
        def enough(aids: Sequence[Aid]) -> bool:
            return is_good(self._setting([*given, *aids]))

        plain = self._setting(given)
        if is_good(plain):
            return plain
        rules = candidate_rules(self._run, self._cause, plain)
        sizes = [cell for cell in plain.sizes if cell not in given and cell.spot not in self._cause.records.crowded]
        options: list[Sequence[Aid]] = [rules] * bool(rules) + [[*rules, *sizes]] * bool(sizes)
        options += [sizes] * bool(rules and sizes)
        aids = next(filter(enough, options), None)
        if aids is None:
            return None
        found = self._setting([*given, *minimal(aids, enough)])
        return found if is_good(found) else None

    def _setting(self, aids: Sequence[Aid]) -> Setting:
        rules = tuple(aid for aid in aids if isinstance(aid, Rule))
        if rules not in self._draws:
            self._draws[rules] = Draw(self._run, dataclasses.replace(self._layout, rules=rules))
        setting = Setting(self._trials, self._draws[rules], self._cause)
        setting.fixed = {aid.key: True for aid in aids if isinstance(aid, Cell)}
        for cell in setting.cells if self._mending else ():
            blame = self._cause.culprits.get(cell.spot)
            if blame and blame.mend is not None and cell.role == "value" and blame.step_id == self._trials.failures[-1]:
                setting.mends[cell.key] = blame.mend
        return setting


def _joined_visible(run: SurveyedRun, cause: Cause) -> Iterator[tuple[Spot, list[int]]]:
    """The collections of visible mounts that hidden data joins, each with the records that the kept cells name."""
    visible = [run.roots[document] for document in cause.documents if document.source.visible]
    if not visible:
        return
    named = {join_text(spot.value) for spot in kept_scalars(run, cause)} - {None}
    for collection in (found for root in visible for found in root.collections()):
        pairs = enumerate(zip(collection.keys or collection.items, collection.items, strict=True))
        maybe = (at for at, pair in pairs if any(join_text(leaf) in named for leaf in leaves_of(pair)))
        joined = [at for at in maybe if not named.isdisjoint(_keys_of(collection, at))][:_MOST_JOINED]
        if joined or not run.referred.isdisjoint(collection.column.walk()):
            yield collection, joined


def _keys_of(collection: Spot, index: int) -> Iterator[str | None]:
    cells = (cell for part in collection.record(index) for cell in scalars_in(part))
    return (join_text(cell.value) for cell in cells if isinstance(cell.shape, Scalars) and cell.shape.is_key)
