"""Executes a run's code in a sandbox, and judges what it did."""

# mypy: implicit-reexport
from ._changes import change_of, find_step
from ._checks import with_check, with_outcome_of_check
from ._code import CodeFiles, find_code, stored_code
from ._execution import Comparison, Execution, Observed
from ._isolation import GUARDS, choose_isolation
from ._replaying import execute_and_judge, with_failures_alone
from ._result import NEGATIVE, Options, Replay, ReplayedStep
from ._sandbox import Sandbox
from ._verdict import Judge, played, same_failure, titles
from .child import Watch
