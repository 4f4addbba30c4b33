"""Prints runs, replays and tables to a terminal."""

# mypy: implicit-reexport
from ._output import brief, console, count, local_time, print_json, print_table, progress, safe, say
from ._reviews import (
    ask_first,
    item_json,
    outcome_in_words,
    print_diff,
    print_preview,
    print_real_values,
    print_requests,
    print_standing,
    print_waiting,
    request_json,
    standing_json,
)
from ._tree import heading, run_tree
from ._verdicts import STYLES, print_outcomes, replay_json, replay_view, twin_lines, verdict_line
