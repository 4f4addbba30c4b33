"""Makes steps of what a run reads from the world outside it."""

# mypy: implicit-reexport
from ._stdin import recorded_stdin
