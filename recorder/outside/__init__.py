"""Makes steps of what a run reads from the world outside it."""

# mypy: implicit-reexport
from ._stdin import recorded_stdin
from ._steps import (
    agents_scope,
    begin_outside,
    end_outside,
    in_upkeep,
    is_turned_off,
    outside_scope,
    outside_step,
    outside_step_async,
)
