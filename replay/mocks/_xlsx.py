"""Masks a workbook by writing a new one, so that nothing but its cells can come along."""

import datetime as dt
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from ...schemas import File, Value, file_type_of
from ._cells import Quote, Text
from ._columns import Column
from ._files import MaskedFile
from ._headers import LOOKED_AT, Table, find_header
from ._masker import Masker
from ._typed import as_text

LARGEST = 1 << 30
"""Unpacked bytes. A larger workbook becomes a blank."""
_SURVEYED_ROWS = 3000
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_ERRORS = ("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A")
# Excel's built-in number formats. A style's index is its place here.
_FORMATS = (0, 1, 2, 3, 4, 9, 10, 11, 49, 14, 21, 22, 46)
_STYLES = {dt.date: 9, dt.time: 10, dt.datetime: 11, dt.timedelta: 12}
_FORMULA = re.compile(
    r'("[^"]*")|(?<![\w.])(\$?[A-Z]{1,3}\$?[0-9]{1,7}(?![\w!(\'])|[A-Z][A-Z.]{1,15}\(|TRUE\b|FALSE\b)|([^-+*/^&=<>(),;:!%\'"]+)'
)
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NEXT_SHEET = "\0"


def is_workbook(file: File) -> bool:
    assert file.chunks
    head = next(filter(None, file.chunks()), b"")
    named = (file.path or "").lower().endswith((".xlsx", ".xlsm"))
    return file_type_of(head) == "zip" and (named or b"xl/workbook" in head)


def _cell_writer(reference: str, style: int, formula: str, numeric: bool) -> Quote:
    def write(value: Value) -> str:
        from openpyxl.utils.datetime import to_excel

        start = f'<c r="{reference}" s="{_STYLES.get(type(value), style)}"'
        if value is None or (value == "" and numeric):
            return f"{start}>{formula}</c>"
        if isinstance(value, bool):
            return f'{start} t="b">{formula}<v>{value:d}</v></c>'
        if isinstance(value, int | float) or type(value) in _STYLES:
            return f"{start}>{formula}<v>{to_excel(value) if type(value) in _STYLES else value}</v></c>"
        text = escape(_UNWRITABLE.sub("", str(value)), {"\r": "&#13;"})
        if formula or text in _ERRORS:
            return f'{start} t="{"e" if text in _ERRORS else "str"}">{formula}<v>{text}</v></c>'
        return f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'

    return write


class MaskedWorkbook(MaskedFile):
    """Values, their types, formulas and the order of sheets stay. Comments, charts, macros and properties go."""

    _sheets: list[tuple[str, str]]
    _active = 0

    def _books(self) -> tuple[Any, Any]:
        import openpyxl

        data = b"".join(self._source())
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > LARGEST:
            raise ValueError("too large")
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=cached, keep_links=False)
            for cached in (True, False)
        )
        return values, formulas

    @property
    def readable(self) -> bool:
        return self._blank is None

    def survey(self) -> None:
        try:
            self._fill(self._surveyor(), Text(), _SURVEYED_ROWS)
        except Exception:
            # openpyxl raises many kinds of error for a damaged file, whose mock must not open either.
            self._blank = b"PK\x03\x04" + bytes(60)
        else:
            self._blank = None

    def words(self) -> Iterator[str]:
        for sheet in self._books()[0].worksheets if self.readable else ():
            yield sheet.title + " "
            yield from (" ".join(map(str, row)) + " " for row in sheet.iter_rows(values_only=True))

    def _written(self, masker: Masker, out: Text) -> Iterator[None]:
        try:
            self._fill(masker, out, None)
        except Exception:
            # Damaged past the rows that were surveyed. The sheet is left unfinished, so it fails to load as well.
            out.parts.append("<")
        yield

    def _streamed(self) -> Iterator[bytes]:
        out = Text()
        for _ in self._written(self._masker(), out):
            yield self._encoded(out.parts)

    def _fill(self, masker: Masker, out: Text, most_rows: int | None) -> None:
        with warnings.catch_warnings(action="ignore"):
            values, formulas = self._books()
            sheets = self._sheets = []
            self._active = values.worksheets.index(values.active) if values.active in values.worksheets else 0
            for number, (sheet, written) in enumerate(zip(values.worksheets, formulas.worksheets, strict=True)):
                kept = masker.keeps(sheet.title)
                title = sheet.title if kept else masker.mask(self._root.masked_keys(), sheet.title)[:31]
                title += str(number) * any(title == other for other, _ in sheets)
                sheets.append(
                    (title, sheet.sheet_state if sheet.sheet_state in ("hidden", "veryHidden") else "visible")
                )
                column = self._root.child(("sheet", number), title if kept else f"sheet {number + 1}", "", "")
                # The size that a sheet declares is often wrong.
                sheet.reset_dimensions()
                written.reset_dimensions()
                rows = itertools.islice(
                    zip(sheet.iter_rows(), written.iter_rows(values_only=True), strict=False), most_rows
                )
                out.parts.append(_NEXT_SHEET)
                _mask_sheet(rows, column, masker, out)

    def _encoded(self, parts: list[str]) -> bytes:
        numbers = range(1, len(self._sheets) + 1)
        files = {f"xl/worksheets/sheet{n}.xml": xml for n, xml in enumerate("".join(parts).split(_NEXT_SHEET)) if n}
        kinds = {"/xl/workbook.xml": "sheet.main", "/xl/styles.xml": "styles", **{f"/{n}": "worksheet" for n in files}}
        files["[Content_Types].xml"] = (
            f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="xml" ContentType="application/xml"/>'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            + "".join(f'<Override PartName="{name}" ContentType="{_TYPE}.{kind}+xml"/>' for name, kind in kinds.items())
            + "</Types>"
        )
        files["_rels/.rels"] = _relations([("officeDocument", "xl/workbook.xml")])
        files["xl/_rels/workbook.xml.rels"] = _relations(
            [*(("worksheet", f"worksheets/sheet{n}.xml") for n in numbers), ("styles", "styles.xml")]
        )
        files["xl/workbook.xml"] = (
            f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView activeTab="{self._active}"/>'
            "</bookViews><sheets>"
            + "".join(
                f'<sheet name={quoteattr(title)} sheetId="{n}" state="{state}" r:id="rId{n}"/>'
                for n, (title, state) in enumerate(self._sheets, 1)
            )
            + "</sheets></workbook>"
        )
        files["xl/styles.xml"] = (
            f'<styleSheet {_MAIN}><fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill></fills>'
            "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs>"
            + "".join(f'<xf numFmtId="{code}" xfId="0" applyNumberFormat="1"/>' for code in _FORMATS)
            + '</cellXfs><cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
        )
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name in sorted(files):
                # ZipInfo's fixed date gives the same bytes each time.
                archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()


def _relations(targets: list[tuple[str, str]]) -> str:
    entries = (
        f'<Relationship Id="rId{n}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for n, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_PACKAGE}/relationships">{"".join(entries)}</Relationships>'


def _plain(value: Value) -> Value:
    """A date comes from openpyxl as midnight."""
    return value.date() if isinstance(value, dt.datetime) and value.time() == dt.time() else value


def _mask_sheet(rows: Iterator[tuple[Any, Any]], root: Column, masker: Masker, out: Text) -> None:
    from openpyxl.styles.numbers import BUILTIN_FORMATS
    from openpyxl.utils import get_column_letter

    styles = {BUILTIN_FORMATS[code]: at for at, code in enumerate(_FORMATS[:9])}
    first = list(itertools.islice(rows, LOOKED_AT))
    header = find_header([[as_text(_plain(cell.value)) or "" for cell in row] for row, _ in first], masker)
    table, start, size_at = Table(root, masker), -1 if header is None else header, len(out.parts)
    out.parts.append("")
    height = width = 1
    for index, (row, formulas) in enumerate(itertools.chain(first, rows)):
        record = masker.new_record()
        out.parts.append(f'<row r="{index + 1}">')
        for at, (cell, written) in enumerate(zip(row, formulas, strict=False)):
            value = _plain(cell.value)
            formula = f"<f>{escape(_formula(written, masker))}</f>" if _is_formula(written, cell) else ""
            if value is None and not formula and index != start:
                continue
            height, width = index + 1, max(width, at + 1)
            style = styles.get(cell.number_format, 0)
            write = _cell_writer(f"{get_column_letter(at + 1)}{index + 1}", style, formula, not isinstance(value, str))
            column = table.widen(at + 1)[at] if index > start else table.titles
            text = as_text(value)
            if index == start and isinstance(value, str):
                table.header(out, value, write, record)
            elif text is None or text in _ERRORS:
                out.parts.append(write(text))
            else:
                _put(masker, out, column, text, value, write, record)
            if index == start:
                table.widen(at + 1)
        out.parts.append("</row>")
    out.parts[size_at] = f'<worksheet {_MAIN}><dimension ref="A1:{get_column_letter(width)}{height}"/><sheetData>'
    out.parts.append("</sheetData></worksheet>")


def _put(masker: Masker, out: Text, column: Column, text: str, value: Value, write: Quote, record: Any) -> None:
    spelled = masker.mask(column, text)
    if not masker.survey.open:
        mock = masker.typed(spelled, text, value)[1]
        if masker.numbers is not None:
            out.spots[masker.cell(column, text, value, mock, record, ()).id] = len(out.parts), write
        out.parts.append(write(mock))


def _is_formula(written: Value, cell: Any) -> bool:
    return isinstance(written, str) and written.startswith("=") and written != cell.value


def _formula(text: str, masker: Masker) -> str:
    """References and functions stay. The value beside it is a mock of its own, not what it computes."""
    if masker.survey.open:
        return ""

    def piece(match: re.Match[str]) -> str:
        return match[0] if match[2] or (match[3] and masker.keeps(match[3])) else masker.pen.value(match[0])

    return _FORMULA.sub(piece, text[1:])
