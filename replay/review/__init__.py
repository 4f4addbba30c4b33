"""Finds the wording that recurs across unrelated runs, for the owner to read and approve."""

# mypy: implicit-reexport
from ._proposals import FEWEST_RUNS, Proposal, Proposals, propose_wording
from ._toml import policy_section
