"""What a sandbox may be given: labelled files, and folders made to hold them. The SDK's entries have no labels."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from agents.sandbox import Manifest as SandboxManifest
from agents.sandbox.entries import BaseEntry, Dir, LocalDir
from agents.sandbox.entries import Mount as BucketMount
from agents.sandbox.session import BaseSandboxSession
from pydantic import Field, ValidationError

from ....schemas import BadInput, Manifest, Mount, problems
from ...gates import mount_name, read_manifest
from ...patching import Original
from ...run import is_replay_process
from ...seam import Handler, Scope, current, current_handler

LOCAL = "unix_local"
"""The back end whose workspace is a folder on this machine."""
_REMEDY = "List each file in a tracemask manifest, and give the sandbox `sandbox_manifest()`."


class LabelledFile(BaseEntry):
    """Names a mount. It holds no content: the sandbox gets the bytes that passed the run's mount gate."""

    type: Literal["tracemask_mount"] = "tracemask_mount"
    name: str
    manifest: Manifest | Path | None = Field(default=None, repr=False)
    """Where its labels are. None if it must be a mount of the run already."""

    async def apply(self, session: BaseSandboxSession, dest: Path, base_dir: Path) -> list[Any]:
        handler = current_handler("A labelled sandbox's start()")
        if self.name not in _mounted(handler):
            mount_all(handler, [self])
        await session.mkdir(dest.parent, parents=True)
        with open(handler.folder("workspace") / self.name, "rb") as file:
            await session.write(dest, file)
        await self._apply_metadata(session, dest)
        return []


def build(given: Manifest | Path | None, fields: dict[str, Any]) -> SandboxManifest:
    if unknown := sorted(fields.keys() - SandboxManifest.model_fields.keys()):
        raise BadInput(f"The SDK's Manifest has no field {unknown[0]}. Labels go in the tracemask manifest.")
    scope = current()
    entries: list[LabelledFile]
    if is_replay_process():
        # A replay has no manifest file, and every mount is in the workspace from the start.
        folder = scope and scope.handler.folder("workspace")
        names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()] if folder else []
        entries = [LabelledFile(name=name) for name in sorted(names)]
    elif given is None:
        entries = [LabelledFile(name=name) for name in _mounted(current_handler("sandbox_manifest() with no manifest"))]
    else:
        if scope:
            scope.handler.mount(given)
        entries = _declared(given)
    try:
        return SandboxManifest(**{**fields, "entries": {e.name: e for e in entries} | dict(fields.get("entries", {}))})
    except ValidationError as error:
        raise BadInput(f"The sandbox's manifest is not valid: {problems(error)}. Correct it.") from None


def _declared(given: Manifest | Path) -> list[LabelledFile]:
    if isinstance(given, Manifest):
        alone = [given.model_copy(update={"mounts": [mount]}) for mount in given.mounts]
        return [LabelledFile(name=mount_name(manifest.mounts[0]), manifest=manifest) for manifest in alone]
    listed = read_manifest(given).data.get("mounts") or []
    # Only the names are needed yet. The gate finds what is wrong with the rest, and audits it.
    tables = [entry if isinstance(entry, dict) else {} for entry in (listed if isinstance(listed, list) else [None])]
    named = [
        Mount(**{key: entry[key] for key in ("name", "source") if isinstance(entry.get(key), str)}) for entry in tables
    ]
    return [LabelledFile(name=mount_name(mount) or "unnamed", manifest=given) for mount in named]


def _mounted(handler: Handler) -> list[str]:
    return [file.name for file in handler.mounts() if file.name]


def _check(handler: Handler, entry: BaseEntry, place: object) -> None:
    if type(entry) in (LabelledFile, Dir):
        return
    if isinstance(entry, BucketMount):
        cause = "mounts a bucket"
    else:
        cause = "is a directory" if isinstance(entry, LocalDir) or entry.is_dir else "has no label"
    kind = type(entry).__name__
    handler.refuse(f"a sandbox entry {cause}", f"The sandbox entry {place} ({kind}) {cause}. {_REMEDY}")


def check_entries(handler: Handler, manifest: SandboxManifest | None) -> list[LabelledFile]:
    """Refuse whatever has no label. Nothing is read."""
    if manifest is None:
        return []
    if manifest.extra_path_grants:
        message = f"`extra_path_grants` gives the sandbox a directory. {_REMEDY}"
        handler.refuse("a sandbox is granted a directory", message)
    entries = list(manifest.iter_entries())
    for place, entry in entries:
        _check(handler, entry, place)
    return [entry for _, entry in entries if isinstance(entry, LabelledFile)]


def check_local_root(handler: Handler, manifest: SandboxManifest | None) -> None:
    """A chosen root is a folder of the user's: the sandbox sees what is in it, and leaves its files there."""
    if manifest is None or manifest.root == SandboxManifest().root:
        return
    if handler.above_lowest_tier or (os.path.isdir(manifest.root) and os.listdir(manifest.root)):
        message = "A local sandbox's `root` is a directory with no label. Leave `root` out, to get a private folder."
        handler.refuse("a sandbox's root is a directory", message)


def mount_all(handler: Handler, entries: list[LabelledFile]) -> None:
    by_tier: dict[str | None, list[Mount]] = defaultdict(list)
    for manifest in (entry.manifest for entry in entries if isinstance(entry.manifest, Manifest)):
        by_tier[manifest.tier] += [mount for mount in manifest.mounts if mount not in by_tier[manifest.tier]]
    sources = [s for entry in entries if isinstance(entry.manifest, Manifest) for s in entry.manifest.sources]
    if sources:
        handler.mount(Manifest(sources=list(dict.fromkeys(sources))))
    paths = dict.fromkeys(entry.manifest for entry in entries if isinstance(entry.manifest, Path))
    for given in [*paths, *(Manifest(tier=tier, mounts=listed) for tier, listed in by_tier.items())]:
        handler.mount(given)  # type: ignore[arg-type]
    if missing := sorted({entry.name for entry in entries} - set(_mounted(handler))):
        message = f"The sandbox entry {missing[0]} is no mount of this run. Pass its manifest to `sandbox_manifest`."
        handler.refuse("a sandbox entry has no label", message)


def applying(scope: Scope, apply: Original, entry: BaseEntry, /, *args: Any, **kwargs: Any) -> Any:
    """Entries can also come later: from a capability on a live session, or a skill that is loaded on demand."""
    _check(scope.handler, entry, "that was added later")
    return apply(*args, **kwargs)
