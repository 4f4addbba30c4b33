"""Masks delimited text field by field, so that its dialect, line ends, and blank and ragged rows stay."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...schemas import Value
from ._cells import Quote, Text
from ._columns import Column
from ._encodings import lines_of
from ._headers import LOOKED_AT, Table, find_header
from ._json import is_json, nested_json
from ._masker import Masker

_SEPARATORS = "\t;|,"
_DECLARED = re.compile(r"sep=([^\w\s]|\t)\s*")
_LONGEST_FIELD = 1 << 22


class Dialect:
    def __init__(self, separator: str) -> None:
        self.separator = separator
        mark = re.escape(separator)
        self._field = re.compile(rf'(?:^|{mark})( *"(?:[^"]++|"")*+"[^{mark}]*+|[^{mark}]*+)')
        self._open = re.compile(rf'(?:(?: *"(?:[^"]++|"")*+"[^{mark}]*+|(?! *")[^{mark}]*+){mark})*+ *"(?:[^"]++|"")*+')
        self.needs_quotes = re.compile(rf'[{mark}\r\n]|^"').search

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        """Lines, joined where a quoted field goes on. One that never ends is taken as it stands."""
        held: list[str] = []
        size = 0
        for line in lines:
            if held:
                held.append(line)
                size += len(line)
                if size > _LONGEST_FIELD:
                    yield from held
                    held = []
                elif not self._open.fullmatch('"' + line):
                    yield "".join(held)
                    held = []
            elif '"' in line and self._open.fullmatch(line):
                held, size = [line], 0
            else:
                yield line
        yield from held

    def fields(self, record: str) -> list[str]:
        """As they are written, with their quotes."""
        if '"' not in record:
            return record.split(self.separator)
        # With a separator in front, the first field is found like the others even if it is empty.
        return [*self._field.findall("x" + self.separator + record)[1:]]

    def rows(self, lines: Iterable[str]) -> list[list[str]]:
        records = itertools.islice(self.records(lines), LOOKED_AT)
        return [[_unquoted(field)[1] for field in self.fields(record.rstrip("\r\n"))] for record in records]

    def quote(self, value: Value) -> str:
        text = "" if value is None else str(value)
        return _quoted(text) if self.needs_quotes(text) else text


def _quoted(value: Value) -> str:
    return '"' + ("" if value is None else str(value)).replace('"', '""') + '"'


def _unquoted(field: str) -> tuple[str | None, str, str]:
    """The spaces before the quote (None without quotes), the content, and the spaces after."""
    core = field.strip(" ")
    if len(core) > 1 and core[0] == core[-1] == '"' and '"' not in core[1:-1].replace('""', ""):
        before, _, after = field.partition(core)
        return before, core[1:-1].replace('""', '"'), after
    return None, field, ""


def dialect_of(head: str) -> tuple[Dialect, list[list[str]], float]:
    """The likeliest dialect, the first rows, and the share of them that have the usual width."""
    lines = [line for batch in lines_of([head]) for line in batch]
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    found = []
    for separator in declared[1] if declared else _SEPARATORS:
        dialect = Dialect(separator)
        rows = dialect.rows(lines)
        widths = Counter(len(row) for row in rows if row != [""])
        width = max(widths, key=lambda width: (widths[width] * (1 if width > 1 else 0.34), width), default=1)
        found.append((dialect, rows, widths[width] / widths.total() if width > 1 else 0.0))
    best = max(found, key=lambda candidate: candidate[2])
    return best if best[2] else found[-1]


def mask_csv(
    pieces: Iterable[str], root: Column, masker: Masker, out: Text, dialect: Dialect, first_rows: list[list[str]]
) -> Iterator[None]:
    """Write to `out`, pausing every so often."""
    table, header = Table(root, masker), find_header(first_rows, masker)
    start = -1 if header is None else header
    separator, mask, append = dialect.separator, masker.mask, out.parts.append
    columns, always = table.columns, set[int]()
    streaming = masker.numbers is None
    for index, line in enumerate(dialect.records(itertools.chain.from_iterable(lines_of(pieces)))):
        if not index & 1023:
            yield
        body = line.rstrip("\r\n")
        fields = dialect.fields(body)
        if index > start and len(fields) > len(columns):
            table.widen(len(fields))
        if not body or (index == 0 and _DECLARED.fullmatch(body)):
            append(body)
        elif streaming and index > start and '"' not in body and "{" not in body and "[" not in body:
            mocks = list(map(mask, columns, fields))
            row = separator.join(mocks)
            plain = row.count(separator) < len(mocks) and '"' not in row and "\n" not in row and "\r" not in row
            append(row if plain else separator.join(map(dialect.quote, mocks)))
        else:
            record = masker.new_record()
            for at, field in enumerate(fields):
                before, text, after = _unquoted(field)
                # Quotes that are only there where they are needed would tell a category's values apart.
                if before is not None and index > start and not dialect.needs_quotes(text) and '"' not in text:
                    always.add(at)
                column = columns[at] if index > start else table.titles
                quote: Quote = dialect.quote
                if before is not None and (at in always or not column.members):
                    quote = _quoted
                elif before is None and text.startswith('"'):
                    quote = str
                append(separator * (at > 0) + (before or ""))
                if index == start:
                    table.header(out, text, quote, record)
                elif text[:1] in "{[" and is_json(text):
                    mark = '"' * (before is not None)
                    append(mark)
                    out.embed(nested_json(text, column, masker), functools.partial(_inside, mark))
                    append(mark)
                else:
                    masker.put(out, column, text, quote, record)
                if after:
                    append(after)
        append(line[len(body) :])
    yield


def _inside(mark: str, text: str) -> str:
    return text.replace('"', '""') if mark else text
