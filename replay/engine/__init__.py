"""Executes a run's code in a sandbox, and judges what it did."""

# mypy: implicit-reexport
from ._changes import change_of, find_step
from ._code import CodeFiles, find_code
from ._execution import Execution, Observed
from ._isolation import GUARDS, choose_isolation
from ._result import Options, Replay, ReplayedStep
from ._sandbox import Sandbox
from ._verdict import Judge, played, same_failure
