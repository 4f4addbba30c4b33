"""Each program must do the same without tracemask, while it is recorded, and in a replay that has no database."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from support.databases import PASSWORD, running_redis

PROGRAMS = Path(__file__).with_name("programs")
SQLITE = """
    CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT UNIQUE, owed NUMERIC, photo BLOB);
    INSERT INTO people VALUES (1, 'Ana', 1.5, x'00ff'), (2, 'Ben', NULL, NULL), (3, 'Cy', 0, NULL);
"""
POSTGRES = """
    CREATE TYPE mood AS ENUM ('glad');
    CREATE TABLE people (id serial PRIMARY KEY, name text UNIQUE, owed numeric, born date, photo bytea, extra jsonb);
    CREATE TABLE orders (person int REFERENCES people DEFERRABLE INITIALLY DEFERRED);
    INSERT INTO people (name, owed, born, photo, extra)
    VALUES ('Ana', 1.50, '1990-01-02', '\\x00ff', '{"k": [1]}'),
        ('Ben', NULL, NULL, NULL, NULL), ('Cy', 0, NULL, NULL, NULL);
"""


def check(project, program, new_url):
    shutil.copy(PROGRAMS / "harness.py", project.folder)
    shutil.copy(PROGRAMS / program, project.folder)
    project.cli("init")
    results = []
    for arguments in (["plain"], []):
        project.write("url", new_url())
        with sqlite3.connect("shop.db") as db:
            db.executescript(SQLITE)
        db.close()
        assert project.python(program, *arguments).err == ""
        results.append(json.loads(Path("results.json").read_text()))
        Path("shop.db").unlink()
    assert results[1] == results[0]
    Path("url").unlink()

    recording = project.read()
    assert not recording.run.incomplete and not recording.run.failed_steps
    assert PASSWORD not in project.cli("show", "last", "--json").out
    replay = project.cli("replay", "last", "--json", status=None).json
    assert replay["verdict"] == "reproduced", f"{replay['reason']} {replay['steps'][0]['error']}"
    assert replay["steps"][0]["output"] == results[0]
    assert [step for step in replay["steps"] if step["difference"] and step["kind"] != "tool"] == []
    assert not Path("shop.db").exists()


def test_sqlite(project):
    check(project, "with_sqlite.py", lambda: "")


@pytest.mark.parametrize("library", ["psycopg", "psycopg2", "asyncpg", "sqlalchemy"])
def test_postgres(project, postgres, library):
    check(project, f"with_{library}.py", lambda: postgres.new_database(POSTGRES))


def test_redis(project):
    import redis

    def fresh():
        with redis.Redis.from_url(url) as client:
            client.script_flush()
        return url

    with running_redis() as url:
        check(project, "with_redis.py", fresh)
