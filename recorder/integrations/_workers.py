"""Carries the current run into other processes: `multiprocessing`, `ProcessPoolExecutor` and joblib's copy of that.

A pool outlives a run and serves others, so each of its jobs joins the run that submitted it. A replay gives a pool's
jobs to threads instead, where the recording can answer their steps.
"""

import functools
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..patching import Original, also_outside, patch_attribute, setting, when_imported
from ..run import Ticket, share_run, working_for
from ..seam import Scope, await_at_exit, entered, is_own_work

_POOL_LOOPS = (
    "multiprocessing.pool.worker",
    "concurrent.futures.process._process_worker",
    "loky.process_executor._process_worker",
)
_INITIALIZER = 2
"""Its place among the arguments of each of those loops."""

_submitter: ContextVar[Scope | None] = ContextVar("tracemask_submitter", default=None)
"""An executor starts its processes when it is given a job."""
_stand_ins: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


@dataclass(repr=False)
class _Job:
    """A function with its ticket. It is pickled, so a worker needs to know nothing beforehand."""

    function: Callable[..., Any]
    ticket: Ticket

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        from . import install

        install()
        with working_for(self.ticket):
            return self.function(*args, **kwargs)


def _in_run(function: Callable[..., Any], scope: Scope) -> Callable[..., Any]:
    ticket = share_run(scope)
    return _Job(function, ticket) if ticket else function


def _run_process(process: Any) -> None:
    type(process).run(process)


@also_outside
def _start(scope: Scope | None, start: Original, process: Any) -> None:
    from multiprocessing import get_start_method

    scope = scope or _submitter.get()
    if scope is None or scope.handler.replaying or is_own_work():
        start()
        return
    target = getattr(process, "_target", None)
    if f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', '')}".endswith(_POOL_LOOPS):
        if initializer := (args := list(process._args))[_INITIALIZER]:
            args[_INITIALIZER] = _in_run(initializer, scope)
            process._args = tuple(args)
        with entered(None), setting(_submitter, None):
            start()
    elif (getattr(process, "_start_method", None) or get_start_method()) == "fork":
        share_run(scope)  # The child has the run already, but the two must come to have the same workspace.
        start()
    else:
        process.run = _in_run(vars(process).get("run") or functools.partial(_run_process, process), scope)
        try:
            start()
        finally:
            del process.run


def _submit(scope: Scope, submit: Original, pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not args or is_own_work():
        return submit(*args, **kwargs)
    if scope.handler.replaying:
        if pool not in _stand_ins:
            _stand_ins[pool] = ThreadPoolExecutor(pool._max_workers, "", pool._initializer, pool._initargs)
        return _stand_ins[pool].submit(*args, **kwargs)
    job = _in_run(args[0], scope.branch("p"))
    # The executor's own thread outlives the job too.
    with entered(None), setting(_submitter, scope):
        return await_at_exit(submit(job, *args[1:], **kwargs))


def _shut_down(_: Scope, shut_down: Original, pool: Any, /, *args: Any, **kwargs: Any) -> None:
    if stand_in := _stand_ins.pop(pool, None):
        stand_in.shutdown(*args[:1], **{name: kwargs[name] for name in ("wait", "cancel_futures") if name in kwargs})
    shut_down(*args, **kwargs)


def _patch_executor(module: ModuleType) -> None:
    patch_attribute(module.ProcessPoolExecutor, "submit", _submit)
    patch_attribute(module.ProcessPoolExecutor, "shutdown", _shut_down)


def _patch_pool(module: ModuleType) -> None:
    def giving_jobs(method: str) -> Callable[..., Any]:
        def give(scope: Scope, original: Original, pool: Any, /, *args: Any, **kwargs: Any) -> Any:
            if isinstance(pool, module.ThreadPool) or not (args or "func" in kwargs) or is_own_work():
                return original(*args, **kwargs)
            function, *rest = args or [kwargs.pop("func")]
            if not scope.handler.replaying:
                return original(_in_run(function, scope.branch("p")), *rest, **kwargs)
            if pool not in _stand_ins:
                with entered(None):
                    _stand_ins[pool] = module.ThreadPool(pool._processes, pool._initializer, pool._initargs)
            return getattr(_stand_ins[pool], method)(function, *rest, **kwargs)

        return give

    def join(_: Scope, original: Original, pool: Any) -> None:
        if stand_in := _stand_ins.pop(pool, None):
            stand_in.close()
            stand_in.join()
        original()

    for method in ("apply_async", "_map_async", "imap", "imap_unordered"):
        patch_attribute(module.Pool, method, giving_jobs(method))
    patch_attribute(module.Pool, "join", join)


def carry_runs_into_processes() -> None:
    when_imported("multiprocessing.process", lambda module: patch_attribute(module.BaseProcess, "start", _start))
    when_imported("multiprocessing.pool", _patch_pool)
    when_imported("concurrent.futures.process", _patch_executor)
    when_imported("joblib.externals.loky.process_executor", _patch_executor)
