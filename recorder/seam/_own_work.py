"""Tells tracemask's own I/O, such as the store's requests to S3, from the agent's."""

import functools
import platform
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import ParamSpec, TypeVar

from ...schemas import package_folders

P = ParamSpec("P")
T = TypeVar("T")

_RECORDER, _REPLAY = package_folders("recorder", "replay")
# None of these calls the agent's code, so whatever happens under one of their frames is ours.
_OURS = (
    __file__,
    *(
        f"{_RECORDER}/{name}"
        for name in ("store/", "gates/", "run/", "importers/", "credentials/", "proxy/", "otel.py", "testing.py")
    ),
    f"{_REPLAY}/",
)
# Libraries' I/O that is beside the agent's work, and that a replay would not repeat.
_BESIDE_THE_AGENT = (
    # Telemetry.
    *("/opentelemetry/exporter/", "/agents/tracing/processors.py", "/sentry_sdk/transport.py", "/logging/handlers.py"),
    *("/langsmith/_internal/_background_thread.py", "/langfuse/_task_manager/", "/ddtrace/internal/writer/"),
    # The search for credentials, and facts about the machine, which a process looks up once.
    *("/botocore/credentials.py", "/botocore/tokens.py", platform.__file__, "/ctypes/util.py"),
    # Sandboxes, whose operations are steps already.
    *("/opensandbox/adapters/", "/opensandbox/sync/", "/sbx_agents/", "/recorder/integrations/sbx/"),
    *("/agents/sandbox/sandboxes/", "/agents/sandbox/session/", "/deepagents/backends/"),
)
_CALLS_THE_AGENT = f"{_REPLAY}/engine/child/"

own_task: ContextVar[bool] = ContextVar("tracemask_own_task", default=False)
"""True in an asyncio task that our work has started, whose stack may have no frame of ours."""


@functools.lru_cache(maxsize=4096)
def _is_ours(file: str) -> bool:
    ours = file.startswith(_OURS) and not file.startswith(_CALLS_THE_AGENT)
    return ours or any(part in file for part in _BESIDE_THE_AGENT)


def is_own_work() -> bool:
    """Whether the caller is working for tracemask. The stack says so, which no new use of the store can forget to."""
    if own_task.get():
        return True
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not _is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None


def own_work(function: Callable[P, T]) -> Callable[P, T]:
    """For a job that our work hands to another thread, whose stack would otherwise have no frame of ours."""

    def ours(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return ours
