"""Surveys a run's documents: what each column looks like as a whole, and which columns refer to which."""

# mypy: implicit-reexport
from ._columns import (
    CROWD,
    Column,
    Fields,
    FixedName,
    Recipe,
    Records,
    Role,
    Scalars,
    Shape,
    Source,
    Wrapped,
    entries_of,
)
from ._mentions import Mentions, is_telling, join_text
from ._nodes import Rows, leaves_of, written
from ._references import link_references
from ._scalars import is_dated
from ._spots import Document, KeyAt, Spot
from ._survey import Survey, sample
from ._urls import SETTINGS_PLACE
