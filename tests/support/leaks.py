"""Searches for planted markers, also where they are compressed or encoded."""

import base64
import contextlib
import gzip
import io
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import zstandard


def unpacked(data):
    """The bytes, and whatever they hold as Parquet, ZIP, gzip or zstd."""
    yield data
    with contextlib.suppress(Exception):
        if data[:4] == b"PAR1":
            for column in pq.read_table(io.BytesIO(data)).columns:
                yield b"\n".join(v if isinstance(v, bytes) else str(v).encode() for v in column.to_pylist())
        elif data[:2] == b"PK":
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for name in archive.namelist():
                    yield from unpacked(archive.read(name))
        elif data[:2] == b"\x1f\x8b":
            yield from unpacked(gzip.decompress(data))
        elif data[:4] == zstandard.FRAME_HEADER:
            yield from unpacked(zstandard.ZstdDecompressor().decompressobj().decompress(data))


def spellings(marker):
    raw = marker.encode()
    shifted = [base64.b64encode(b"\0" * n + raw)[4:-4] for n in range(3)]
    return [raw, raw.hex().encode(), marker.encode("utf-16-le"), *(form for form in shifted if len(form) >= 8)]


def holds(data, marker):
    data = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
    return any(form in piece for piece in unpacked(data) for form in spellings(marker))


def files_holding(marker, *folders):
    paths = [path for folder in folders for path in Path(folder).rglob("*")]
    return [path for path in paths if marker in path.name or (path.is_file() and holds(path.read_bytes(), marker))]
