"""The control: the real data without its culprit must get past the failure. Then which of its cells are to blame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ....schemas import Value
from ...mocks.drawing import FEW, Edits, SurveyedRun
from ...mocks.survey import Fields, Scalars, Spot, Wrapped
from ...mocks.survey import Records as RecordsShape
from ..trials import Trials, minimal
from ._records import Records

_DONORS = 4


@dataclass(repr=False)
class Control:
    """A record without which the failure does not happen. If others need that record, its faulty cells are mended."""

    collection: Spot
    index: int
    healthy: Sequence[int]
    """Records with which the code was seen to get past it."""
    step_id: str
    mends: dict[Spot, Value] = field(default_factory=dict)
    """The culprit's cells that matter, each with a healthy record's value."""
    by_mending: bool = False

    @property
    def record(self) -> Spot:
        return self.collection.child(self.index)

    @property
    def is_at_an_end(self) -> bool:
        return self.is_alone and len(self.healthy) > FEW and self.index in (0, len(self.healthy))

    @property
    def is_alone(self) -> bool:
        return len(self.healthy) == len(self.collection.items) - 1


def find_control(trials: Trials, run: SurveyedRun, records: Records) -> Control | None:
    lookups = {spot: records.kept[spot] for spot in records.looked_up}
    for collection in reversed(records.searched):
        count, culprit = len(collection.items), records.kept[collection][-1]
        # The records that it lies in may be among many that have the fault.
        around = {outer: records.smallest[outer] for outer, _ in collection.records_around() if outer in records.kept}
        for healthy, only in _without(culprit, count, crowded=collection in records.crowded, nested=bool(around)):
            execution = trials.run(run.real(Edits({**lookups, **(around if only else {}), collection: healthy})))
            if step_id := trials.got_past(execution):
                return Control(collection, culprit, healthy, step_id)
            if len(healthy) == 1 and trials.first_astray(execution) not in (None, *trials.failures):
                break
    mended = (_by_mending(trials, run, records, collection) for collection in reversed(records.searched))
    return next(filter(None, mended), None)


def _by_mending(trials: Trials, run: SurveyedRun, records: Records, collection: Spot) -> Control | None:
    for culprit in records.kept[collection][:-3:-1]:
        healthy = [at for at in range(len(collection.items)) if at != culprit]
        control = Control(collection, culprit, healthy, trials.failures[-1], by_mending=True)
        control.mends = mends_in_full(trials, run, records, control)
        if control.mends:
            return control
    return None


def mends_in_full(trials: Trials, run: SurveyedRun, records: Records, control: Control) -> dict[Spot, Value]:
    """The fewest cells of the culprit that must take a healthy record's values for all the data to pass."""
    lookups = {spot: records.kept[spot] for spot in records.looked_up}
    lookups |= {} if control.is_alone else {control.collection: sorted([*control.healthy, control.index])}
    donors = [at for at in control.healthy[-200:] if at not in records.kept[control.collection]]

    def passes(swaps: list[tuple[Spot, Value]]) -> bool:
        return trials.got_past(trials.run(run.real(Edits(lookups, dict(swaps))))) is not None

    # Where the code only looks a record up, others may have the same fault unseen.
    for donor in donors[: -_DONORS - 1 : -1]:
        differences = _differences(control.record, control.collection.child(donor))
        swaps = [(spot, value) for spot, value in differences if not _is_own_key(spot)]
        if swaps and passes(swaps):
            return dict(minimal(swaps, passes))
    return {}


def _is_own_key(spot: Spot) -> bool:
    return isinstance(spot.shape, Scalars) and spot.shape.is_key and not spot.shape.recipe.refers


def _without(culprit: int, count: int, *, crowded: bool, nested: bool) -> Iterator[tuple[Sequence[int], bool]]:
    """All the others. Or, where there are many culprits, those before the first, or one of the others."""
    others = [*range(culprit), *range(culprit + 1, count)]
    yield others, False
    if nested:
        yield others, True
    if crowded:
        return
    if 0 < culprit < count - 1:
        yield range(culprit), True
    elif not culprit:
        yield from (([at], True) for at in dict.fromkeys(others[at * len(others) // 5] for at in range(5)))


def culprit_cells(trials: Trials, run: SurveyedRun, records: Records, control: Control) -> dict[Spot, Value]:
    """Gives the culprit a healthy record's values, but for those that the failure needs."""
    donors = [at for at in control.healthy[-200:] if at not in records.kept[control.collection]]
    swaps: dict[Spot, Value] = {}
    for donor in donors[:-4:-1]:
        for own, other in zip(control.collection.record(control.index), control.collection.record(donor), strict=True):
            swaps = dict(_differences(own, other)) | swaps

    def enough(own: list[Spot]) -> bool:
        return trials.holds(run.real(Edits(records.smallest, {s: value for s, value in swaps.items() if s not in own})))

    needed = minimal(list(swaps), enough)
    # Cells that must agree with each other, as a price and a total do, can only be swapped all at once.
    alone = next(([spot] for spot in needed if 1 < len(needed) < 9 and enough([spot])), needed)
    return {spot: swaps[spot] for spot in alone}


def _differences(own: Spot, donor: Spot) -> Iterator[tuple[Spot, Value]]:
    if own.shape is donor.shape and isinstance(own.shape, Fields):
        for key in own.keys:
            yield from _differences(own.child(key), donor.child(key)) if key in donor.keys else ()
    elif own.shape is donor.shape and isinstance(own.shape, Wrapped):
        yield from _differences(own.child(), donor.child())
    elif not isinstance(own.shape, RecordsShape) and (own.raw != donor.raw or type(own.raw) is not type(donor.raw)):
        yield own, donor.raw
