"""Append-only files of frames. A frame is its length, a CRC-32 and a MessagePack list of [table, row] pairs."""

import contextlib
import fcntl
import os
import struct
import zlib
from pathlib import Path
from typing import Any

import msgpack

Row = dict[str, Any]
Rows = list[tuple[str, Row]]

_HEAD = struct.Struct("<QI")


def frame(rows: Rows) -> bytes:
    body = msgpack.packb(rows, unicode_errors="replace")
    return _HEAD.pack(len(body), zlib.crc32(body)) + body


def read_frames(data: bytes) -> tuple[Rows, bool]:
    """The rows, and whether the file is damaged. A cut-off last frame was never acknowledged, so it is no damage."""
    rows: Rows = []
    view, at, damaged = memoryview(data), 0, False
    while at + _HEAD.size <= len(data):
        size, checksum = _HEAD.unpack_from(data, at)
        at += _HEAD.size
        if at + size > len(data):
            return rows, damaged or _whole_frame_follows(view[at:], checksum)
        body = view[at : at + size]
        at += size
        if size and zlib.crc32(body) == checksum:
            rows.extend(msgpack.unpackb(body))
        elif size or checksum:  # Zeros are what a power cut leaves.
            damaged = True
    return rows, damaged


def _whole_frame_follows(rest: memoryview, checksum: int) -> bool:
    """Tells a damaged length from a cut-off write: after the former, the body is still there."""
    unpacker = msgpack.Unpacker(max_buffer_size=max(len(rest), 1024))
    unpacker.feed(rest)
    try:
        unpacker.skip()
    except (ValueError, msgpack.UnpackException):
        return False
    return zlib.crc32(rest[: unpacker.tell()]) == checksum


class Journal:
    """A journal being written. Its lock stops nobody from recording; it only shows that the writer is alive."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.tmp")
        self._fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        self._size = 0
        # Locked before it gets its name, or compaction could take it for a dead writer's.
        fcntl.flock(self._fd, fcntl.LOCK_EX)
        os.rename(draft, path)

    def append(self, data: bytes) -> None:
        try:
            written = os.write(self._fd, data)
            while written < len(data):
                written += os.write(self._fd, data[written:])
        except BaseException:
            # Half a frame would hide every frame after it.
            with contextlib.suppress(OSError):
                os.ftruncate(self._fd, self._size)
            raise
        self._size += written

    def close(self) -> None:
        if self._fd >= 0:
            fd, self._fd = self._fd, -1
            os.close(fd)


def is_live(path: Path) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
