"""Public sets, such as country codes and time zones: recognises their members and near misses, and draws others."""

# mypy: implicit-reexport
from ._near_misses import NearMiss, near_miss
from ._recognising import vocabulary_of
from ._sql import is_sql_word
from ._vocabulary import Vocabulary
