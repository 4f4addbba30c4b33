"""Tells whether a recorded answer belongs to the arguments of a call."""

import re

from ....schemas import OUTSIDE_KINDS, StepKind, Value, as_text

ANSWERS_ARGUMENTS: frozenset[StepKind] = OUTSIDE_KINDS | {"tool", "approval"}
"""The steps whose answer holds only for the arguments that it was given for.

A model is not among them: its reply is what the code had to cope with, however the prompt is reworded.
"""

MADE_UP_ID = re.compile(r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|0x[0-9a-f]{8,16})\b")
"""A UUID, a token of its size or an object's address, which can be new in each execution."""


def differ_beyond_ids(recorded: Value, now: Value) -> bool:
    return recorded != now and MADE_UP_ID.sub("", as_text(recorded)) != MADE_UP_ID.sub("", as_text(now))
