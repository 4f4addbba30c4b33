"""Decodes files, and documents inside strings, into trees, and writes trees back. A format knows nothing of masking."""

# mypy: implicit-reexport
from ._registry import MOST_BYTES, Reading
from ._tree import Encoded, Lines, Names, Parts, Prose, Sql, Table
