import contextlib
import sqlite3
import textwrap

import pytest

from support.databases import PASSWORD, running_redis
from tracemask.recorder import record, workspace
from tracemask.recorder.outside.databases import _asking


@pytest.fixture
def db(project):
    with contextlib.closing(sqlite3.connect("shop.db")) as db:
        db.executescript(
            "CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT);"
            "INSERT INTO people VALUES (1, 'zq.marker@corp.example'), (2, NULL), (3, 'other.marker@corp.example');"
        )
        yield db


def steps(project, kind="sql"):
    return [step for step in project.read().steps if step.kind == kind]


def everything(project):
    return project.cli("show", "last", "--json").out + repr(
        [step.error and step.error.stored() for step in project.read().steps]
    )


def test_a_statement_is_a_step_with_its_rows(project, db):
    with record():
        db.execute("/* who */ select id, email FROM people WHERE id = ?", (2,))
    [step] = steps(project)
    assert step.name == "SELECT"
    assert step.input == {"statement": "/* who */ select id, email FROM people WHERE id = ?", "parameters": [2]}
    assert (step.output["columns"], step.output["rows"]) == (["id", "email"], [(2, None)])


def test_a_name_is_never_the_users_text(project, db):
    with record(), pytest.raises(sqlite3.OperationalError):
        db.execute("Marguerite has diabetes")
    assert [step.name for step in steps(project)] == ["statement"]
    assert project.read().run.failed_steps == 0


@pytest.mark.parametrize("place", [":memory:", "", "file:a?mode=memory", "workspace"])
def test_a_database_in_memory_or_the_workspace_makes_no_steps(project, place):
    with record():
        name = workspace() / "own.db" if place == "workspace" else place
        with contextlib.closing(sqlite3.connect(name, uri=True)) as db:
            assert db.execute("SELECT 1").fetchall() == [(1,)]
    assert steps(project) == []


def test_reading_ahead_is_bounded_by_size(project, db):
    with record():
        db.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT zeroblob(600000) FROM n").close()
    assert [len(step.output["rows"]) for step in steps(project)] == [2]


def test_past_the_limit_the_code_gets_its_rows_and_the_run_is_incomplete(project, db, monkeypatch):
    monkeypatch.setattr(_asking, "MOST_ROWS", 2500)
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4500) SELECT i FROM n"
    with record():
        assert [i for (i,) in db.execute(query)] == list(range(1, 4501))
    assert sum(len(step.output["rows"]) for step in steps(project) if step.output) == 2000
    assert project.read().run.incomplete


def test_what_is_not_captured_works_and_marks_the_run(project, postgres):
    import psycopg

    with psycopg.connect(postgres.url()) as db, record(), db.cursor().copy("COPY (SELECT 7) TO STDOUT") as copy:
        assert list(copy.rows()) == [("7",)]
    assert project.read().run.incomplete


def test_no_password_is_stored(project, postgres):
    import psycopg
    import psycopg2

    secrets = [f"Zq{n}-other-secret" for n in range(6)]
    with record():
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(postgres.url().replace(PASSWORD, secrets[0]))
        with contextlib.closing(psycopg2.connect(postgres.url())) as db, db.cursor() as cursor:
            for query, parameters in [
                (f"CREATE ROLE guest PASSWORD '{secrets[1]}' NONSENSE", None),
                ("ALTER ROLE nobody PASSWORD %s NONSENSE", [secrets[2]]),
                (f"SELECT dblink('host=db password={secrets[3]}', 'SELECT 1')", None),
                ("SELECT dblink(%(to)s, 'SELECT 1')", {"to": f"postgresql://app:{secrets[4]}@db/shop"}),
                (f"pragma key = '{secrets[5]}'", None),
            ]:
                with pytest.raises(psycopg2.Error):
                    cursor.execute(query, parameters)
                db.rollback()
    assert [step.name for step in steps(project)] == ["connect", "CREATE", "ALTER", "SELECT", "SELECT", "PRAGMA"]
    stored = everything(project)
    assert [secret for secret in (*secrets, PASSWORD) if secret in stored] == []


def test_no_redis_password_is_stored(project):
    import redis

    with running_redis() as url, redis.Redis.from_url(url) as client, record():
        client.config_get("requirepass")
        client.auth(PASSWORD)
        client.pipeline().config_set("masterauth", "Zq1-other-secret").execute()
        with pytest.raises(redis.ResponseError):
            client.execute_command("Marguerite")
    assert [step.name for step in steps(project, "redis")] == ["CONFIG", "AUTH", "pipeline", "command"]
    assert PASSWORD not in everything(project) and "other-secret" not in everything(project)


def write_agent(project, body, top="", decorator="@agent", main="main()"):
    text = """
import sqlite3
from tracemask.recorder import agent, tool

db = sqlite3.connect("shop.db")
{top}

@tool(rerun=True)
def work():
{body}

{decorator}
def main():
    return work()

if __name__ == "__main__":
    {main}
"""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    project.write("agent.py", text.format(top=top, body=body, decorator=decorator, main=main))


def test_a_twin_reproduces_a_null_column_and_the_write_happens_once(project, db):
    body = """
    db.execute("INSERT INTO people (email) VALUES ('sent@corp.example')")
    db.commit()
    return [email.upper() for (email,) in db.execute("SELECT email FROM people WHERE id < ?", (4,))]
    """
    write_agent(project, body)
    project.python("agent.py", status=1)
    masked = project.cli("replay", "last", "--as", "internal", "--json")
    assert masked.json["verdict"] == "reproduced" and "marker" not in masked.out
    write_agent(project, body.replace("email.upper()", "email and email.upper()"))
    assert project.cli("replay", "last", "--as", "internal", "--json").json["verdict"] == "fixed"
    assert db.execute("SELECT count(*) FROM people").fetchone() == (4,)


def test_an_iterator_of_parameters_is_executed_so_its_fix_is_seen(project, db):
    body = "db.executemany('DELETE FROM people WHERE id = ?', ((1 // n,) for n in (1, 0)))"
    write_agent(project, body)
    project.python("agent.py", status=1)
    assert project.cli("replay", "last", "--json").json["verdict"] == "reproduced"
    write_agent(project, body.replace("1 // n", "n"))
    assert project.cli("replay", "last", "--json", status=None).json["verdict"] in ("fixed", "unproven")


READ_AT_IMPORT = "EMAILS = db.execute('SELECT email FROM people').fetchall()"


def test_a_lower_run_gets_no_copy_of_what_was_read_at_import(project, db):
    write_agent(project, "return 1 / 0", READ_AT_IMPORT, "@agent(tier='public')")
    project.python("agent.py", status=1)
    assert "marker" not in everything(project)
    assert "lacks its answer" in project.cli("replay", "last", "--json", status=1).json["reason"]


def test_what_a_main_block_reads_between_runs_belongs_to_none(project, db):
    write_agent(project, "return 1", main="[main() for _ in db.execute('SELECT email FROM people')]")
    project.python("agent.py")
    assert steps(project) == []


def test_connections_from_before_our_import_are_noticed(project):
    project.write(
        "agent.py",
        """
        import sqlite3
        import sqlalchemy

        early = sqlite3.connect("shop.db")
        pools = [sqlalchemy.create_engine(url) for url in ("sqlite://", "sqlite:///shop.db")]
        for engine in pools:
            engine.connect().close()

        from tracemask.recorder import record

        for engine in pools:
            with record(engine.url.database or "memory"), engine.connect() as db:
                db.exec_driver_sql("SELECT 1")
        """,
    )
    assert "__main__.early is not captured" in project.python("agent.py").err
    runs = project.cli("sql", "SELECT name, incomplete FROM runs", "--json").json
    assert {run["name"]: run["incomplete"] for run in runs} == {"memory": False, "shop.db": True}
