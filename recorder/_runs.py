"""Starts and ends a run around a piece of the user's code."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..schemas._manifest import Manifest
from ..schemas._values import Value
from . import _threads, integrations
from ._code import Entry
from ._live import Recorder
from ._seam import Call, Scope, current


@dataclass(frozen=True)
class Labels:
    manifest: Manifest | Path | None = None
    tier: str | None = None
    session: str | None = None


outside_a_run: Callable[[Entry | None], Scope] | None = None
"""Set by replay's child, where an agent that is called while its module loads must not start recording."""

_installing = threading.Lock()


@functools.cache
def _install() -> None:
    _threads.install()
    integrations.install()


def install() -> None:
    """Patch what has to be patched, once. Outside a run the patches pass every call on."""
    with _installing:
        _install()


@contextlib.contextmanager
def agent_step(name: str, input: Value, labels: Labels, entry: Entry | None = None) -> Iterator[Call]:
    """A new run's root step, not yet entered. Inside a run, a step of that run, whose labels can only raise its tier.

    Use as `with agent_step(...) as call, call.inside():`.
    """
    scope, recorder = current(), None
    if scope is None and outside_a_run:
        scope = outside_a_run(entry)
    if scope is None:
        install()
        recorder = Recorder(name, entry=entry, manifest=labels.manifest, tier=labels.tier, session=labels.session)
        scope = Scope(recorder)
    else:
        if labels.tier is not None:
            scope.handler.raise_tier(labels.tier, f"agent {name}")
        if labels.manifest is not None:
            scope.handler.mount(labels.manifest)
        if labels.session and isinstance(scope.handler, Recorder):
            scope.handler.join(labels.session)
    call = scope.begin("agent", name, input)
    status = "ok"
    try:
        try:
            yield call
        finally:
            if call.parent is None:
                scope.handler.run_end_hooks()
    except BaseException as error:
        clean = isinstance(error, GeneratorExit) or (isinstance(error, SystemExit) and error.code in (None, 0))
        status = "ok" if clean else "error"
        call.fail(error)
        raise
    finally:
        call.finish()
        if recorder:
            recorder.close(status)
