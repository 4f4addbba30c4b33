"""What the recorded code demands of its data: its literals, bounds and patterns. The code is parsed, never executed."""

# mypy: implicit-reexport
from ._constraints import Constraints
from ._matching import matches, text_matching
