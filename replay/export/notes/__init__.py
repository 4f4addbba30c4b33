"""Lab notes: signed accounts of runs that a stranger can check."""

# mypy: implicit-reexport
from ._checking import check_note
from ._publishing import Draft, Published, publish_note
