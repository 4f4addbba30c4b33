"""A draw whose background is healthy. The cells that a failure needs are tried in it."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field

from ....schemas import Recording, Value
from ...mocks.drawing import Cell, Draw, Overrides
from ...mocks.values import as_text
from ..cause import Cause
from ..trials import Trials


@dataclass(repr=False)
class Setting:
    trials: Trials
    draw: Draw
    cause: Cause
    fixed: dict[Hashable, Value] = field(default_factory=dict)
    """Turns on the `sizes` of the collections whose other records are left out."""
    has_control: bool = False
    """The twin gets past the failure without its culprit record."""
    is_wary: bool = False
    """Every trial runs the control too, since some mock outside the culprit was seen to spoil it."""
    mends: dict[Hashable, Value] = field(default_factory=dict)
    """Where there is no such record: values for the culprit cells, with which the twin must get past the failure."""

    @functools.cached_property
    def _fed(self) -> list[Cell]:
        documents = set(self.cause.documents)
        return [c for c in self.draw.cells if c.role == "name" or c.spot.document in documents or c.spot.document.file]

    @functools.cached_property
    def sizes(self) -> list[Cell]:
        return [cell for cell in self._fed if cell.aspect == "size"]

    @functools.cached_property
    def cells(self) -> list[Cell]:
        """Those that the code is given."""
        # A real path into the run's folder leads nowhere in a twin, whose files have other names.
        folder = self.draw.run.recording.root or "\0"
        return [c for c in self._fed if c.aspect != "size" and folder not in (as_text(c.original) or "")]

    @property
    def real(self) -> dict[Hashable, Value]:
        return {cell.key: cell.original for cell in self.cells}

    @property
    def real_elsewhere(self) -> dict[Hashable, Value]:
        """Real values may not fit in among invented ones, as in a sorted table. So searched tables have mocks."""
        searched = set(self.cause.records.searched)
        inside = {c for c in self.cells if c.role == "value" and not searched.isdisjoint(c.spot.upward())}
        return {cell.key: cell.original for cell in self.cells if cell not in inside}

    def fails(self, overrides: Overrides) -> bool:
        return self.trials.holds(self.draw.twin({**self.fixed, **overrides}))

    def passes_mended(self, overrides: Overrides) -> bool:
        twin = self.draw.twin({**self.fixed, **overrides, **self.mends})
        return self.trials.got_past(self.trials.run(twin)) is not None

    def passes_without_culprit(self, overrides: Overrides) -> bool:
        return self.trials.got_past(self.trials.run(self.without_culprit(self.draw, overrides))) is not None

    def without_culprit(self, draw: Draw, overrides: Overrides) -> Recording:
        control = self.cause.control
        assert control
        if control.by_mending:
            healthy = {cell.key: cell.background for cell in self.cells if cell.spot in control.mends}
            return draw.twin({**self.fixed, **overrides, **healthy})
        return draw.twin({**self.fixed, **overrides}, [control.record])

    def holds(self, overrides: Overrides) -> bool:
        """Whether it fails as the run did, with nothing else in the way of a fix."""
        if not self.fails(overrides) or (self.mends and not self.passes_mended(overrides)):
            return False
        return not self.is_wary or self.passes_without_culprit(overrides)
