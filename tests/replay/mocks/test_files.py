import datetime as dt
import io
import json
import random
import re
from xml.etree import ElementTree

import openpyxl
import pytest
from openpyxl.comments import Comment

from support.leaks import holds
from support.mocks import draw, file, masked_file, rows, tool
from tracemask.replay.mocks import _files, _ledger

TABLE = (
    "id,name,balance,joined\n"
    "C001,Wilhelmina Oyelaran,120.50,2021-03-04\n"
    'C002,"Bartholomew, Jr",,2021-02-30\n'
    "\n"
    "C003,Zoë Featherstone,7.25\n"
    'C001,"Line\nbreak ""quoted""",1.00,2020-01-01,extra\n'
)
SECRETS = ("Wilhelmina", "Oyelaran", "Bartholomew", "Featherstone", "2021-03-04")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")])
def test_a_table_as_people_save_it_gives_the_same_mocks(encoding, separator, end):
    text = re.sub(",(?! )", separator, TABLE).replace("\n", end)
    data = draw(file("t.csv", text.encode(encoding), piece=7)).twin().files[0].read()
    clean = rows(masked_file("t.csv", TABLE))
    assert [[cell.replace(end, "\n") for cell in row] for row in rows(data, encoding, delimiter=separator)] == clean
    assert data[:4] == text.encode(encoding)[:4]


def test_a_tables_faults_stay():
    data = masked_file("t.csv", TABLE)
    header, first, second, blank, short, long = rows(data)
    assert header == ["id", "name", "balance", "joined"]
    assert (second[2], blank, len(short), len(long), long[0]) == ("", [], 3, 5, first[0])
    assert re.fullmatch(r'\w+\n\w+ "\w+"', long[1])
    assert not any(holds(data, secret) for secret in SECRETS)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", "Müller"), ("cp1251", "Иванов Пётр"), ("shift_jis", "山田さくらです"), ("gbk", "陈伟明先生")],
)
def test_a_legacy_encoding_is_still_not_utf8(encoding, name):
    data = masked_file("t.csv", ("id,name\n" + "".join(f"{n},{name}\n" for n in range(20))).encode(encoding))
    with pytest.raises(UnicodeDecodeError):
        data.decode()
    assert len(rows(data, encoding)) == 21 and name.encode(encoding) not in data


def test_one_stray_byte_stays_undecodable():
    data = masked_file("t.csv", "id,name\n1,Zoë\n2,Åsa\n".encode() + b"3,Ren\xe9e\n")
    assert ["\ufffd" in line for line in data.decode(errors="replace").splitlines()] == [False, False, False, True]


def test_titles_above_the_header_are_masked():
    lines = masked_file("t.csv", "Oncology report\nOpen accounts,,,\n\n" + TABLE).decode().splitlines()
    assert lines[3] == "id,name,balance,joined"
    assert re.fullmatch(r"\w+ \w+,,,", lines[1]) and not re.search("Oncology|report|Open", "".join(lines))


@pytest.mark.parametrize(
    "text",
    ["Ana,closed,12\nBen,open,13\n", "Ana,closed\nBen,open\nCy,closed\n", "closed\nopen\nclosed\n", "Ana,closed\n"],
)
def test_a_first_row_that_may_be_data_is_masked(text):
    assert not re.search(rb"closed|open", masked_file("t.csv", text))


def test_a_header_that_is_masked_still_matches_an_argument():
    table = file("t.csv", "id,hba1c,amount\n1,5.5,3\n2,6.1,4\n")
    twin = draw(table, tool(input={"column": "hba1c"}), tool(input={"column": "amount"})).twin()
    assert rows(twin.files[0].read())[0] == ["id", twin.steps[0].input["column"], twin.steps[1].input["column"]]
    assert twin.steps[0].input["column"] != "hba1c"


def test_lookups_and_joins_hold():
    people = file("people.csv", "patient,name\n1001,Ana Lim\n1002,Ben Ong\n1003,Cy Tan\n")
    visits = file("visits.jsonl", '{"patient": 1002, "who": "Ben Ong"}\n{"patient": 1999, "who": "Cy Tan"}\n')
    twin = draw(people, visits, tool(input={"patient": 1003, "name": "ana lim"})).twin()
    known = dict(rows(twin.files[0].read())[1:])
    joined, broken = (list(json.loads(line).values()) for line in twin.files[1].read().splitlines())
    assert known[str(joined[0])] == joined[1] and str(broken[0]) not in known
    number, name = twin.steps[0].input.values()
    assert known[str(number)] == broken[1] and name == next(iter(known.values())).lower()


def test_json_keeps_its_layout_and_its_errors():
    text = '{\n "id": "A-17", "id": 12.50,\n "note": "{\\"name\\": \\"Wilhelmina\\"}",'
    text += ' "x": [NaN, null, Oyelaran], "name": "Barth'
    mock = draw(file("d.json", text, piece=3)).twin().files[0].read().decode()
    pattern = r'\{\n "id": "\w-\d\d", "id": \d\d\.\d\d,\n "note": "\{\\"name\\": \\"\w+\\"\}",'
    pattern += r' "\w+": \[NaN, null, \w+\], "name": "\w+'
    assert re.fullmatch(pattern, mock) and not re.search("Wilhelmina|Oyelaran|Barth", mock)


def workbook():
    book = openpyxl.Workbook()
    book.properties.creator = "Featherstone"
    sheet = book.active
    sheet.title = "Oyelaran"
    sheet.append(["Bartholomew's list"])
    sheet.append(["id", "name", "amount", "date", "valid", "total"])
    sheet.append([1001, "Wilhelmina", 12.5, dt.datetime(2021, 3, 4), True, '=IF(B3="Wilhelmina",C3*2,0)'])
    sheet.append([1002, None, "12,50", dt.datetime(2021, 3, 5, 6, 7), False, "#N/A"])
    sheet["B3"].comment = Comment("Featherstone", "Featherstone")
    book.create_sheet("Summary").append([1002])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_workbook_keeps_its_cells_types_and_nothing_else():
    mocks = draw(file("b.xlsx", workbook()), tool(input={"id": "1002"}))
    twin = mocks.twin()
    data = twin.files[0].read()
    assert not any(holds(data, secret) for secret in SECRETS)
    book, original = (openpyxl.load_workbook(io.BytesIO(content)) for content in (data, workbook()))
    new, old = list(book.active.values), list(original.active.values)
    assert [list(map(type, row)) for row in new] == [list(map(type, row)) for row in old]
    assert new[1] == old[1] and book.sheetnames[1] == "Summary"
    assert re.fullmatch(r'=IF\(B3="\w+",C3\*\d,\d\)', new[2][5]) and new[3][5] == "#N/A"
    assert str(new[3][0]) == twin.steps[0].input["id"]
    cell = next(cell for cell in mocks.cells() if cell.original == 12.5)
    assert mocks.twin().files[0].read() == data
    assert openpyxl.load_workbook(io.BytesIO(mocks.twin({cell.id: "<&>"}).files[0].read())).active["C3"].value == "<&>"


def test_a_damaged_workbook_still_does_not_open():
    with pytest.raises(Exception, match="zip"):
        openpyxl.load_workbook(io.BytesIO(masked_file("b.xlsx", workbook()[:900])))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "WEBP"])
def test_an_image_becomes_a_blank_of_its_type(kind):
    image = pytest.importorskip("PIL.Image")
    image.new("RGB", (30, 20), "red").save(buffer := io.BytesIO(), kind)
    blank = image.open(io.BytesIO(masked_file("scan", buffer.getvalue())))
    blank.load()
    assert (blank.format, blank.size) == (kind, (1, 1))


def test_other_files_keep_no_content():
    assert not holds(masked_file("x.bin", b"\0\1\2\3" * 50 + b"Wilhelmina"), "Wilhelmina")
    assert re.fullmatch(rb"# \w+\n\n\w+ \w+ \w-\d{4}\.\n", masked_file("x.md", "# Notes\n\nWilhelmina owes A-7731.\n"))


def test_xml_stays_well_formed_with_the_tags_that_the_code_names():
    text = '<?xml version="1.0"?>\n<clinic><visit ward="north">Oyelaran &amp; visit</visit></clinic>'
    root = ElementTree.fromstring(masked_file("x.xml", text, code="tree.find('visit').get('ward')"))
    assert root.tag != "clinic" and root.find("visit").get("ward") not in (None, "north")
    assert re.fullmatch(r"(?!Oyelaran)\w+ & (?!visit)\w+", root[0].text)


def test_a_mount_within_the_clearance_is_unchanged():
    public = file("rates.csv", TABLE, tier="internal", source="/srv/rates.csv")
    shown = draw(public).twin().files[0]
    assert shown.chunks is public.chunks and shown.source is None


def test_files_read_the_same_in_any_order_and_when_identifiers_go_to_disk(monkeypatch):
    ids = [f"K{number:05}" for number in range(900)]
    first = "id,status\n" + "".join(f"{id},{'late' if at > 800 else 'on time'}\n" for at, id in enumerate(ids))
    second = "id\n" + "\n".join(random.Random(0).sample(ids, 900)) + "\n"
    monkeypatch.setattr(_files, "SURVEYED", 2000)
    expected = [f.read() for f in draw(file("a.csv", first), file("b.csv", second)).twin().files]
    monkeypatch.setattr(_ledger, "IN_MEMORY", 100)
    files = draw(file("a.csv", first), file("b.csv", second)).twin().files
    assert [f.read() for f in files][::-1] == [f.read() for f in files[::-1]] == expected[::-1]
    assert draw(file("a.csv", first), file("b.csv", second)).twin().files[0].read() == expected[0]
    mocks = [{row[0] for row in rows(data)} for data in expected]
    assert mocks[0] == mocks[1] and len(mocks[0]) == 901
