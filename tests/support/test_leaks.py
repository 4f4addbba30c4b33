"""The leak finder itself: every test of privacy is only as good as it is."""

import contextlib
import gzip
import io
import sqlite3
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pypdf
import pytest
import zstandard
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from support.leaks import Unreadable, files_holding, holds

MARKER = "Quillfeather-Oyelaran"
# A compressor stores short data as it is, and then the marker would be found without opening anything.
TEXT = f"Quill feather Oyelaran {MARKER} " * 40


def as_zip(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", data)
    return file.getvalue()


def as_tar(data):
    member = tarfile.TarInfo("inner")
    member.size = len(data)
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def as_table(new_writer):
    def pack(data):
        table, file = pa.table({"nested": [[{"file": data}]]}), io.BytesIO()
        with new_writer(file, table.schema) as writer:
            writer.write_table(table)
        return file.getvalue()

    return pack


def as_sqlite(data):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE "odd "" name" AS SELECT ? AS cell', [data])
        return database.serialize()


def as_pdf(text):
    writer = pypdf.PdfWriter()
    page = writer.add_blank_page(600, 800)
    font = DictionaryObject({NameObject("/Subtype"): NameObject("/Type1")})
    font[NameObject("/BaseFont")] = NameObject("/Helvetica")
    page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F1"): font})
    content = ContentStream(None, writer)
    content.set_data(b"BT /F1 12 Tf (%s) Tj ET" % text)
    page.replace_contents(content)
    page.compress_content_streams()
    writer.write(file := io.BytesIO())
    return file.getvalue()


PACKERS = {
    "zip": as_zip,
    "tar": as_tar,
    "gzip": gzip.compress,
    "zstd": zstandard.compress,
    "parquet": as_table(pq.ParquetWriter),
    "arrow file": as_table(pa.ipc.new_file),
    "arrow stream": as_table(pa.ipc.new_stream),
    "sqlite": as_sqlite,
}


@pytest.mark.parametrize("kind", PACKERS)
def test_a_marker_is_found_in_a_pdf_inside_each_container(kind):
    data = PACKERS[kind](as_pdf(TEXT.encode()))
    assert MARKER.encode() not in data
    assert holds(data, MARKER) and not holds(data, "Somebody-Else")


def test_a_marker_is_found_where_sqlite_splits_it_between_pages():
    databases = [as_sqlite("x" * length + MARKER + "x" * 4080) for length in range(600, 604)]
    split = [data for data in databases if MARKER.encode() not in data]
    assert split and all(holds(data, MARKER) for data in split)


def test_a_marker_is_found_in_a_later_zstd_frame():
    assert holds(zstandard.compress(b"first") + zstandard.compress(gzip.compress(TEXT.encode())), MARKER)


@pytest.mark.parametrize("kind", [*PACKERS, "pdf"])
def test_a_container_that_cannot_be_opened_fails_unless_the_test_expects_damage(kind, tmp_path):
    whole = PACKERS.get(kind, as_pdf)(TEXT.encode())
    cut = whole[: 600 if kind == "tar" else len(whole) // 2]
    (tmp_path / "outer.gz").write_bytes(gzip.compress(cut))
    with pytest.raises(Unreadable, match=r"outer\.gz"):
        files_holding("Somebody-Else", tmp_path)
    assert files_holding("Somebody-Else", tmp_path, damaged=True) == []
    assert holds(gzip.compress(cut + TEXT.encode()), MARKER, damaged=True)


def test_a_missing_folder_is_not_taken_for_a_clean_one(tmp_path):
    with pytest.raises(FileNotFoundError):
        files_holding(MARKER, tmp_path / "misspelt")
