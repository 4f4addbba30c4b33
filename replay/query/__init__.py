"""Answers questions about many runs: search, failures and usage."""

# mypy: implicit-reexport
from ._finding import DEPTH, Hit, search
from ._trends import DAY, FailureGroup, Usage, common_names, failure_groups, occurrences, usage
