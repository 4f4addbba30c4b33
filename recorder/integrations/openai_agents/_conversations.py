"""A `Runner` call that continues a conversation from an earlier run inherits that run's labels."""

import contextlib
from typing import Any

from ....schemas import cause_of
from ...run import Recorder, continue_from, join_session
from ...seam import Handler
from ...store import reading


def join(handler: Handler, options: dict[str, Any]) -> None:
    """By the SDK's `session`, or by a conversation that the provider holds."""
    names = [options.get("conversation_id")]
    # A session that the provider holds has no id until its first use.
    with contextlib.suppress(AttributeError, ValueError):
        names.append(options["session"].session_id if "session" in options else None)
    for name in names:
        if name and isinstance(name, str):
            join_session(handler, name)


def follow(handler: Handler, response_id: object) -> None:
    """The provider adds all that led to this response to the prompt."""
    if not (isinstance(response_id, str) and isinstance(handler, Recorder) and handler.store):
        return
    try:
        rows = reading(handler.store, lambda snapshot: snapshot.lookup("steps", "response_id", [response_id]))
        for run_id in sorted({row["run_id"] for row in rows}):
            continue_from(handler, run_id)
    except OSError as error:
        handler.log.warn(f"the label of its previous response is unknown ({cause_of(error)}), so it gets the top tier")
        handler.raise_tier(handler.tiers.top, "a previous response")
