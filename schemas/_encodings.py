"""Tells which encoding a file's text is in.

charset-normalizer only chooses among code pages. Given a whole file, detectors take UTF-8 with one stray byte for a
code page, and a short table with one accent for Thai or Korean, so those cases are settled first.
"""

import codecs
import re
from typing import NamedTuple

_MARKS = {
    # UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
_CODE_PAGES = "cp1251 cp1253 cp1255 cp1256 cp874 cp932 gb18030 big5 cp949 euc_jp koi8_r"
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


class TextEncoding(NamedTuple):
    name: str
    """A codec that neither reads nor writes a byte-order mark."""
    mark: bytes = b""
    """The byte-order mark that the file starts with, if it has one."""

    @property
    def label(self) -> str:
        """The name to show in a message, such as UTF-16."""
        return self.name.upper().removesuffix("-LE").removesuffix("-BE")


def unicode_encoding_of(head: bytes) -> TextEncoding:
    """UTF-8, unless the start of the file shows UTF-16 or UTF-32. It never guesses a code page."""
    for name, mark in _MARKS.items():
        if head.startswith(mark):
            return TextEncoding(name, mark)
    # In UTF-16 every ASCII character has a zero byte, always on the same side.
    for start in (head[:64], head[:4096]):
        more_zeros_after = start[1::2].count(0) - start[::2].count(0)
        if abs(more_zeros_after) > max(1, len(start) // 4):
            return TextEncoding("utf-16-le" if more_zeros_after > 0 else "utf-16-be")
    return TextEncoding("utf-8")


def encoding_of(head: bytes) -> TextEncoding | None:
    """The best guess from the start of a file, code pages included. None if it is not text."""
    unicode = unicode_encoding_of(head)
    if unicode.mark:
        return unicode
    sample = head[:4096].decode("latin-1" if unicode.name == "utf-8" else unicode.name, "replace")
    if len(_NOT_TEXT.findall(sample)) > 2 + len(sample) // 50:
        return None
    if unicode.name != "utf-8" or head.isascii():
        return unicode
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    stray_bytes = len(re.findall("[\udc80-\udcff]", text))
    if stray_bytes <= len(re.findall("[^\x00-\x7f\udc80-\udcff]", text)):
        return unicode
    # Western text has an accent here and there. Other scripts have whole words of bytes above ASCII.
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}", head))) * 3 > stray_bytes:
        from charset_normalizer import from_bytes

        whole_lines = head[: head.rfind(b"\n", 0, 1 << 16) + 1] or head
        if found := from_bytes(whole_lines, cp_isolation=_CODE_PAGES.split()).best():
            return TextEncoding(found.encoding)
    return TextEncoding("cp1252")
