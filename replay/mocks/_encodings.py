"""Reads text as people save it, and writes its mock in the same encoding."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ... import schemas

_PIECE = 1 << 16


def _unencodable(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    chars = error.object[error.start : error.end]
    return bytes(ord(char) - 0xDC00 if "\udc80" <= char <= "\udcff" else ord("?") for char in chars), error.end


codecs.register_error("tracemask.bytes", _unencodable)


@dataclass(frozen=True)
class Encoding:
    """Bytes that it cannot decode become lone surrogates, whose mocks become such bytes again."""

    name: str = "utf-8"
    mark: bytes = b""

    @property
    def _wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    def decode(self, chunks: Iterable[bytes]) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.name)("replace" if self._wide else "surrogateescape")
        skip = len(self.mark)
        for chunk in chunks:
            for start in range(skip, len(chunk), _PIECE):
                yield decoder.decode(chunk[start : start + _PIECE])
            skip = max(skip - len(chunk), 0)
        yield decoder.decode(b"", final=True)

    def encode(self, text: str) -> bytes:
        return text.encode(self.name, "surrogatepass" if self._wide else "tracemask.bytes")


def encoding_of(head: bytes) -> Encoding | None:
    """From the start of a file. None if it is not text."""
    found = schemas.encoding_of(head)
    return Encoding(found.name, found.mark) if found else None


def lines_of(pieces: Iterable[str]) -> Iterator[list[str]]:
    """Whole lines with their ends, in batches."""
    held: list[str] = []
    for piece in pieces:
        cut = max(piece.rfind("\n"), piece.rfind("\r", 0, -1)) + 1
        if cut:
            yield _LINE.findall("".join(held) + piece[:cut])
            held.clear()
        held.append(piece[cut:])
    yield _LINE.findall("".join(held))


_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
