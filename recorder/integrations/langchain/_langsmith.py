"""Keeps a labelled run's prompts and results out of LangSmith, however its tracing was turned on."""

from types import ModuleType
from typing import Any

from ...patching import Invocation, intercept, require


def install(module: ModuleType) -> None:
    for name in ("create_run", "update_run", "batch_ingest_runs", "multipart_ingest"):
        intercept(require(module, "Client"), name, _upload)


async def _upload(invocation: Invocation) -> Any:
    handler = invocation.scope.handler
    return None if handler.replaying or handler.above_lowest_tier else await invocation.proceed()
