"""The Arrow schemas of the store's tables. They stand apart so that recording does not import Arrow."""

# mypy: implicit-reexport
from ._tables import TABLES
