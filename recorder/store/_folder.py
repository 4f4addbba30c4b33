"""The file operations that a store needs. A file appears whole or not at all."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ._background import Item, Result

STORE_FILE = "store.json"
_EMPTY_DRAFT_SECONDS = 3600


class Unreachable(OSError):
    """The store does not answer or refuses us, which says nothing about the state of its files."""


@dataclass(frozen=True)
class OldVersions:
    """What became of the earlier versions that a bucket kept of deleted and replaced files."""

    deleted: int = 0
    obstacle: str | None = None
    """Why some are left, or may be."""


def write_file(path: Path, data: bytes | Iterable[bytes], *, replace: bool = True, mode: int = 0o666) -> bool:
    """Write durably under a temporary name, then move into place. False if it exists and `replace` is off."""
    make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)  # Tells it from a draft that a crash left.
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
            (os.replace if replace else os.link)(draft, path)
        except FileExistsError:
            return False
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
            # Closing is not enough if another thread has forked meanwhile.
            fcntl.flock(file, fcntl.LOCK_UN)
    sync_folder(path.parent)
    return True


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make its new names survive a power cut, on the file systems that can."""
    with contextlib.suppress(OSError):
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def is_live(path: Path) -> bool:
    """Whether a process is still writing this file."""
    with open(path, "rb", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class Folder:
    """A store's files on a local disk, named by relative paths."""

    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.reported: set[str] = set()
        """The damaged files that the user has been told of."""

    def __str__(self) -> str:
        return str(self.root)

    @property
    def spool(self) -> "Folder":
        """Where a live run writes: always on this machine, so that it never waits for a network."""
        return self

    def ship(self) -> None:
        """Move the spool's finished files into the store."""

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Map a function that reads files; side by side, where each read waits for a network."""
        return [function(item) for item in items]

    def path(self, name: str) -> Path:
        """Where the file can be read on this machine. Open it at once."""
        return self.root / name

    def cached(self, name: str) -> Path:
        """Like `path`, for a file that never changes and holds no key, so that a copy may be kept."""
        return self.root / name

    def uncache(self, unwanted: Callable[[str], bool]) -> None:
        """Drop kept copies by name."""

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def read(self, name: str) -> bytes:
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:
            return file.readall()

    def open(self, name: str, size: int) -> BinaryIO:
        """For reading pieces of a file that never changes."""
        return open(f"{self.root}/{name}", "rb", buffering=0)

    def write(self, name: str, data: bytes | Iterable[bytes], *, replace: bool = True) -> bool:
        return write_file(self.root / name, data, replace=replace)

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def delete_old_versions(self, unwanted: Callable[[list[str]], set[str]]) -> OldVersions:
        """`unwanted` gets the names that have earlier versions, and picks those whose earlier versions must go."""
        return OldVersions()

    def names(self, folder: str) -> list[str]:
        """The finished files in a folder, sorted."""
        try:
            return sorted(f"{folder}/{name}" for name in os.listdir(self.root / folder) if name[0] != ".")
        except FileNotFoundError:
            return []

    def stamps(self, folder: str) -> dict[str, tuple[int, Hashable]]:
        """The same files, each with its size and a value that changes when it does."""
        found: dict[str, tuple[int, Hashable]] = {}
        for name in self.names(folder):
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(f"{self.root}/{name}")
                found[name] = (status.st_size, status.st_ctime_ns)
        return found

    def is_live(self, name: str) -> bool:
        return is_live(self.root / name)

    @contextlib.contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Exclude this machine's other processes and threads. Yields False if one holds it and `wait` is off."""
        make_folder(self.root)
        try:
            fd = os.open(self.root / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:  # Another user made it. Only NFS needs it writable.
            fd = os.open(self.root / f"{name}.lock", os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            yield held
        finally:
            fcntl.flock(fd, fcntl.LOCK_UN)
            os.close(fd)

    def sweep_drafts(self) -> None:
        """Delete the half-written files of writers that died. One can hold a wrapped key."""
        for draft in [*self.root.glob(".*.tmp"), *self.root.glob("*/.*.tmp")]:
            with contextlib.suppress(OSError):
                status = draft.stat()
                # A writer takes its lock before its first byte, so an empty draft may be about to be locked.
                if (status.st_size or time.time() - status.st_mtime > _EMPTY_DRAFT_SECONDS) and not is_live(draft):
                    draft.unlink()
