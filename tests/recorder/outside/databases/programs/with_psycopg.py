from harness import URL, agent, case, caught, caught_async, run_cases, said  # isort: skip

import asyncio

import psycopg
from psycopg import sql
from psycopg.rows import dict_row, namedtuple_row
from psycopg.types.json import Jsonb
from psycopg_pool import AsyncConnectionPool, ConnectionPool

db = psycopg.connect(URL)
pool = ConnectionPool(
    URL,
    min_size=1,
    open=True,
    check=ConnectionPool.check_connection,
    configure=lambda c: c.execute("SET work_mem = 1000") and c.commit(),
)
NAMES = dict(db.execute("SELECT id, name FROM people"))


@case
def read_at_import():
    return NAMES


@case
def fetches():
    cursor = db.execute("SELECT * FROM people WHERE id >= %s ORDER BY id", (1,))
    about = [(column.name, column.type_code) for column in cursor.description], cursor.rowcount, cursor.statusmessage
    return about, cursor.fetchone(), cursor.fetchmany(1), list(cursor), cursor.fetchone()


@case
def row_factories():
    query = sql.SQL("SELECT {} FROM people WHERE name = {}").format(sql.Identifier("id"), sql.Literal("Ana"))
    return [db.cursor(row_factory=rows).execute(query).fetchall() for rows in (dict_row, namedtuple_row)]


@case
def many_rows_and_results():
    cursor = db.execute("SELECT generate_series(1, 2500); SELECT 'next'")
    return cursor.rowcount, cursor.fetchall()[-1], cursor.nextset(), cursor.fetchall()


@case
def driver_types_and_merged_parameters():
    cursor = psycopg.ClientCursor(db)
    return cursor.execute(
        "SELECT '10.0.0.1'::inet, '10.0.0.0/8'::cidr, int4range(1, 5), 'empty'::daterange"
    ).fetchall(), cursor.mogrify("SELECT %s", ["O'Neil"])


@case
def writes():
    db.commit()
    cursor = db.cursor()
    with db.transaction():
        cursor.execute("UPDATE people SET extra = %s WHERE id < 3", [Jsonb({"a": 1})])
        updated = cursor.rowcount, cursor.statusmessage, said(caught(cursor.fetchone))
        with db.transaction():
            cursor.executemany("INSERT INTO people (name) VALUES (%s)", iter([("Dee",), ("Eve",)]))
    inserted = cursor.rowcount, db.info.transaction_status
    cursor.executemany("INSERT INTO people (name) VALUES (%s) RETURNING id", [("Fay",), ("Gus",)], returning=True)
    return updated, inserted, [one.fetchone() for one in cursor.results()], db.info.transaction_status


@case
def errors():
    error = caught(db.execute, "INSERT INTO people (name) VALUES ('Ana')")
    state = db.info.transaction_status
    db.rollback()
    refused = caught(psycopg.connect, "postgresql://nobody@127.0.0.1:1/none")
    return said(error), error.sqlstate, error.diag.constraint_name, state, said(refused), refused.diag.sqlstate


@case
def a_commit_that_fails():
    def insert():
        with db.transaction():
            db.execute("INSERT INTO orders VALUES (99)")

    return said(caught(insert)), db.info.transaction_status, db.commit()


@case
def on_the_server():
    with db.cursor("stream") as cursor:
        cursor.itersize = 2
        cursor.execute("SELECT generate_series(1, 6) AS n")
        return cursor.description[0].name, cursor.fetchone(), list(cursor)


@case
def from_a_pool():
    with pool.connection() as connection:
        return connection.execute("SELECT count(*) FROM people").fetchone()


@case
async def concurrently():
    async def name(pool, number):
        async with pool.connection() as connection, connection.transaction():
            cursor = await connection.execute(
                "SELECT name, pg_sleep(0.02 / %(n)s) FROM people WHERE id = %(n)s", {"n": number}
            )
            return (await cursor.fetchone())[0]

    async with AsyncConnectionPool(URL, min_size=2, open=False) as pool:
        return await asyncio.gather(*(name(pool, number) for number in (1, 2, 3)))


@case
async def asynchronously():
    async with await psycopg.AsyncConnection.connect(URL, row_factory=dict_row) as connection:
        async with connection.cursor("stream") as cursor:
            await cursor.execute("SELECT id FROM people ORDER BY id")
            rows = [row async for row in cursor]
        return rows, said(await caught_async(connection.execute("SELECT nothing")))


@case
def a_lost_connection():
    error = caught(db.execute, "SELECT pg_terminate_backend(pg_backend_pid())")
    pool.close()
    return said(error), db.broken, said(caught(db.execute, "SELECT 1"))


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
