"""Tells a binary file's type from its first bytes."""

import re
from typing import Literal, cast

FileType = Literal["sqlite", "parquet", "arrow", "gz", "zip", "pdf", "png", "jpg", "gif", "webp", "bmp", "wav"]

_KNOWN_TO_FILETYPE = ("sqlite", "gz", "zip", "pdf", "png", "jpg", "gif", "webp", "bmp", "wav")
_UNKNOWN_TO_FILETYPE: dict[FileType, bytes] = {"parquet": b"PAR1", "arrow": b"ARROW1"}
_STARTS_AS_TEXT = re.compile(rb"[\t\n\r -~][^\x00-\x08\x0e-\x19\x1c-\x1f]*")


def file_type_of(head: bytes) -> FileType | None:
    """From at least the first 64 bytes. None for text and for other types. A workbook is a `zip`."""
    import filetype

    found = filetype.match(head, [kind for kind in filetype.types if kind.extension in _KNOWN_TO_FILETYPE])
    # Several signatures are plain letters, as in a table whose first column is BMI. Only a PDF goes on as text.
    if _STARTS_AS_TEXT.fullmatch(head[:64]) and not (found and found.extension == "pdf"):
        return None
    if found:
        return cast(FileType, found.extension)
    return next((kind for kind, signature in _UNKNOWN_TO_FILETYPE.items() if head.startswith(signature)), None)
