"""Builds a twin: cells for what has a real counterpart, and invented background for all the rest."""

# mypy: implicit-reexport
from ._draw import Draw, first_draw
from ._layout import Cell, Layout, Overrides, Rule
from ._plan import FEW
from ._real import Edits
from ._run import LARGEST_SEARCHED, SurveyedRun, size_of
from ._sampling import drawn_between, span_within
