"""The mock of one file's content."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from ...schemas import File, Value
from ._blanks import blank_like
from ._cells import Cell, Text
from ._columns import Column
from ._csv import dialect_of, mask_csv
from ._encodings import Encoding, encoding_of, lines_of
from ._headers import find_header
from ._json import mask_json
from ._ledger import generator
from ._masker import Masker
from ._pen import Shared
from ._words import rough

Chunks = Callable[[], Iterator[bytes]]
SURVEYED = 1 << 18
"""How many bytes of a file decide its format and its columns."""
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|-?[0-9.]+\s*[,\]]\s*(?:[-0-9]|$)))')
_DECLARATION = re.compile(r"""(?i)<\?xml version=["']1\.[01]["'](?: encoding=["']utf-(?:8|16)["'])? ?\?>""")
_ENTITIES = ("amp", "lt", "gt", "quot", "apos")
_TABLES = (".csv", ".tsv", ".tab", ".psv")


class MaskedFile:
    def __init__(self, file: File, number: int, shared: Shared, before: list["MaskedFile"]) -> None:
        assert file.chunks
        self._file, self._source, self._number, self._shared = file, file.chunks, number, shared
        self._suffix = PurePosixPath(file.path or file.name or "").suffix.lower()
        self._root = shared.survey.root(("file", number), file.name or "a file that the run wrote")
        self.before = before
        """The files whose identifiers get their mocks first, whichever is read first."""
        self._finished = False
        self._text: Text | None = None
        self._whole: bytes | None = None
        self.chunks: Chunks = self._chunks
        self._head = b""
        for chunk in self._source():
            self._head += chunk[: SURVEYED - len(self._head)]
            if len(self._head) == SURVEYED:
                break
        self._blank = blank_like(self._head)
        self._encoding = encoding_of(self._head) if self._blank is None else None

    def _masker(self, numbers: Iterator[int] | None = None) -> Masker:
        masker = Masker(self._shared, generator(self._shared.seed, f"file {self._number}"), numbers)
        masker.source, masker.step_id, masker.in_mount = self._number, self._file.step_id, True
        return masker

    @property
    def readable(self) -> bool:
        """Whether its content is masked. If not, it becomes a blank."""
        return self._encoding is not None

    def _surveyor(self) -> Masker:
        masker = self._masker()
        # What an artifact repeats of a mount is not joined on.
        masker.source = None if self._file.role == "artifact" else masker.source
        return masker

    def survey(self) -> None:
        if self.readable:
            for _ in self._walk([self._start], self._surveyor(), Text()):
                pass

    @functools.cached_property
    def _start(self) -> str:
        text = "".join((self._encoding or Encoding()).decode([self._head]))
        return text if len(self._head) < SURVEYED else text[: text.rfind("\n") + 1] or text

    def _walk(self, pieces: Iterable[str], masker: Masker, out: Text) -> Iterator[None]:
        start = self._start
        if self._suffix not in _TABLES and (self._suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(start)):
            return mask_json(pieces, self._root, masker, out)
        dialect, rows, regular = dialect_of(start[: 1 << 16])
        if self._suffix in _TABLES or (
            self._suffix in ("", ".txt", ".dat")
            and regular > 0.7
            and len(rows) > 1
            and find_header(rows, masker) is not None
        ):
            return mask_csv(pieces, self._root, masker, out, dialect, rows)
        return _mask_text(pieces, self._root, masker, out)

    def words(self) -> Iterator[str]:
        """The original's text."""
        return self._encoding.decode(self._source()) if self._encoding else iter(())

    def _prepare(self) -> None:
        for file in self.before:
            if not file._finished:
                for _ in file._chunks():
                    pass

    def _written(self, masker: Masker, out: Text) -> Iterator[None]:
        return self._walk(self.words(), masker, out)

    def _chunks(self) -> Iterator[bytes]:
        if not self.readable:
            yield from self._blank_chunks()
        elif self._text:
            self._whole = self._whole or self._encoded(self._text.parts)
            yield self._whole
        else:
            self._prepare()
            yield from self._streamed()
        self._finished = True

    def _streamed(self) -> Iterator[bytes]:
        assert self._encoding
        out = Text()
        yield self._encoding.mark
        for _ in self._written(self._masker(), out):
            yield self._encoding.encode(out.drain())

    def _blank_chunks(self) -> Iterator[bytes]:
        if self._blank is not None:
            yield self._blank
            return
        size = rough(sum(map(len, self._source())))
        for start in range(0, size, 1 << 20):
            # Not text in any usual encoding, as the original was not.
            yield (b"\0\x81" * (1 << 19))[: size - start]

    def _encoded(self, parts: list[str]) -> bytes:
        assert self._encoding
        return self._encoding.mark + self._encoding.encode("".join(parts))

    def cells(self, numbers: Iterator[int]) -> list[Cell]:
        if not self.readable:
            return []
        self._prepare()
        masker, out = self._masker(numbers), Text()
        for _ in self._written(masker, out):
            pass
        self._text, self._finished = out, True
        return masker.cells

    def changed(self, overrides: Mapping[int, Value]) -> Chunks:
        if self._text is None or (parts := self._text.changed(overrides)) is self._text.parts:
            return self.chunks
        return lambda: iter([self._encoded(parts)])


def _mask_text(pieces: Iterable[str], root: Column, masker: Masker, out: Text) -> Iterator[None]:
    if masker.survey.open:
        return
    pen, column = masker.pen, root.child("words", "(words)", "", "")

    def word(text: str) -> str:
        return pen.ids.word(text) if text.lower() in pen.linked else pen.filler(text)

    def token(match: re.Match[str]) -> str:
        text, line, (start, end) = match[0], match.string, match.span()
        is_tag = line.endswith(("<", "</"), 0, start)
        if is_tag or line.startswith(("=", ":", " ="), end):
            # A key in XML, YAML or a file of settings. A tag must also match the one that closes it.
            if masker.survey.vocabulary.is_named(text):
                return text
            return pen.token(match, pen.ids.word if is_tag else word)
        return text if text in _ENTITIES and line[start - 1] == "&" else pen.token(match, word)

    for index, lines in enumerate(lines_of(pieces)):
        if index == 0 and lines and (declaration := _DECLARATION.match(lines[0])):
            out.parts.append(declaration[0])
            lines[0] = lines[0][declaration.end() :]
        if masker.numbers is None:
            out.parts.append(masker.shared.tokens.sub(token, pen.aliased("".join(lines))))
        for line in map(pen.aliased, lines) if masker.numbers is not None else ():
            at, record = 0, masker.new_record()
            for match in masker.shared.tokens.finditer(line):
                mock = token(match)
                out.parts.append(line[at : match.start()])
                out.spots[masker.cell(column, match[0], match[0], mock, record, ()).id] = len(out.parts), str
                out.parts.append(mock)
                at = match.end()
            out.parts.append(line[at:])
        yield
