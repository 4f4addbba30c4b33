"""What `@tool` and `@agent` leave on a function, and how a tool's result ends its step."""

from collections.abc import Callable
from typing import Any

from ...schemas import RETURNED_ERROR, Failure, as_text, returned_failure
from ._handler import Call

AGENT_MARK = "__tracemask_agent__"
TOOL_MARK = "__tracemask_tool__"


def finish_tool(call: Call, result: object, failed: Callable[[Any], bool] | None = None) -> None:
    """End a tool step that returned, as a failure if its result reports one."""
    try:
        error, exit_code = returned_failure(result)
    except Exception:  # A result's own properties can raise, and that is not the agent's failure.
        error, exit_code = None, None
    if failed is not None:
        error = (error or Failure(type=RETURNED_ERROR, message=as_text(result))) if failed(result) else None
    if exit_code is None:
        call.finish(result, error)
    else:
        call.finish(result, error, exit_code=exit_code)
