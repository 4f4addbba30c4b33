"""A `Runner` call that continues a conversation from an earlier run inherits that run's labels."""

import contextlib
from typing import Any

from ....schemas import Held
from ...seam import Handler


def join(handler: Handler, options: dict[str, Any]) -> None:
    """By the SDK's `session`, or by a conversation that the provider holds."""
    names = [options.get("conversation_id")]
    # A session that the provider holds has no id until its first use.
    with contextlib.suppress(AttributeError, ValueError):
        names.append(options["session"].session_id if "session" in options else None)
    for name in names:
        if name and isinstance(name, str):
            handler.join_session(name)


def follow(handler: Handler, response_id: object) -> None:
    """The provider adds all that led to this response to the prompt."""
    if isinstance(response_id, str):
        handler.continue_from(Held(responses={response_id}))
