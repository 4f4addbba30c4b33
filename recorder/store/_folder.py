"""The file operations that a store needs. A file appears whole or not at all."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path


def write_file(path: Path, data: bytes | Iterable[bytes], *, replace: bool = True, mode: int = 0o666) -> bool:
    """Write durably under a temporary name, then move into place. False if it exists and `replace` is off."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            os.replace(draft, path)
        else:
            try:
                os.link(draft, path)
            except FileExistsError:
                return False
        return True
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


class Folder:
    """A store's files on a local disk, named by relative paths."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def path(self, name: str) -> Path:
        """Where the file can be read on this machine."""
        return self.root / name

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def write(self, name: str, data: bytes | Iterable[bytes], *, replace: bool = True) -> bool:
        return write_file(self.root / name, data, replace=replace)

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        """The finished files in a folder, sorted."""
        try:
            return sorted(f"{folder}/{name}" for name in os.listdir(self.root / folder) if name[0] != ".")
        except FileNotFoundError:
            return []
