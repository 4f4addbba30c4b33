"""The predicate that every pass of the search uses, and the ways to shrink over it."""

# mypy: implicit-reexport
from ._likeness import as_handled, essence, point_of
from ._shrinking import TooMany, halved, last_needed, minimal
from ._trials import OutOfBudget, Trials
