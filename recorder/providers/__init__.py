"""Translates each model API's requests and replies to and from the step model. Each API is one module."""

# mypy: implicit-reexport
from ._api import Api, is_stream
from ._exchange import Exchange, answer_for
from ._openai_chat import API as openai_chat
from ._openai_chat import read_message as read_chat_message
from ._openai_responses import API as openai_responses
from ._openai_responses import read_items
from ._prices import cost_usd
from ._registry import api_at, api_of_reply, apis, transcript_forms
from ._streams import read_events, write_event
from ._wire import CountPaths, Json, Reply, arguments_text, content_parts, counts, items, parsed, part_of

# Found now, so that no folder is listed in the middle of an agent's model call.
apis()
