"""The OpenAI Agents SDK. Inside a run it is captured with no more code, except to label a sandbox's mounts."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....schemas import BadInput, Manifest
from ._install import install

if TYPE_CHECKING:
    from agents.sandbox import Manifest as SandboxManifest

__all__ = ["sandbox_manifest"]


def sandbox_manifest(manifest: Manifest | str | os.PathLike[str] | None = None, /, **fields: Any) -> "SandboxManifest":
    """The SDK's `Manifest` for a sandbox that holds labelled mounts. In a run, a sandbox accepts no other files.

    Args:
        manifest: A `Manifest` or its path, relative to the current folder or else to the calling file. Its mounts
            become the run's. By default, the mounts that the current run already has.
        **fields: The other fields of the SDK's `Manifest`, such as `environment`.
    """
    try:
        from ._entries import build
    except ImportError:
        raise BadInput("sandbox_manifest needs the OpenAI Agents SDK. Install tracemask[agents].") from None
    if isinstance(manifest, str | os.PathLike):
        path = Path(manifest)
        beside = Path(sys._getframe(1).f_code.co_filename).parent / path
        return build((beside if not path.exists() and beside.exists() else path).absolute(), fields)
    if manifest is not None and not isinstance(manifest, Manifest):
        raise BadInput("sandbox_manifest takes a tracemask.schemas.Manifest or its path, not the SDK's Manifest.")
    return build(manifest, fields)
