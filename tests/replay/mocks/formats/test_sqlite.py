import contextlib
import datetime as dt
import sqlite3
from decimal import Decimal

import pytest

from support.formats import decoded, without, written
from support.leaks import holds
from tracemask.replay.mocks.formats import Names, Parts, Table

MARKER = "Oyelaran"
SCRIPT = """
PRAGMA journal_mode = WAL; PRAGMA user_version = 7; PRAGMA secure_delete = OFF;
CREATE TABLE people (  -- asked for by Oyelaran
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT DEFAULT '--Oyelaran', /* Oyelaran */
    loud TEXT AS (upper(name)) STORED, balance REAL CHECK (balance >= 0), photo BLOB);
CREATE UNIQUE INDEX by_name ON people (name);
CREATE TABLE "Oyelaran ""x" (Oyelaran TEXT PRIMARY KEY, n INT REFERENCES people) STRICT, WITHOUT ROWID;
CREATE TABLE log (what);
CREATE VIEW rich AS SELECT name FROM people WHERE balance > 5;
CREATE TRIGGER noted AFTER INSERT ON people BEGIN INSERT INTO log VALUES ('Oyelaran'); END;
CREATE VIRTUAL TABLE notes USING fts5(body, tokenize = 'porter');
CREATE VIRTUAL TABLE old_notes USING fts4(body);
CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
INSERT INTO people VALUES (1, 'Oyelaran', 9.5, x'00ff'), (2, 'Ng', 0, NULL), (900, 'Oyelaran gone', 1, NULL);
DELETE FROM people WHERE id = 900;
INSERT INTO "Oyelaran ""x" VALUES ('Oyelaran', 44);
INSERT INTO notes (rowid, body) VALUES (2, 'Oyelaran was running');
INSERT INTO old_notes (rowid, body) VALUES (5, 'Oyelaran');
INSERT INTO boxes VALUES (1, 2, 3);
ANALYZE;
"""


@pytest.fixture
def opened(tmp_path):
    with contextlib.ExitStack() as stack:

        def connect(data):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mock"
            path.write_bytes(data)
            return stack.enter_context(contextlib.closing(sqlite3.connect(path)))

        yield connect


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "a.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(SCRIPT)
    return path.read_bytes()


def made(script):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.create_collation("own", lambda a, b: 0)
        database.executescript(script)
        return database.serialize()


def test_the_round_trip_answers_queries_alike(original, opened):
    before, after = opened(original), opened(written(decoded(original)))
    for query in [
        *(f"SELECT * FROM {name}" for name in ("people", '"Oyelaran ""x"', "log", "rich", "boxes")),
        "SELECT rowid, body FROM notes WHERE notes MATCH 'run'",
        "SELECT rowid FROM old_notes WHERE body MATCH 'oyelaran'",
        "SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name",
        *(f"PRAGMA {name}" for name in ("journal_mode", "user_version", "integrity_check")),
    ]:
        assert after.execute(query).fetchall() == before.execute(query).fetchall() != []
    with pytest.raises(sqlite3.IntegrityError, match="CHECK"):
        after.execute("UPDATE people SET balance = -1")


def test_the_writer_holds_nothing(original, opened):
    mock = written(decoded(original), without(MARKER))
    assert not any(holds(mock, form) for form in (MARKER, MARKER.upper(), MARKER.lower()))
    assert opened(mock).execute("SELECT seq FROM sqlite_sequence").fetchall() == [(2,)]
    assert mock == written(decoded(original), without(MARKER))
    assert not any("asked for" in sql for sql in decoded(original).content["schema"])


def test_odd_rows_are_written_or_left_out(original, opened):
    found = decoded(original)
    rows = [[3, "a", -1], [4, "a"], ["text", "b"], [5, dt.date(2020, 1, 2), Decimal("1.5"), 1 << 70, "extra"]]
    tables = Names(people=Table([["id", "name", "balance", "photo"], *rows], True), log=Table([], True))
    database = opened(found.write(Parts(schema=found.content["schema"], tables=tables)))
    assert database.execute("SELECT id, name, balance FROM people").fetchall() == [(3, "a", -1), (5, "2020-01-02", 1.5)]
    assert database.execute("SELECT * FROM log").fetchall() == []
    assert opened(found.write(Parts())).execute("SELECT * FROM sqlite_master").fetchall() == []


def test_text_that_is_not_utf8_still_fails_its_reader(opened):
    data = made("CREATE TABLE t (a); INSERT INTO t VALUES (CAST(x'5a6feb' AS TEXT))")
    with pytest.raises(sqlite3.OperationalError, match="Could not decode"):
        opened(written(decoded(data))).execute("SELECT * FROM t").fetchall()


def test_a_table_that_needs_the_applications_collation_keeps_its_rows(opened):
    data = made("PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (a COLLATE own); INSERT INTO t VALUES ('é')")
    database = opened(written(decoded(data)))
    assert database.execute("SELECT * FROM t, pragma_encoding").fetchall() == [("é", "UTF-16le")]


def test_a_masked_statement_reaches_no_file(original, tmp_path):
    decoded(original).write(Parts(schema=(f"ATTACH '{tmp_path}/other.db' AS o", "CREATE TABLE o.t (a)")))
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_read_becomes_a_blank(original):
    assert decoded(original[:5000]).blanked == "is damaged or encrypted"
    assert "virtual table" in decoded(made("CREATE VIRTUAL TABLE t USING fts3tokenize(simple)")).blanked
