"""A read-only filesystem for DuckDB, whose own `allowed_paths` setting also permits writes."""

import datetime as dt
import io
import os
from collections.abc import Sequence

from fsspec import AbstractFileSystem

REFUSAL = "tracemask lends these files only to be read"
"""DuckDB keeps an error's text but not its class, so a refusal is recognised by this text."""
_HELD_OPEN = 32


class ReadOnlyFiles(AbstractFileSystem):  # type: ignore[misc]
    protocol = "tracemask"
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[str, str] = {}
        self._held: dict[str, io.FileIO] = {}

    def add_files(self, paths: Sequence[str]) -> list[str]:
        """Returns their URLs for DuckDB. The first few are held open, in case they are deleted during the query."""
        names = []
        for at, path in enumerate(paths):
            name = f"{len(self._paths)}.parquet"
            self._paths[name] = path
            if at < _HELD_OPEN:
                self._held[name] = io.FileIO(path)
            names.append(f"{self.protocol}://{name}")
        return names

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _open(self, path: str, mode: str = "rb", **_: object) -> "_Cursor":
        name = self._strip_protocol(path)
        if mode != "rb" or name not in self._paths:
            raise PermissionError(REFUSAL)
        return _Cursor(self._held.get(name) or io.FileIO(self._paths[name]), own=name not in self._held)

    def info(self, path: str, **_: object) -> dict[str, str | int]:
        with self._open(path) as file:
            return {"name": path, "size": file.seek(0, os.SEEK_END), "type": "file"}

    def modified(self, path: str) -> dt.datetime:
        return dt.datetime.fromtimestamp(0, dt.UTC)


class _Cursor(io.RawIOBase):
    """A file object with its own position, so that several threads can read one open file."""

    def __init__(self, file: io.FileIO, *, own: bool) -> None:
        self._file, self._own, self._at = file, own, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._at if whence == os.SEEK_CUR else os.fstat(self._file.fileno()).st_size
        self._at = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        data = os.pread(self._file.fileno(), size, self._at)
        self._at += len(data)
        return data

    def close(self) -> None:
        if self._own:
            self._file.close()
        super().close()
