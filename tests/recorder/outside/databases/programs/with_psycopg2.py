from harness import URL, agent, case, caught, run_cases, said  # isort: skip

import asyncio

import psycopg2
from psycopg2 import errors, extras, sql
from psycopg2.pool import ThreadedConnectionPool

db = psycopg2.connect(URL)
extras.register_uuid(conn_or_curs=db)
pool = ThreadedConnectionPool(1, 2, URL, cursor_factory=extras.RealDictCursor)


def run(query, parameters=None, **options):
    cursor = db.cursor(**options)
    cursor.execute(query, parameters)
    return cursor


NAMES = dict(run("SELECT id, name FROM people"))


@case
def read_at_import():
    return NAMES


@case
def fetches():
    cursor = run("SELECT id, name, owed, born, extra FROM people WHERE id >= %s ORDER BY id", (1,))
    about = [(column.name, column.type_code) for column in cursor.description], cursor.rowcount, cursor.statusmessage
    photo = run("SELECT photo FROM people WHERE id = 1").fetchone()[0].tobytes()
    return about, cursor.fetchone(), cursor.fetchmany(1), list(cursor), cursor.fetchone(), photo


@case
def cursor_factories():
    query = sql.SQL("SELECT {} FROM people WHERE name = {}").format(sql.Identifier("id"), sql.Literal("Ana"))
    kinds = extras.DictCursor, extras.RealDictCursor, extras.NamedTupleCursor
    return [(run(query, cursor_factory=kind).fetchall(), list(run(query, cursor_factory=kind))) for kind in kinds]


@case
def many_rows():
    cursor = run("SELECT generate_series(1, 2500)")
    return cursor.rowcount, cursor.fetchone(), cursor.fetchall()[-1], run("SELECT 1 WHERE false").fetchall()


@case
def driver_types():
    return run("SELECT '10.0.0.1'::inet, '10.0.0.0/8'::cidr, int4range(1, 5), 'empty'::daterange").fetchall()


@case
def writes():
    with db, db.cursor() as cursor:
        cursor.execute("UPDATE people SET extra = %s WHERE id < 3", [extras.Json({"a": 1})])
        updated = cursor.rowcount, said(caught(cursor.fetchone)), db.status
        cursor.executemany("INSERT INTO people (name) VALUES (%s)", [("Dee",), ("Eve",)])
        count = cursor.rowcount
        query = "INSERT INTO people (name, owed) VALUES %s RETURNING id"
        ids = extras.execute_values(cursor, query, [("Zoë O'Neil", None), ("Gus", 2)], fetch=True)
    return updated, count, ids, db.status, cursor.closed


@case
def failures():
    error = caught(run, "INSERT INTO people (name) VALUES ('Ana')")
    db.rollback()
    run("INSERT INTO orders VALUES (99)")
    late, refused = caught(db.commit), caught(psycopg2.connect, "postgresql://nobody@127.0.0.1:1/none")
    return (
        said(error),
        error.pgcode,
        error.diag.constraint_name,
        isinstance(error, errors.UniqueViolation),
        said(late),
        said(refused),
    )


@case
def on_the_server():
    found = []
    for kind in (None, extras.RealDictCursor, extras.DictCursor, extras.NamedTupleCursor):
        with run("SELECT generate_series(1, 6) AS n", name="stream", cursor_factory=kind) as cursor:
            cursor.itersize = 2
            found.append((cursor.fetchone(), cursor.fetchmany(2), list(cursor)))
    return found


@case
def from_a_pool():
    connection = pool.getconn()
    cursor = connection.cursor()
    cursor.callproc("upper", ["a"])
    pool.putconn(connection)
    return cursor.fetchall()


@case
def a_lost_connection():
    error = caught(run, "SELECT pg_terminate_backend(pg_backend_pid())")
    return said(error), db.closed, said(caught(db.cursor)), said(caught(db.commit))


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
