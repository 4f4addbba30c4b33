"""Reads text as people save it, and writes its mock in the same encoding."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LEGACY = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "big5", "cp949", "euc_jp", "koi8_r"]
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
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
    for mark, name in _MARKS:
        if head.startswith(mark):
            return Encoding(name, mark)
    start = head[:4096]
    for name, zeros, others in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
        if zeros.count(0) > 0.6 * len(zeros) > 1 and others.count(0) < 0.05 * len(others):
            return Encoding(name)
    if len(_CONTROLS.findall(start)) > 2 + len(start) // 50:
        return None
    if head.isascii():
        return Encoding()
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    stray = len(re.findall("[\udc80-\udcff]", text))
    if stray <= len(re.findall("[^\x00-\x7f\udc80-\udcff]", text)):
        return Encoding()
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}", head))) * 3 > stray:
        from charset_normalizer import from_bytes

        sample = head[: head.rfind(b"\n", 0, _PIECE) + 1] or head
        if found := from_bytes(sample, cp_isolation=_LEGACY).best():
            return Encoding(found.encoding)
    return Encoding("cp1252")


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
