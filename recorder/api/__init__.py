"""The decorators and functions that users call, and the recording of a whole script."""

# mypy: implicit-reexport
from ._decorators import Run, agent, export, join_session, mount, outputs, record, tool, workspace
from ._script import run_as_main, run_script
