import bz2
import gzip
import io
import lzma
import sqlite3
import tarfile
import zipfile

import pytest

from support.formats import decoded, without, written
from support.leaks import holds
from tracemask.replay.mocks.formats import Names, Reading

MARKER = "Oyelaran"
CSV = b"id,name\n1,Oyelaran\n"
METHODS = [(gzip, ".gz"), (bz2, ".bz2"), (lzma, ".xz")]


def zip_of(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.comment = MARKER.encode()
        for name, data in members.items():
            entry = zipfile.ZipInfo(name, (2021, 3, 4, 5, 6, 8))
            entry.comment, entry.extra = MARKER.encode(), b"\x99\x99\x08\0" + MARKER.encode()
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tar_of(members, links=()):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", pax_headers={"comment": MARKER}) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.uname, entry.gname, entry.mtime, entry.uid = len(data), MARKER, MARKER, 1614834368, 501
            entry.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(entry, io.BytesIO(data))
        for name, kind, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    return buffer.getvalue()


def unzipped(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def untarred(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {e.name + "/" * e.isdir(): b"" if e.isdir() else archive.extractfile(e).read() for e in archive}


ARCHIVES = [(zip_of, unzipped), (tar_of, untarred)]


@pytest.mark.parametrize(("library", "suffix"), METHODS)
def test_several_streams_are_one_file_with_the_inner_name(library, suffix):
    found = decoded(library.compress(b"name\n") + library.compress(b"Oyelaran\n"), "a.csv" + suffix)
    assert found.content.content.format == "CSV"
    assert library.decompress(written(found)) == b"name\nOyelaran\n"
    assert library.decompress(written(found, without(MARKER))) == b"name\nxxxxxxxx\n"
    assert library.decompress(found.write(None)) == b""


def test_a_gzip_header_loses_its_name_and_time():
    with gzip.GzipFile(MARKER, "wb", fileobj=(buffer := io.BytesIO()), mtime=1614834368) as file:
        file.write(CSV)
    mock = written(decoded(buffer.getvalue() + bytes(9), "a.gz"), without(MARKER))
    assert not holds(mock, MARKER)
    assert (mock[4:8], gzip.decompress(mock)) == (bytes(4), b"id,name\n1,xxxxxxxx\n")


@pytest.mark.parametrize(("pack", "unpack"), ARCHIVES)
def test_an_archive_keeps_its_members_and_nothing_else(pack, unpack):
    members = {"Oyelaran/": b"", "Oyelaran/zoë.csv": CSV, "empty.txt": b"", "../up.json": b'{"a": 1}'}
    found = decoded(pack(members), "a")
    assert list(unpack(written(found)).items()) == list(members.items())
    assert not holds(written(found, without(MARKER)), MARKER)


@pytest.mark.parametrize(("pack", "unpack"), ARCHIVES)
def test_members_can_be_dropped_invented_and_mistyped(pack, unpack):
    write = decoded(pack({"a.csv": CSV}), "a").write
    assert unpack(write(Names())) == {}
    assert unpack(write(Names({"b": None, "c": 7, "": "é"}))) == {"b": b"", "c": b"7", "_": "é".encode()}


def test_times_and_owners_go():
    assert zipfile.ZipFile(io.BytesIO(written(decoded(zip_of({"a": CSV}))))).getinfo("a").date_time[0] == 1980
    with tarfile.open(fileobj=io.BytesIO(written(decoded(tar_of({"a": CSV}))))) as archive:
        assert [(entry.mtime, entry.uid, entry.uname) for entry in archive] == [(0, 0, "")]


def test_links_in_a_tar_follow_their_target():
    data = tar_of({MARKER: b"hello"}, [("soft", tarfile.SYMTYPE, MARKER), ("hard", tarfile.LNKTYPE, MARKER)])
    assert untarred(written(decoded(data), without(MARKER))) == dict.fromkeys(["xxxxxxxx", "soft", "hard"], b"hello")


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda d: zip_of({"a": d}), lambda d: tar_of({"a": d})]
)
def test_what_is_too_large_or_damaged_becomes_a_blank(pack):
    data, reading = pack(CSV * 9000), Reading("a")
    assert reading.take(reading.room - len(data) - 1000)
    assert "unpacks to more than" in reading.of_bytes(data).blanked
    damaged = decoded(data[: len(data) // 2], "a")
    assert damaged.blanked == "is damaged or encrypted"
    assert not holds(written(damaged), MARKER)


@pytest.mark.parametrize("parts", [["[Content_Types].xml", "ppt/a.xml"], ["mimetype", "META-INF/manifest.xml"]])
def test_an_office_document_is_no_plain_archive(parts):
    assert "office document" in decoded(zip_of(dict.fromkeys(parts, b"<a/>")), "a.bin").blanked


def test_containers_nest():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE people (name); INSERT INTO people VALUES ('Oyelaran')")
    found = decoded(gzip.compress(zip_of({"a.db": database.serialize()})), "a.zip.gz")
    mock = written(found, without(MARKER))
    database.deserialize(unzipped(gzip.decompress(mock))["a.db"])
    assert database.execute("SELECT * FROM people").fetchall() == [("xxxxxxxx",)]
    assert not holds(mock, MARKER)
