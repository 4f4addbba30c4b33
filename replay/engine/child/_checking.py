"""Calls the function that judges a run's result, as one more step of the run."""

import importlib
import inspect
from pathlib import Path

from ....recorder.seam import Call
from ....schemas import Value


def run_check(check: str, root: Call, result: Value, code_folder: Path) -> None:
    """The check fails by raising, or by returning False."""
    module, _, name = check.partition(":")
    function = getattr(importlib.import_module(module), name, None)
    # A bundle must not be able to name any function that it likes.
    if not inspect.isfunction(function) or not function.__code__.co_filename.startswith(str(code_folder)):
        return
    call = root.scope.begin("tool", name, None, rerun=True)
    try:
        with call.inside():
            verdict = function(result) if inspect.signature(function).parameters else function()
        if verdict is not None and not verdict:
            raise AssertionError(f"{name} returned False")
    except Exception as error:
        call.fail(error)
    else:
        call.finish()
