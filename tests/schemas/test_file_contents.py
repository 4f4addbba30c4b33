import gzip
import io
import random
import sqlite3
import wave

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tracemask.schemas import encoding_of, file_type_of, nric_check_letter, unicode_encoding_of

TABLE = "id,name\n" + "".join(f"{number},NAME\n" for number in range(20))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, "Zoë") for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        ("utf-8", "\x1b[31mZoë\x1b[0m"),
        ("cp1252", "£5"),
        ("gbk", "陈伟明先生"),
        ("shift_jis", "山田さくらです"),
        ("utf-16-le", "陈伟明先生" * 100),
    ],
    ids=lambda value: value[:9],
)
def test_text_is_read_and_written_back_as_it_was_saved(encoding, name):
    text = "identifier_of_the_row," + TABLE.replace("NAME", name)
    data = text.encode(encoding)
    found = encoding_of(data)
    assert found.mark + text.encode(found.name) == data


def test_one_stray_byte_is_still_utf8_and_no_code_page_is_guessed_unless_asked_for():
    assert encoding_of("Zoë,Åsa,".encode() + b"Ren\xe9e").name == "utf-8"
    assert unicode_encoding_of("José".encode("cp1252")).name == "utf-8"


@pytest.mark.parametrize("start", [b"", b"\0\1", TABLE[:40].encode("utf-16-le")])
def test_binary_data_is_not_text_whatever_it_starts_with(start):
    assert encoding_of(start + random.Random(0).randbytes(5000)) is None


def test_each_type_is_told_from_a_real_files_first_bytes(tmp_path):
    table = pa.table({"a": [1]})
    pq.write_table(table, tmp_path / "a.parquet")
    pa.ipc.new_file(tmp_path / "a.arrow", table.schema).close()
    sqlite3.connect(tmp_path / "a.sqlite").execute("create table t (a)").connection.close()
    openpyxl.Workbook().save(tmp_path / "a.zip")
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a"))
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
    (tmp_path / "a.wav").write_bytes(sound.getvalue())
    for kind in ("png", "jpg", "gif", "webp", "bmp", "pdf"):
        Image.new("RGB", (3, 2)).save(tmp_path / f"a.{kind}")
    found = {path.suffix[1:]: file_type_of(path.read_bytes()[:64]) for path in tmp_path.glob("a.*")}
    assert len(found) == 12 and list(found) == list(found.values())


@pytest.mark.parametrize("start", ["", "BMI", "GIF89a", "PAR1", "ARROW1", "RIFF,a,bWAVE", "SQLite", "PK"])
def test_text_that_starts_like_a_signature_has_no_type(start):
    assert file_type_of(f"{start},âge\n22,3\n\x1a".encode()) is None


def test_the_check_letter_of_an_nric():
    assert [nric_check_letter(f"{series}1234567") for series in "StFGM"] == list("DJNXK")
