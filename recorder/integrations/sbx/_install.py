"""Hooks into sbx-agents where both forms of `Runner.run_sync` meet."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ....schemas import BadInput
from ...patching import also_outside, patch_attribute
from ...seam import Scope, current
from ._sandbox import GatedSandbox

_PARAMETERS = {"agent", "sandbox", "prompt", "run_config"}


def install(module: ModuleType) -> None:
    runner = getattr(module, "Runner", None)
    if runner is None:
        return
    shared = getattr(runner, "_run_sync", None)
    if shared is not None and inspect.signature(shared).parameters.keys() == _PARAMETERS:
        patch_attribute(runner, "_run_sync", _run_sync)
    else:
        runner.run_sync = _Unsupported(inspect.getattr_static(runner, "run_sync", None))


@also_outside
def _run_sync(scope: Scope | None, original: Callable[..., Any], runner: object, /, *args: Any, **kwargs: Any) -> Any:
    if scope is None and not isinstance(kwargs.get("sandbox"), GatedSandbox):
        return original(*args, **kwargs)
    from ._runner import run_sync

    return run_sync(original, *args, **kwargs)


class _Unsupported:
    """Stands for `run_sync` in a release that we cannot patch, so that nothing runs unrecorded or live in a replay."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __get__(self, instance: Any, owner: type) -> Any:
        def run_sync(*args: Any, **kwargs: Any) -> Any:
            sandbox = kwargs.get("sandbox", getattr(instance, "sandbox", None))
            if current() or isinstance(sandbox, GatedSandbox):
                raise BadInput(
                    "This release of sbx-agents cannot be recorded, as its `Runner._run_sync` is missing or has "
                    "changed. Install sbx-agents 0.1, or upgrade tracemask."
                )
            return self._original.__get__(instance, owner)(*args, **kwargs)

        return run_sync
