"""Mocks of single values, and the grammars that tell a value's form."""

# mypy: implicit-reexport
from ...wording import ALNUM, WORD, made_up
from ._forms import Filler, Form, Kind, Specimen, commonest_form, in_case_of, kind_of, own_form
from ._ledger import generator
from ._moments import DAY, MomentFormat, moment_at, read_moment, seconds_of
from ._numbers import NumberFormat, between, read_number
from ._pen import TOKENS, Known, Pen, whole_words
from ._spellings import EXTENSIONS, spelling_of
from ._typed import as_text, from_text
from ._words import RUN, SHAPE, rounded, scrambled
