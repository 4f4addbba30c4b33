"""The manifest that a user passes to `@agent`, `record` or `mount`."""

import os
from pathlib import Path

from ...schemas import Manifest
from ..run import Entry

ManifestLike = Manifest | str | os.PathLike[str]


def locate_manifest(given: ManifestLike | None, entry: Entry | None) -> Manifest | Path | None:
    """A path is relative to the current folder, or else to the agent's file."""
    if given is None or isinstance(given, Manifest):
        return given
    path = Path(given)
    beside = entry.file.parent / path if entry else path
    return beside if not path.exists() and beside.exists() else path
