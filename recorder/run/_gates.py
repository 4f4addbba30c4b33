"""The gates, for code inside a run. In a replay, where mounts are staged and nothing is stored, they do no harm."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from ...schemas import BadInput, File, Manifest, Mount, Refused
from ..gates import Label, Outgoing, To, artifact_name, audit_refusals, export_files, mount_name, stays_inside
from ..seam import Handler
from ._recorder import Recorder


def mounts(handler: Handler) -> list[File]:
    """The run's mounts so far, each at `handler.folder("workspace") / name`. Empty in a replay."""
    return list(handler.files.mounts.values()) if isinstance(handler, Recorder) else []


def expires_at(handler: Handler) -> int | None:
    """Microseconds since the epoch. None for no limit. A later mount or session can bring it forward."""
    return handler.expires_at if isinstance(handler, Recorder) else None


def above_lowest(handler: Handler) -> bool:
    return isinstance(handler, Recorder) and handler.tier != handler.tiers.lowest


def join_session(handler: Handler, name: str, kind: str = "session") -> bool:
    """Inherit the tier and retention of the runs that have joined, and pass on this run's, now and as they change.

    `kind` keeps names apart: a word of our own, such as `sandbox`. Calling it again picks up what other runs have
    added since. True if any run had joined before this call.
    """
    return isinstance(handler, Recorder) and handler.join(name, kind)


def mount_one(handler: Handler, mount: Mount, content: bytes | None = None) -> Path:
    """A late mount. With `content`, those bytes are mounted and the source only says where they came from."""
    if isinstance(handler, Recorder):
        handler.mount(Manifest(mounts=[mount]), content)
    return handler.folder("workspace") / mount_name(mount)


def is_known(handler: Handler, content: bytes | Path) -> bool:
    """Whether bytes or a local file are a mount of the run, or something in its workspace or outputs."""
    if not isinstance(handler, Recorder):
        return True
    files = handler.files
    if isinstance(content, bytes):
        sha256, size = hashlib.sha256(content).hexdigest(), len(content)
    elif not content.is_file():
        return False
    elif files.workspace and content.resolve().is_relative_to(files.workspace.root):
        return True
    else:
        with open(content, "rb") as file:
            sha256, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    if size == 0 or any(file.sha256 == sha256 for file in [*files.mounts.values(), *files.artifacts.values()]):
        return True
    return any(found[1] == size and files.measure(path) == (sha256, size) for path, found in files.listing().items())


def gate_upload(handler: Handler, content: bytes | Path, label: Mount | None = None) -> None:
    """Before a sandbox receives this. With a label it becomes a late mount; without, it must be known already."""
    if label is not None and isinstance(content, bytes):
        mount_one(handler, label, content)
    elif label is not None:
        mount_one(handler, label.model_copy(update={"source": str(content)}))
    elif not is_known(handler, content):
        refuse(
            handler,
            "an upload to a sandbox has no label",
            "A sandbox may only receive the run's mounts and what the run has made. Add the file to the manifest, "
            "or pass it through `tracemask.recorder.mount` first.",
        )


def refuse(handler: Handler, subject: str, message: str, action: str = "mount") -> NoReturn:
    """Audit a refusal and raise it. `subject` is stored unsealed, so it holds no name that the run made up."""
    if isinstance(handler, Recorder):
        audit_refusals(handler.store, handler.run_id, [subject], action)
    raise Refused(message)


def add_artifact(handler: Handler, name: str, content: bytes | Iterable[bytes]) -> Path:
    """Put a file from a sandbox among the outputs. Like all of them, it gets the labels that the run ends with."""
    name = name.lstrip("/")
    target = handler.folder("outputs") / name if stays_inside(name) else None
    if target is None or os.path.realpath(target) != str(target):
        refuse(handler, "an artifact's name leads out of the outputs", "A file's name leads out of outputs().")
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target, "wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
    return target


def export_live(handler: Handler, paths: Sequence[str | os.PathLike[str]], to: To) -> list[str]:
    """Export files of the run in progress. A refusal tears its workspace down. A replay exports nothing."""
    if not isinstance(handler, Recorder):
        return [f"{to}/{handler.run_id}/{Path(path).name}" for path in paths]
    try:
        found = dict.fromkeys(_own_path(handler, path) for path in paths)
        if handler.store is None:
            raise Refused("Nothing was exported, as there is no store to audit it in. Make the store writable.")
        handler.catch_up()
        return export_files(handler.store, to, [_outgoing(handler, path) for path in found])
    except Refused:
        handler.halt()
        raise


def _own_path(handler: Recorder, given: str | os.PathLike[str]) -> str:
    """The path under the run's root."""
    root = handler.files.root()
    places = [root / "outputs" / given, root / "workspace" / given, root / given]
    path = next((place for place in places if place.exists()), None)
    if path is None or not path.is_file():
        raise BadInput(
            "There is no such file in outputs() or workspace(). Write it first, and export files one by one."
        )
    path = path.resolve()
    if not any(path.is_relative_to(root / name) for name in ("outputs", "workspace")):
        message = "Nothing was exported. The file is not in outputs() or workspace(), so it has no label."
        refuse(handler, "a file with no label", message, "export")
    return path.relative_to(root).as_posix()


def _outgoing(handler: Recorder, path: str) -> Outgoing:
    measured = handler.files.measure(path)
    if measured is None:
        raise BadInput("Nothing was exported, as a file cannot be read. Check its permissions.")
    file = handler.files.artifact(path, *measured, handler.retention_label)
    label = Label(handler.run_id, file.tier, handler.expires_at, file.retention, f"artifact {file.file_id}")
    return Outgoing(f"{handler.run_id}/{artifact_name(path)}", handler.files.content(path, measured[0]), label)
