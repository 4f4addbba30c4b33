"""Where, and in which spellings, an erasure finds a name."""

import base64
import contextlib
import gzip
import io
import json
import random
import sqlite3
import zipfile
from email.message import EmailMessage

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pypdf
import pytest
from openpyxl.comments import Comment

from tracemask.replay.custody._looking import Look
from tracemask.replay.custody._matching import Match, Needles
from tracemask.schemas import Instance

NAME = "Søren Müller"


@pytest.mark.parametrize(
    ("asked", "text", "match"),
    [
        ("soren muller", "Dear SØREN MU\u0308LLER,", Match.WHOLE),
        ("Łukasz Straße", "lukasz\n strasse", Match.WHOLE),
        ("Işık", "ISIK", Match.WHOLE),
        ("Οδυσσέας", "ΟΔΥΣΣΕΑΣ", Match.WHOLE),
        ("Ann Lee", "ann.lee84@example.com annlee", Match.WHOLE),
        ("Ann Lee", "Ａｎｎ\u00a0Le\u00ade", Match.WHOLE),
        (NAME, json.dumps(json.dumps(f"to\n{NAME}")), Match.WHOLE),
        (NAME, repr(NAME.encode()), Match.WHOLE),
        (NAME, "q=S%C3%B8ren+M&uuml;ller", Match.WHOLE),
        (NAME, NAME.encode().decode("cp1252"), Match.WHOLE),
        ("陈伟", "请给陈伟退款", Match.WHOLE),
        ("+65 9123 4567", "6591234567", Match.WHOLE),
        ("Ann Lee", "Joann Leeson", Match.INSIDE_A_WORD),
        ("Ann Lee", "Joann Lee, Ann Lee", Match.WHOLE),
        ("C-104", "C-1042", Match.INSIDE_A_WORD),
        ("1042", "9f1042ab", Match.INSIDE_A_WORD),
        ("राम", "रोम", Match.NONE),
        ("a.*b(c", "axxbc", Match.NONE),
    ],
)
def test_spellings(asked, text, match):
    assert Needles([asked]).find(text) is match


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def commented(name):
    book = openpyxl.Workbook()
    book.active["A1"].comment = Comment(f"ask {name}", "someone")
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def database(value, *statements):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("PRAGMA secure_delete = OFF; CREATE TABLE t (a)")
        connection.executemany("INSERT INTO t VALUES (?)", [[value], ["other"]])
        for statement in statements:
            connection.execute(statement)
        connection.commit()
        return connection.serialize()


def parquet(name):
    first, last = name.split()
    pq.write_table(pa.table({"first": [first, "x"], "last": [last, "y"]}), buffer := io.BytesIO(), compression="zstd")
    return buffer.getvalue()


def mail(name):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.com", "hello"
    message.add_attachment(gzip.compress(name.encode()), maintype="application", subtype="gzip")
    return message.as_bytes()


FILES = {
    "latin.csv": lambda name: f"name;age\n{name};4\n".encode("cp1252"),
    "wide.txt": lambda name: name.encode("utf-16"),
    "comment.xlsx": commented,
    "nested.zip": lambda name: zipped({"a/b.gz": gzip.compress(commented(name))}),
    "member.zip": lambda name: zipped({f"{name}.txt": "hello"}),
    "slides.pptx": lambda name: zipped(
        {"[Content_Types].xml": "<a/>", "s.xml": f"<a:p><a:t>{name[:3]}</a:t><a:t>{name[3:]}</a:t></a:p><a:p>x</a:p>"}
    ),
    "blob.db": lambda name: database(gzip.compress(name.encode())),
    "deleted.db": lambda name: database(f"was of {name} once", "DELETE FROM t WHERE rowid = 1"),
    "columns.parquet": parquet,
    "attached.eml": mail,
}


@pytest.mark.parametrize("file", FILES)
def test_a_name_is_found_inside_a_file_and_another_is_not(file):
    for name, match in ((NAME, Match.WHOLE), ("Maria Keller", Match.NONE)):
        look = Look(Needles(["soren muller"]))
        look.in_file(FILES[file](name), file)
        assert (look.match, look.unread) == (match, [])


@pytest.mark.parametrize(
    "value",
    [
        {NAME: 1},
        Instance("dataclass", "m", "Person", {"first": "Søren", "last": "Müller"}),
        json.dumps({"file": base64.b64encode(commented(NAME)).decode()}),
        [gzip.compress(NAME.encode())],
    ],
    ids=["key", "object", "base64 in JSON", "bytes"],
)
def test_a_name_is_found_inside_a_value(value):
    look = Look(Needles([NAME]))
    look.in_value(value)
    assert look.is_done


def test_what_cannot_be_read_is_said_and_noise_is_no_match():
    scan = pypdf.PdfWriter()
    scan.add_blank_page(10, 10)
    scan.write(buffer := io.BytesIO())
    noise = random.Random(0).randbytes(1 << 16) + b"\0Tan\0"
    for data in (buffer.getvalue(), zipped({"a.bin": noise}), commented("x")[:-30]):
        look = Look(Needles(["Tan"]))
        look.in_file(data, None)
        assert look.unread and look.match is Match.NONE
