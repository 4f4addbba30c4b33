"""Finds the model APIs: every module of this folder that defines `API`."""

import functools
import importlib
import pkgutil
import sys

from ._api import Api, Transcripts


@functools.cache
def apis() -> tuple[Api, ...]:
    """In the order in which they are asked."""
    folder = sys.modules[__name__.rpartition(".")[0]]
    modules = [importlib.import_module(f"{folder.__name__}.{m.name}") for m in pkgutil.iter_modules(folder.__path__)]
    return tuple(sorted((module.API for module in modules if hasattr(module, "API")), key=lambda api: api.rank))


def transcript_forms() -> list[Transcripts]:
    return [api.transcripts for api in apis() if api.transcripts]


def api_at(path: str, body: object) -> Api | None:
    """Which model API a POST to this path calls."""
    if not isinstance(body, dict):
        return None
    return next((api for api in apis() if api.is_endpoint(path.rstrip("/"), body)), None)


def api_of_reply(raw: object) -> Api | None:
    """The API that this value from a transcript is a whole reply of."""
    if not isinstance(raw, dict):
        return None
    return next((api for api in apis() if api.transcripts and api.transcripts.is_reply(raw)), None)
