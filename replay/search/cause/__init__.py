"""Finds a failure's cause on the real run, on the key holder's side."""

# mypy: implicit-reexport
from ._cause import Blame, Cause, find_cause, kept_scalars
from ._control import Control
from ._suspects import scalars_in
