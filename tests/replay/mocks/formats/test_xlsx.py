import datetime as dt
import io
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula

from support.formats import decoded, without, written
from support.leaks import holds
from tracemask.replay.mocks.formats import Names, Reading, Table

MARKER = "Oyelaran"
VALUES = [" Zoë <&>\n", 7, 0.25, True, "#DIV/0!", "007", None]
VALUES += [dt.datetime(2024, 2, 29), dt.datetime(2024, 2, 29, 8, 30), dt.time(8, 30), dt.timedelta(hours=30)]
FORMULAS = [
    "=VLOOKUP(A1,M:N,2,FALSE)",
    '=IF($B$9>1.5,"say ""Oyelaran""",SUM(3:4))&\'Oyelaran\'\'s list\'!A1',
    "=Oyelaran(Oyelaran,Oyelaran!B7:C9,Oyelaran[[#All],[Oyelaran]])+_xlfn.XLOOKUP(#N/A,{1,2;3,4},5%)",
]


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def loaded(data, **options):
    return openpyxl.load_workbook(io.BytesIO(data), **options)


def edited(data, old, new):
    source = zipfile.ZipFile(io.BytesIO(data))
    assert any(old in source.read(name) for name in source.namelist())
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return buffer.getvalue()


def cells(sheet):
    return [[(cell.value, cell.data_type, cell.number_format) for cell in row] for row in sheet.iter_rows()]


def test_cells_sheets_and_formats_stay():
    book = book_of(VALUES)
    book.active["C1"].number_format, book.active["B1"].number_format = "# ?/?", "00000"
    book.create_sheet("secret").sheet_state = "veryHidden"
    book.active = sheet = book.create_sheet("sums")
    sheet.append(FORMULAS)
    sheet["A3"] = "title"
    sheet.merge_cells("A3:C3")
    sheet["E6"].font = Font(bold=True)
    before, after = loaded(saved(book)), loaded(written(decoded(saved(book), "a.xlsx")))
    assert [(s.title, s.sheet_state, cells(s)) for s in after] == [(s.title, s.sheet_state, cells(s)) for s in before]
    assert (after.active.title, after.active.dimensions, str(after.active.merged_cells)) == ("sums", "A1:E6", "A3:C3")
    assert decoded(saved(book)).content["sums"].rows[3:] == [[], [], [None] * 5]


def test_the_writer_holds_nothing():
    book = book_of([MARKER, 1, 2, 3], FORMULAS)
    sheet = book.active
    sheet.title = book.properties.creator = sheet.oddHeader.center.text = MARKER
    sheet["A1"].comment, sheet["A1"].hyperlink = Comment(MARKER, MARKER), f"https://example.com/{MARKER}"
    sheet["A1"].font = Font(name=MARKER)
    sheet["B1"].number_format, sheet["C1"].number_format = f'0.0 "{MARKER}"', f"[${MARKER}]0"
    sheet["D1"].number_format = f"0 {MARKER}"
    sheet["A3"] = ArrayFormula("A3", f'=LEN("{MARKER}")')
    book.defined_names[MARKER] = DefinedName(MARKER, attr_text=f"{MARKER}!$A$1")
    mock = written(decoded(saved(book)), without(MARKER))
    assert not holds(mock, MARKER)
    sheet = loaded(mock)["xxxxxxxx"]
    assert (sheet["B1"].number_format, sheet["A3"].value.text) == ("0.0 ", '=LEN("xxxxxxxx")')
    assert mock == written(decoded(saved(book)), without(MARKER))


def test_a_formulas_numbers_and_cached_value_are_leaves():
    data = edited(saved(book_of(["=A9*1234"])), b"</f><v></v>", b"</f><v>5678</v>")
    mock = written(decoded(data), lambda leaf: leaf + 1 if isinstance(leaf, int) else leaf)
    assert (loaded(mock).active["A1"].value, loaded(mock, data_only=True).active["A1"].value) == ("=A9*1235", 5679)


def test_a_heading_in_a_formula_is_a_leaf_even_if_it_looks_like_a_reference():
    mock = written(decoded(saved(book_of(["=SUM(Tests[HIV1])+Tests[@HIV1]"]))), without("HIV1"))
    assert loaded(mock).active["A1"].value == "=SUM(Tests[xxxx])+Tests[@xxxx]"


def test_a_formula_moves_with_its_row():
    found = decoded(saved(book_of(["n"], [1], [2], [3, "=A4*$A$4+B3+A1"])))
    row = written(found.content["Sheet"].rows[3])
    sheet = loaded(found.write(Names(Sheet=Table([["n"], row, row])))).active
    assert [sheet["B2"].value, sheet["B3"].value] == ["=A2*$A$4+B1+A1", "=A3*$A$4+B2+A1"]


def test_odd_trees_open():
    book = book_of([dt.date(2020, 1, 1), None, 0.5], FORMULAS)
    book.active.merge_cells("A1:B1")
    found = decoded(saved(book))
    rows = [[3, "a\0", dt.datetime(2020, 1, 2, tzinfo=dt.UTC)], [Decimal("1.5"), float("nan"), b"b"]]
    after = loaded(found.write(Names({"a/b" * 20: Table(rows), "A/B" * 20: Table([]), "": None})))
    assert list(after.active.values) == [(3, "a", dt.datetime(2020, 1, 2)), (1.5, "#NUM!", "b")]
    assert len(after.sheetnames) == 3
    assert loaded(found.write(Names())).sheetnames == ["Sheet"]
    assert loaded(written(found, lambda leaf: None)).active["A2"].value == '=VLOOKUP(A1,M:N,"",FALSE)'


def test_a_size_that_is_declared_wrongly_stays_wrong():
    mock = written(decoded(edited(saved(book_of([1, 2], [3, 4])), b'ref="A1:B2"', b'ref="A1"')))
    assert list(loaded(mock, read_only=True).active.values) == [(1,)]
    assert list(loaded(mock).active.values) == [(1, 2), (3, 4)]


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: edited(data, b"</sheetData>", b"<")])
def test_a_damaged_workbook_becomes_a_blank(damage):
    assert decoded(damage(saved(book_of([MARKER]))), "a.xlsx").blanked == "is damaged or encrypted"


def test_far_cells_count_against_the_room():
    book, reading = book_of(), Reading("a.xlsx")
    for row in range(1, 20):
        book.active.cell(row, 16000, 1)
    reading.take(reading.room - 1_000_000)
    assert "unpacks to more than" in reading.of_bytes(saved(book)).blanked
