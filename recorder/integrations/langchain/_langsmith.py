"""Keeps a labelled run's prompts and results out of LangSmith, however its tracing was turned on."""

from types import ModuleType
from typing import Any

from ...patching import Invocation, intercept, require
from ...run import above_lowest


def install(module: ModuleType) -> None:
    for name in ("create_run", "update_run", "batch_ingest_runs", "multipart_ingest"):
        intercept(require(module, "Client"), name, _upload)


async def _upload(invocation: Invocation) -> Any:
    handler = invocation.scope.handler
    return None if handler.replaying or above_lowest(handler) else await invocation.proceed()
