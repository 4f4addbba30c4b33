"""What code inside a run can ask of it: its folders, more mounts, an export, a session."""

import os
from pathlib import Path

from ...schemas import BadInput, Manifest, Mount
from ..run import mount_one
from ..seam import current_handler
from ._manifests import ManifestLike


def workspace() -> Path:
    """The private folder that holds the current run's mounts. It is removed when the run ends."""
    return current_handler("workspace()").folder("workspace")


def outputs() -> Path:
    """The folder for the current run's artifacts."""
    return current_handler("outputs()").folder("outputs")


def mount(what: Mount | ManifestLike, /) -> Path:
    """Add inputs to the current run through the mount gate. They can raise its tier and shorten its retention.

    Returns the path of a `Mount` in the workspace, or for a manifest the workspace itself.
    """
    handler = current_handler("mount()")
    if isinstance(what, Mount):
        return mount_one(handler, what)
    handler.mount(what if isinstance(what, Manifest) else Path(what))
    return handler.folder("workspace")


def export(*files: str | os.PathLike[str], to: str | os.PathLike[str]) -> list[str]:
    """Send files of the current run through the export gate: all of them or none. Returns where they went.

    A refusal raises `Refused` and removes the run's workspace. A replay sends nothing.

    Args:
        files: Paths in `outputs()` or `workspace()`, or relative to them.
        to: A destination that the policy names. Any other folder accepts only the lowest tier.
    """
    if not files:
        raise BadInput("export() needs at least one file. Name a file in outputs().")
    return current_handler("export()").export(files, to)


def join_session(name: str) -> None:
    """Continue a conversation: the current run inherits the tier and retention of the earlier runs in it."""
    current_handler("join_session()").join_session(name)
