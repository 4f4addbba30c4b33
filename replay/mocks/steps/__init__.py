"""Takes a run's steps apart into documents, and masks what is no plain data: replies, errors, scripts and schemas."""

# mypy: implicit-reexport
from ._masks import Masks
from ._outline import Outline
from ._paths import Paths
from ._plans import Later, filled, holes_in
from ._protocol import API_KEYS, API_WORDS
from ._replies import Replies, words_in
from ._schemas import learn_schemas
from ._scripts import is_script, is_sql, mask_code, mask_sql
