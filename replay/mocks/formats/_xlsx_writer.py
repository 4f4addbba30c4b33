"""Writes a new workbook of nothing but cells. openpyxl's writer is slow, stamps the time, and caches no values."""

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from html import escape
from typing import NamedTuple

from ....schemas import Value
from ._leaves import as_text
from ._tree import Names, Table
from ._xlsx_formulas import ERRORS, Formula, sheet_title
from ._zip import zipped

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_MACRO_TYPE = "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_USUAL_FORMATS = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd h:mm:ss", "time": "h:mm:ss", "timedelta": "[h]:mm:ss"}
_KINDS = (
    (str, "text"),
    (dt.datetime, "datetime"),
    (dt.date, "date"),
    (dt.time, "time"),
    (dt.timedelta, "timedelta"),
)
_FIRST_CUSTOM_FORMAT = 164


class ErrorValue(str):
    """A cell's error, such as #DIV/0!. A mock that is none of Excel's errors is written as #N/A."""


class Merge(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Layout:
    """A sheet's dialect."""

    state: str = "visible"
    is_active: bool = False
    understates_size: bool = False
    """Some programs declare the size as one cell, and readers that stream a sheet believe it."""
    formats: Mapping[tuple[int, str], str] = field(default_factory=dict)
    """By the column's position and the kind of value."""
    merges: Sequence[Merge] = ()


def kind_of(value: Value) -> str:
    for cls, kind in _KINDS:
        if isinstance(value, cls):
            return kind
    return "number"


def write_workbook(layouts: Sequence[Layout], has_macros: bool, sheets: Names) -> bytes:
    sheets = sheets or Names(Sheet=None)  # A workbook cannot have none.
    layouts = [*layouts, *[Layout()] * len(sheets)][: len(sheets)]
    styles = {"General": 0}
    parts = {
        f"worksheets/sheet{number}.xml": _sheet(table, layout, styles)
        for number, (table, layout) in enumerate(zip(sheets.values(), layouts, strict=True), 1)
    }
    kinds = dict.fromkeys(parts, "worksheet") | {"styles.xml": "styles"}
    types = {"workbook.xml": _MACRO_TYPE if has_macros else f"{_TYPE}.sheet.main+xml"}
    types |= {name: f"{_TYPE}.{kind}+xml" for name, kind in kinds.items()}
    return zipped(
        {
            "[Content_Types].xml": (
                f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="xml" ContentType="application/xml"/>'
                '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
                + "".join(f'<Override PartName="/xl/{name}" ContentType="{kind}"/>' for name, kind in types.items())
                + "</Types>"
            ),
            "_rels/.rels": _relations({"xl/workbook.xml": "officeDocument"}),
            "xl/workbook.xml": _workbook(list(sheets), layouts),
            "xl/_rels/workbook.xml.rels": _relations(kinds),
            "xl/styles.xml": _styles(list(styles)),
            **{f"xl/{name}": xml for name, xml in parts.items()},
        }
    )


def _workbook(names: Sequence[str], layouts: Sequence[Layout]) -> str:
    active = next((at for at, layout in enumerate(layouts) if layout.is_active), 0)
    all_hidden = all(layout.state != "visible" for layout in layouts)
    taken, entries = set(), []
    for number, (name, layout) in enumerate(zip(names, layouts, strict=True), 1):
        title = sheet_title(name)
        title = f"{title[:26]}~{number}" if title.lower() in taken else title
        taken.add(title.lower())
        state = "visible" if all_hidden else layout.state
        entries.append(f'<sheet name="{_escaped(title)}" sheetId="{number}" state="{state}" r:id="rId{number}"/>')
    return (
        f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView activeTab="{active}"/></bookViews>'
        f"<sheets>{''.join(entries)}</sheets></workbook>"
    )


def _sheet(table: Value, layout: Layout, styles: dict[str, int]) -> str:
    """`styles` gains each number format that is used, with its index."""
    from openpyxl.utils import get_column_letter as letter

    rows = [table.cells(row) for row in table.rows] if isinstance(table, Table) else []
    xml, height, width = [], 1, 1
    for number, row in enumerate(rows, 1):
        if not row:
            continue
        height, width = number, max(width, len(row))
        xml.append(f'<row r="{number}">')
        for at, value in enumerate(row):
            if value is None and at < len(row) - 1:
                continue
            place, formula = f"{letter(at + 1)}{number}", ""
            if isinstance(value, Formula):
                array = f' t="array" ref="{place}"' * value.is_array
                formula, value = f"<f{array}>{_escaped(value.in_row(number))}</f>", value.cached
            kind = kind_of(value)
            code = layout.formats.get((at, kind)) or _USUAL_FORMATS.get(kind, "General")
            xml.append(f'<c r="{place}" s="{styles.setdefault(code, len(styles))}"{_cell(value, formula)}</c>')
        xml.append("</row>")
    size = "A1" if layout.understates_size else f"A1:{letter(width)}{height}"
    merges = "".join(
        f'<mergeCell ref="{letter(merge.left)}{merge.top}:{letter(merge.right)}{merge.bottom}"/>'
        for merge in layout.merges
        if _hides_nothing(merge, rows)
    )
    merges = merges and f"<mergeCells>{merges}</mergeCells>"
    return f'<worksheet {_MAIN}><dimension ref="{size}"/><sheetData>{"".join(xml)}</sheetData>{merges}</worksheet>'


def _hides_nothing(merge: Merge, rows: Sequence[list[Value]]) -> bool:
    cells = [cell for row in rows[merge.top - 1 : merge.bottom] for cell in row[merge.left - 1 : merge.right] or [None]]
    return merge.bottom <= len(rows) and all(cell is None for cell in cells[1:])


def _cell(value: Value, formula: str) -> str:
    """A cell's XML from its type to the end of its value."""
    if value is None:
        return f">{formula}"
    if isinstance(value, bool):
        return f' t="b">{formula}<v>{value:d}</v>'
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        from openpyxl.utils.datetime import to_excel

        value = to_excel(value.replace(tzinfo=None) if isinstance(value, dt.datetime | dt.time) else value)
    if isinstance(value, int | float | Decimal):
        if isinstance(value, int) or math.isfinite(value):
            return f">{formula}<v>{value}</v>"
        value = ErrorValue("#NUM!")
    if isinstance(value, ErrorValue):
        return f' t="e">{formula}<v>{value if value in ERRORS else "#N/A"}</v>'
    if formula:
        return f' t="str">{formula}<v>{_escaped(value)}</v>'
    return f' t="inlineStr"><is><t xml:space="preserve">{_escaped(value)}</t></is>'


def _styles(codes: Sequence[str]) -> str:
    from openpyxl.styles.numbers import BUILTIN_FORMATS_REVERSE as built_in

    custom = {code: n for n, code in enumerate((code for code in codes if code not in built_in), _FIRST_CUSTOM_FORMAT)}
    return (
        f"<styleSheet {_MAIN}><numFmts>"
        + "".join(f'<numFmt numFmtId="{n}" formatCode="{_escaped(code)}"/>' for code, n in custom.items())
        + '</numFmts><fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill></fills>'
        "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs>"
        + "".join(f'<xf numFmtId="{custom.get(c) or built_in[c]}" xfId="0" applyNumberFormat="1"/>' for c in codes)
        + '</cellXfs><cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )


def _relations(kinds: Mapping[str, str]) -> str:
    entries = (
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for number, (target, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_PACKAGE}/relationships">{"".join(entries)}</Relationships>'


def _escaped(value: Value) -> str:
    return escape(_UNWRITABLE.sub("", as_text(value))).replace("\r", "&#13;")
