"""Moves single files into and out of a run's folders. It uses only a `Handler`, so it serves a replay too."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...schemas import Manifest, Mount
from ..gates import mount_name, stays_inside
from ..seam import Handler


def mount_one(handler: Handler, mount: Mount, content: bytes | None = None) -> Path:
    """A late mount. With `content`, those bytes are mounted and the source only says where they came from."""
    handler.mount_late(Manifest(mounts=[mount]), content)
    return handler.folder("workspace") / mount_name(mount)


def gate_upload(handler: Handler, content: bytes | Path, label: Mount | None = None) -> None:
    """Before a sandbox receives this. With a label it becomes a late mount; without, it must be known already."""
    if label is not None and isinstance(content, bytes):
        mount_one(handler, label, content)
    elif label is not None:
        mount_one(handler, label.model_copy(update={"source": str(content)}))
    elif not handler.holds(content):
        handler.refuse(
            "an upload to a sandbox has no label",
            "A sandbox may only receive the run's mounts and what the run has made. Add the file to the manifest, "
            "or pass it through `tracemask.recorder.mount` first.",
        )


def add_artifact(handler: Handler, name: str, content: bytes | Iterable[bytes]) -> Path:
    """Put a file from a sandbox among the outputs. Like all of them, it gets the labels that the run ends with."""
    name = name.lstrip("/")
    target = handler.folder("outputs") / name if stays_inside(name) else None
    if target is None or os.path.realpath(target) != str(target):
        handler.refuse("an artifact's name leads out of the outputs", "A file's name leads out of outputs().")
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target, "wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
    return target
