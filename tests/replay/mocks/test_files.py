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
from support.mocks import as_culprit, draw, file, masked_file, rows, tool
from tracemask.replay.mocks.formats import Reading
from tracemask.replay.mocks.survey import written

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
    table = TABLE + "".join(f"C1{n:02},Ana Lim,{n + 10}.25,2020-05-06\n" for n in range(6))
    text = re.sub(",(?! )", separator, table).replace("\n", end)
    data = draw(file("t.csv", text.encode(encoding), piece=7)).twin().files[0].read()
    assert rows(data, encoding, delimiter=separator) == rows(masked_file("t.csv", table))
    assert data[:4] == text.encode(encoding)[:4]


def test_no_row_of_the_background_has_a_real_rows_fault():
    data = masked_file("t.csv", TABLE)
    header, *invented = rows(data)
    assert header == ["id", "name", "balance", "joined"]
    assert all(len(row) == 4 and all(row) and dt.date.fromisoformat(row[3]) for row in invented)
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


def test_a_stray_byte_in_a_culprit_stays_undecodable():
    assert re.search("[\udc80-\udcff]", as_culprit(b"Ren\xe9e".decode(errors="surrogateescape")))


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
    visits = file("visits.jsonl", '{"patient": 1002}\n{"patient": 1001}\n{"patient": 1002}\n')
    twin = draw(people, visits, tool(input={"patient": 1003, "name": "Cy Tan"})).twin()
    known = dict(rows(twin.files[0].read())[1:])
    assert {str(*json.loads(line).values()) for line in twin.files[1].read().splitlines()} <= known.keys()
    number, name = twin.steps[0].input.values()
    assert known[str(number)] == name != "Cy Tan"


def test_json_keeps_its_layout_and_its_errors():
    text = '{\n "id": "A-17",\n "note": "{\\"name\\": \\"Wilhelmina\\"}", "x": Oyelaran, "name": "Barth'
    mock = draw(file("d.json", text, piece=3)).twin().files[0].read().decode()
    pattern = r'\{\n "id": "\w-\d\d",\n "note": "\{\\"name\\": \\"[\w ]+\\"\}", "\w+": [\w ]+, "name": "[\w ]+'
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


def test_a_workbook_keeps_its_columns_types_and_nothing_else():
    twin = draw(file("b.xlsx", workbook()), tool(input={"id": "1002"})).twin()
    data = twin.files[0].read()
    assert not any(holds(data, secret) for secret in SECRETS)
    book, original = (openpyxl.load_workbook(io.BytesIO(content)) for content in (data, workbook()))
    new, old = list(book.active.values), list(original.active.values)
    assert list(map(type, new[2])) == list(map(type, old[2]))
    assert new[1] == old[1] and book.sheetnames[1] == "Summary"
    assert twin.steps[0].input["id"] in [str(row[0]) for row in new[2:]]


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
    notes = masked_file("x.md", "# Notes\n\nWilhelmina owes A-7731.\n")
    assert notes.count(b"\n") == 3 and not re.search(b"Notes|Wilhelmina|owes|7731", notes)


def test_xml_stays_well_formed_with_the_tags_that_the_code_names():
    text = '<?xml version="1.0"?>\n<clinic><visit ward="north">Oyelaran &amp; visit</visit></clinic>'
    root = ElementTree.fromstring(masked_file("x.xml", text, code="tree.find('visit').get('ward')"))
    assert root.tag != "clinic" and root.find("visit").get("ward") not in (None, "north")
    assert root[0].text and not re.search("Oyelaran|visit", root[0].text)


@pytest.mark.parametrize("slip", ["Smith & Sons", "under < 5", "page\x0cbreak"])
def test_a_slip_in_xml_is_one_cells_and_can_be_written_back(slip):
    text = f"<clinic><visit>Oyelaran</visit><visit>{slip}</visit></clinic>"
    document = Reading("x.xml").of_bytes(text.encode())
    assert slip.encode() in document.write(written(document.content))
    assert len(ElementTree.fromstring(masked_file("x.xml", text.replace("Oyelaran", "Ana</visit><visit>Ben")))) == 3


def test_a_mount_within_the_clearance_is_unchanged():
    public = file("rates.csv", TABLE, tier="internal", source="/srv/rates.csv")
    shown = draw(public).twin().files[0]
    assert shown.chunks is public.chunks and shown.source is None


def test_files_read_the_same_in_any_order():
    ids = [f"K{number:05}" for number in range(900)]
    first = "id,status\n" + "".join(f"{id},{'late' if at > 800 else 'on time'}\n" for at, id in enumerate(ids))
    second = "id\n" + "\n".join(random.Random(0).sample(ids, 900)) + "\n"
    expected = [f.read() for f in draw(file("a.csv", first), file("b.csv", second)).twin().files]
    files = draw(file("a.csv", first), file("b.csv", second)).twin().files
    assert [f.read() for f in files[::-1]] == expected[::-1]
    mocks = [{row[0] for row in rows(data)} for data in expected]
    assert mocks[0] == mocks[1] and len(mocks[0]) == 901


def test_a_long_columns_dates_stay_in_centuries_that_code_accepts():
    rng, first = random.Random(0), dt.date(1930, 1, 1)
    lines = [f"{100_000 + n},{first + dt.timedelta(rng.randrange(30_000))}\n" for n in range(150_000)]
    mocks = rows(masked_file("people.csv", "".join(["id,dob\n", *lines])))[1:]
    assert len(mocks) >= 100_000 and len({row[0] for row in mocks}) == len(mocks)
    # pandas has long refused dates before 1677.
    assert min(row[1] for row in mocks) > "1700"
