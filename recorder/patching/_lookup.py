"""Finds what is to be patched: modules, attributes and subclasses."""

import importlib
import inspect
import logging
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from ...schemas import BadInput, cause_of
from ..seam import Call, at_run_start, current


class UnsupportedVersion(BadInput):
    """The installed version of a library lacks something that we patch or rely on."""

    missing: str


def unsupported(module: str, missing: str) -> UnsupportedVersion:
    error = UnsupportedVersion(
        f"This version of {module.partition('.')[0]} has no {missing}, so tracemask cannot record or replay it. "
        "Upgrade tracemask, or install a version that its docs list."
    )
    error.missing = missing
    return error


def when_imported(module: str, hook: Callable[[ModuleType], None]) -> None:
    """Call `hook` with the module once the user's code has imported it, or now if it has already.

    A hook that fails must break neither that import nor a run, so runs are only marked as incomplete.
    """

    def guarded(imported: ModuleType) -> None:
        try:
            hook(imported)
        except Exception as error:
            library = module.partition(".")[0]
            cause = f"it has no {error.missing}" if isinstance(error, UnsupportedVersion) else cause_of(error)
            if library not in _unpatched:
                _unpatched[library] = f"this version of {library} is not fully captured ({cause})"
                logging.getLogger("tracemask").warning(
                    "tracemask: %s. See the versions in the docs.", _unpatched[library]
                )
            if (scope := current()) and scope.call:
                _note_unpatched(scope.call)

    wrapt.register_post_import_hook(guarded, module)


def _note_unpatched(call: Call) -> None:
    for what in list(_unpatched.values()):
        call.handler.note_gap(call.step_id, what, warn=False)


_unpatched: dict[str, str] = {}
at_run_start.append(_note_unpatched)


def require_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise unsupported(name, name) from None


def require(owner: Any, name: str) -> Any:
    """An attribute of a class or module, as it is defined there. No lazy attribute or descriptor is triggered."""
    try:
        return inspect.getattr_static(owner, name)
    except AttributeError:
        raise unsupported(getattr(owner, "__module__", owner.__name__), f"{owner.__name__}.{name}") from None


def find(path: str) -> Any:
    """What `package.module:Class.attribute` names. It imports the module."""
    module, _, attributes = path.partition(":")
    try:
        found: Any = importlib.import_module(module)
        for name in attributes.split("."):
            found = getattr(found, name)
    except (ImportError, AttributeError):
        raise unsupported(module, f"{module}.{attributes}") from None
    return found


def for_each_subclass(base: type, visit: Callable[[type], None]) -> None:
    """Visit a class and every class derived from it, now or later. A class with two parents may be visited twice."""
    earlier = vars(base).get("__init_subclass__")

    def on_new_subclass(cls: Any, /, **options: Any) -> None:
        inherited = earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__  # type: ignore[arg-type]
        inherited(**options)
        visit(cls)

    def descend(cls: type) -> None:
        visit(cls)
        children: list[type] = type.__subclasses__(cls)
        for child in children:
            descend(child)

    descend(base)
    base.__init_subclass__ = classmethod(on_new_subclass)  # type: ignore[assignment, method-assign]
