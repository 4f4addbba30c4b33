"""Writes an export's files so that none is ever seen in part.

Every file is written in full where nobody can see it. Then they appear, last first, so a label is there before its
file. An error takes back those that have appeared.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ...schemas import BadInput, Refused
from ..store import S3Client, s3_cause, s3_client, split_s3
from ._workspace import Workspace

Pieces = Sequence[tuple[str, Iterable[bytes]]]

_OPEN_DRAFTS = 200
"""The most drafts that are held open. A file with no name needs an open descriptor, and those are limited."""


def deliver_to_folder(folder: Path, pieces: Pieces) -> None:
    targets = [folder / name for name, _ in pieces]
    if any(os.path.realpath(target.parent) != str(target.parent) for target in targets):
        raise Refused("Nothing was exported. A link at the destination leads elsewhere: remove it.")
    try:
        with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
            near = next(path for path in (folder, *folder.parents) if path.exists())
            drafts = [
                (_draft if at < _OPEN_DRAFTS else _closed_draft)(near, chunks, cleanup)
                for at, (_, chunks) in enumerate(pieces)
            ]
            for target, draft in reversed(list(zip(targets, drafts, strict=True))):
                for parent in reversed([path for path in target.parents if not path.exists()]):
                    parent.mkdir(exist_ok=True)
                    undo.callback(_quietly, os.rmdir, parent)
                _publish(draft, target, cleanup, undo)
            undo.pop_all()
    except OSError as error:
        raise BadInput(f"Nothing was exported: {folder} cannot be written ({error.strerror}). Check it.") from None


def _quietly(action: Callable[..., None], *paths: Path) -> None:
    with contextlib.suppress(OSError):
        action(*paths)


def _hidden(folder: Path) -> Path:
    return folder / f".tracemask-{os.urandom(8).hex()}.tmp"


def _draft(folder: Path, chunks: Iterable[bytes], cleanup: contextlib.ExitStack) -> int | Path:
    """Write a file with no name, so that a killed process leaves nothing behind.

    On a file system that cannot do that, it is a hidden private file.
    """
    draft: int | Path
    try:
        os.stat("/proc/self/fd")
        draft = descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o660)
        cleanup.callback(os.close, descriptor)
    except (OSError, AttributeError):
        draft = _hidden(folder)
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o660)
        cleanup.callback(_quietly, os.unlink, draft)
    with open(descriptor, "wb", closefd=isinstance(draft, Path)) as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(descriptor)
    return draft


def _closed_draft(folder: Path, chunks: Iterable[bytes], cleanup: contextlib.ExitStack) -> Path:
    """A hidden file, which gets its name only when it is whole."""
    hidden = _hidden(folder)
    cleanup.callback(_quietly, os.unlink, hidden)
    with contextlib.ExitStack() as closing:
        _name(_draft(folder, chunks, closing), hidden)
    return hidden


def _publish(draft: int | Path, target: Path, cleanup: contextlib.ExitStack, undo: contextlib.ExitStack) -> None:
    if target.is_file() or target.is_symlink():
        earlier = _hidden(target.parent)
        os.rename(target, earlier)
        cleanup.callback(_quietly, os.unlink, earlier)
        undo.callback(_quietly, os.replace, earlier, target)
    _name(draft, target)
    undo.callback(_quietly, os.unlink, target)


def _name(draft: int | Path, target: Path) -> None:
    if isinstance(draft, Path):
        os.rename(draft, target)
        return
    # With a folder's descriptor, Python follows the link in /proc to the file itself.
    descriptors = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(draft), target, src_dir_fd=descriptors)
    finally:
        os.close(descriptors)


def deliver_to_s3(url: str, pieces: Pieces) -> None:
    """Each object is one PUT, which S3 shows whole or not at all and which leaves no parts behind."""
    client, (bucket, prefix), private = s3_client(), split_s3(url), Workspace()
    try:
        drafts = {f"{prefix}/{name}".lstrip("/"): private.root / str(at) for at, (name, _) in enumerate(pieces)}
        for draft, (_, chunks) in zip(drafts.values(), pieces, strict=True):
            with open(draft, "wb") as file:
                file.writelines(chunks)
        new: list[str] = []
        try:
            for key, draft in reversed(drafts.items()):
                new += [key] * _put(client, bucket, key, draft)
        except BaseException as error:
            with contextlib.suppress(Exception):
                while new:
                    client.delete_object(Bucket=bucket, Key=new[-1])
                    new.pop()
            if not isinstance(error, Exception):
                raise
            outcome = f"The export failed, and {len(new)} whole objects remain" if new else "Nothing was exported"
            raise BadInput(
                f"{outcome}: {url} cannot be written ({s3_cause(error)}). Check the bucket and the AWS credentials."
            ) from None
    finally:
        private.remove()


def _put(client: S3Client, bucket: str, key: str, draft: Path) -> bool:
    """False if it replaced an earlier export's object, which a failure of this one must not delete."""
    with open(draft, "rb") as body:
        try:
            client.put_object(Bucket=bucket, Key=key, Body=body, IfNoneMatch="*")
            return True
        except Exception as error:
            if s3_cause(error) != "PreconditionFailed":
                raise
        body.seek(0)
        client.put_object(Bucket=bucket, Key=key, Body=body)
        return False
