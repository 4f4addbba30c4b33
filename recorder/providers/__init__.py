"""Translates each model API's requests and replies to and from the step model."""

# mypy: implicit-reexport
from . import _anthropic, _openai_chat, _openai_responses
from ._exchange import Exchange, answer_for, api_at
from ._openai_responses import read_items
from ._prices import cost_usd
from ._wire import (
    Api,
    Json,
    Reply,
    arguments_text,
    content_parts,
    counts,
    items,
    parsed,
    part_of,
    read_events,
    write_event,
)

anthropic = _anthropic
openai_chat = _openai_chat
openai_responses = _openai_responses
