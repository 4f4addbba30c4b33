"""The sandbox's own tools. The SDK reports a command's exit code only in the text that it gives the model."""

import contextlib
import re
from contextvars import ContextVar

from agents.sandbox.capabilities.tools import ExecCommandTool, SandboxApplyPatchTool, ViewImageTool, WriteStdinTool

from ....schemas import NON_ZERO_EXIT, RETURNED_ERROR, Failure
from ...patching import setting
from ...seam import Call, Handler

_HEADER = re.compile(
    r"(?P<random>Chunk ID: \w+\nWall time: [\d.]+ seconds)\n"
    r"(?:Process exited with code (?P<code>-?\d{1,9})\n)?(?P<running>Process running with session ID)?"
)
_covered: ContextVar[bool] = ContextVar("tracemask_agents_covered", default=False)


def covering() -> contextlib.AbstractContextManager[None]:
    """The sandbox operations in this block are parts of a step that is already open, not steps of their own."""
    return setting(_covered, True)


def is_covered() -> bool:
    return _covered.get()


def is_command(tool: object) -> bool:
    return isinstance(tool, ExecCommandTool | WriteStdinTool)


def running(tool: object) -> contextlib.AbstractContextManager[None]:
    ours = is_command(tool) or isinstance(tool, SandboxApplyPatchTool | ViewImageTool)
    return covering() if ours else contextlib.nullcontext()


def alias_header(handler: Handler, output: object) -> re.Match[str] | None:
    """Keep a result's random id and duration out of later prompts' hashes."""
    header = _HEADER.match(output) if isinstance(output, str) else None
    if header:
        handler.aliases[header["random"]] = "Chunk ID: 000000\nWall time: 0.0000 seconds"
    return header


def finish(call: Call, output: object) -> None:
    header = alias_header(call.handler, output)
    if header is None:
        call.finish(output, Failure(type=RETURNED_ERROR, message=str(output)))  # The SDK rejected its arguments.
    elif header["code"] is not None:
        code = int(header["code"])
        call.finish(output, Failure(type=NON_ZERO_EXIT, message=f"exit code {code}") if code else None, exit_code=code)
    elif header["running"]:
        call.finish(output, partial=True)
    else:
        call.finish(output, Failure(type="TimeoutError", message="The command timed out."))
