"""Blank files, for the types whose content is not masked."""

import base64
import io
import struct
import wave
import zlib
from collections.abc import Callable

from ....schemas import FileType

_GIF = b"GIF89a\x01\0\x01\0\x80\0\0\xcc\xcc\xcc\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"
_BMP = b"BM" + struct.pack("<I4xIIiiHHI20x", 58, 54, 40, 1, 1, 1, 24, 0) + b"\xcc\xcc\xcc\0"
_WEBP = base64.b64decode("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")


def _png() -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIB4x", 1, 1, 8)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(b"\0\xcc")) + chunk(b"IEND")


def _jpeg() -> bytes:
    one_code = b"\x01" + bytes(16)
    segments = (
        (0xE0, b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"),
        (0xDB, b"\0" + b"\x01" * 64),
        (0xC0, b"\x08\0\x01\0\x01\x01\x01\x11\0"),
        (0xC4, b"\0" + one_code + b"\x10" + one_code),
        (0xDA, b"\x01\x01\0\0\x3f\0"),
    )
    body = b"".join(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return b"\xff\xd8" + body + b"\x3f\xff\xd9"


def _pdf() -> bytes:
    objects = (
        "/Type/Catalog/Pages 2 0 R",
        "/Type/Pages/Kids[3 0 R]/Count 1",
        "/Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]",
    )
    text, table = "%PDF-1.4\n", "xref\n0 4\n0000000000 65535 f \n"
    for number, entries in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n<<{entries}>>\nendobj\n"
    return f"{text}{table}trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def _wav() -> bytes:
    with wave.open(buffer := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    return buffer.getvalue()


_BLANKS: dict[FileType | None, Callable[[], bytes]] = {
    "png": _png,
    "jpg": _jpeg,
    "wav": _wav,
    "gif": lambda: _GIF,
    "bmp": lambda: _BMP,
    "webp": lambda: _WEBP,
    "pdf": _pdf,
}


def blank_file(file_type: FileType | None, size: int) -> bytes:
    """An empty file of a known type. Else filler, which is no text in any usual encoding, to a power of two."""
    blank = _BLANKS.get(file_type)
    return blank() if blank else b"\0\x81" * (1 << min(max(size // 4, 1).bit_length(), 23))
