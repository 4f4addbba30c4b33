"""Tells tracemask's own I/O, such as the store's requests to S3, from the agent's."""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import ParamSpec, TypeVar

from ...schemas import package_folders

P = ParamSpec("P")
T = TypeVar("T")

_RECORDER, _REPLAY = package_folders("recorder", "replay")
# None of these calls the agent's code, so whatever happens under one of their frames is ours.
_OURS = (
    __file__,
    *(f"{_RECORDER}/{name}" for name in ("store/", "gates/", "run/", "importers/", "credentials/", "otel.py")),
    f"{_REPLAY}/",
)
_CALLS_THE_AGENT = f"{_REPLAY}/engine/child/"


@functools.lru_cache(maxsize=4096)
def _is_ours(file: str) -> bool:
    return file.startswith(_OURS) and not file.startswith(_CALLS_THE_AGENT)


def is_own_work() -> bool:
    """Whether the caller is working for tracemask. The stack says so, which no new use of the store can forget to."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not _is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None


def own_work(function: Callable[P, T]) -> Callable[P, T]:
    """For a job that our work hands to another thread, whose stack would otherwise have no frame of ours."""

    def ours(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return ours
