from harness import agent, case, caught, run_cases, said  # isort: skip

import asyncio
import sqlite3

import aiosqlite

db = sqlite3.connect("shop.db")
db.execute("CREATE TABLE IF NOT EXISTS notes (text)")
NAMES = dict(db.execute("SELECT id, name FROM people"))


@case
def read_at_import():
    return NAMES


@case
def fetches():
    cursor = db.execute("SELECT id, name, photo FROM people WHERE id >= ? ORDER BY id", (1,))
    return cursor.description, cursor.rowcount, cursor.fetchone(), cursor.fetchmany(1), list(cursor), cursor.fetchone()


@case
def rows_by_name():
    cursor = db.cursor()
    cursor.row_factory = sqlite3.Row
    return [dict(row) for row in cursor.execute('SELECT name AS "a ""b" FROM people WHERE id < :n', {"n": 3})]


@case
def own_classes():
    class Counting(sqlite3.Cursor):
        def fetchall(self):
            return len(super().fetchall())

    class Mine(sqlite3.Connection):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.execute("PRAGMA foreign_keys = ON")

    sqlite3.register_converter("loud", lambda raw: raw.decode().upper())
    mine = sqlite3.connect("file:shop.db?mode=ro", uri=True, factory=Mine, detect_types=sqlite3.PARSE_COLNAMES)
    count = mine.cursor(Counting).execute("SELECT 1 FROM people").fetchall()
    return isinstance(mine, Mine), count, mine.execute('SELECT name AS "n [loud]" FROM people').fetchall()


@case
def writes():
    with db:
        cursor = db.execute("INSERT INTO people (name) VALUES (?)", ["Dee"])
        during = db.in_transaction
    changed = db.executemany(
        "INSERT INTO notes VALUES (?)", ((name,) for (name,) in db.execute("SELECT name FROM people"))
    )
    returned = db.execute("UPDATE people SET owed = 1 WHERE id < 3 RETURNING id").fetchall()
    db.rollback()
    db.executescript("DELETE FROM notes; DELETE FROM notes")
    return cursor.lastrowid, cursor.rowcount, during, changed.rowcount, returned, db.in_transaction


@case
def errors():
    error = caught(db.execute, "INSERT INTO people (name) VALUES ('Ana')")
    db.rollback()
    missing = caught(sqlite3.connect, "/nowhere/shop.db")
    return (
        said(error),
        error.sqlite_errorname,
        error.sqlite_errorcode,
        isinstance(error, sqlite3.IntegrityError),
        said(missing),
    )


@case
def an_error_comes_at_its_row():
    cursor = db.execute("SELECT json(iif(id = 3, '{', '1')) FROM people ORDER BY id")
    return cursor.fetchone(), said(caught(cursor.fetchall))


@case
def an_endless_result():
    cursor = db.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n")
    last = cursor.fetchmany(2500)[-1]
    cursor.close()
    return last, said(caught(cursor.fetchone))


@case
def a_closed_connection():
    other = sqlite3.connect("shop.db")
    cursor = other.execute("SELECT id FROM people")
    other.close()
    return said(caught(cursor.fetchone)), said(caught(cursor.fetchall))


@case
async def in_a_thread():
    async with aiosqlite.connect("shop.db") as other, other.execute("SELECT name FROM people") as cursor:
        return await cursor.fetchall()


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
