"""The demo: its agent, its invented customers, and its scripted model."""

# mypy: implicit-reexport
from ._recording import record_runs, write_project
from ._story import side_by_side
