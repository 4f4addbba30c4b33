"""Searches for planted markers, also where they are compressed, encoded or inside another file.

A container that cannot be opened fails the test, because a marker could be in it. A test that damages files on purpose
says so with `damaged=True`, and then all that can still be read is searched.
"""

import base64
import contextlib
import gzip
import io
import os
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard


class Unreadable(AssertionError):
    """Data starts like a container, but cannot be opened as one."""


def _leaves(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _cells(values):
    """Each binary cell by itself, since it may be a file, and the others as one text."""
    leaves = list(_leaves(values))
    yield from (leaf for leaf in leaves if isinstance(leaf, bytes))
    yield "".join(f"\n{leaf}" for leaf in leaves if not isinstance(leaf, bytes)).encode("utf-8", "surrogatepass")


def _columns(table):
    for column in table.columns:
        yield from _cells(column.to_pylist())


def _zip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        yield from map(archive.read, archive.infolist())


def _tar(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        yield from (archive.extractfile(member).read() for member in archive if member.isfile())


def _zstd(data):
    while data:
        frame = zstandard.ZstdDecompressor().decompressobj()
        yield frame.decompress(data)
        if not frame.eof:
            raise EOFError("the last frame is cut short")
        data = frame.unused_data


def _sqlite(data):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        # SQLite opens a database from memory only if bytes 18 and 19 say that it has no write-ahead log.
        database.deserialize(data[:18] + b"\1\1" + data[20:])
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            quoted = table.replace('"', '""')
            yield from _cells(database.execute(f'SELECT * FROM "{quoted}"').fetchall())


def _pdf(data):
    import pypdf

    document = pypdf.PdfReader(io.BytesIO(data))
    yield from _cells([[page.extract_text() for page in document.pages], dict(document.metadata or {})])
    for versions in document.attachments.values():
        yield from versions


# The name, the signature's offset, the signature, and a function that gives the contents.
CONTAINERS = [
    ("Parquet", 0, b"PAR1", lambda data: _columns(pq.read_table(io.BytesIO(data)))),
    ("Arrow file", 0, b"ARROW1", lambda data: _columns(pa.ipc.open_file(data).read_all())),
    ("Arrow stream", 0, b"\xff\xff\xff\xff", lambda data: _columns(pa.ipc.open_stream(data).read_all())),
    ("ZIP", 0, b"PK\x03\x04", _zip),
    ("gzip", 0, b"\x1f\x8b\x08", lambda data: [gzip.decompress(data)]),
    ("zstd", 0, zstandard.FRAME_HEADER, _zstd),
    ("SQLite", 0, b"SQLite format 3\0", _sqlite),
    ("PDF", 0, b"%PDF-", _pdf),
    ("tar", 257, (b"ustar\0", b"ustar  \0"), _tar),
]


def unpacked(data, *, damaged=False):
    """The bytes, and whatever they hold as one of the CONTAINERS, to any depth."""
    pieces = [data]
    for name, offset, signature, contents in CONTAINERS:
        if data.startswith(signature, offset):
            try:
                for inner in contents(data):
                    pieces += unpacked(inner, damaged=damaged)
            except Exception as error:
                if not damaged:
                    raise Unreadable(f"Cannot search this {name} data. If that is meant, pass damaged=True.") from error
    return pieces


def spellings(marker):
    raw = marker.encode()
    shifted = [base64.b64encode(b"\0" * n + raw)[4:-4] for n in range(3)]
    return [raw, raw.hex().encode(), marker.encode("utf-16-le"), *(form for form in shifted if len(form) >= 8)]


def holds(data, marker, *, damaged=False):
    data = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else bytes(data)
    forms = spellings(marker)
    return any(form in piece for piece in unpacked(data, damaged=damaged) for form in forms)


def _paths_under(folder):
    """Unlike `rglob`, this raises if a folder is missing or cannot be listed."""
    with os.scandir(folder) as entries:
        for entry in list(entries):
            yield Path(entry)
            if entry.is_dir(follow_symlinks=False):
                yield from _paths_under(entry)


def files_holding(marker, *folders, damaged=False):
    found = []
    for path in [path for folder in folders for path in _paths_under(folder)]:
        try:
            if marker in path.name or (path.is_file() and holds(path.read_bytes(), marker, damaged=damaged)):
                found.append(path)
        except Unreadable as error:
            error.add_note(f"The file is {path}")
            raise
    return found
