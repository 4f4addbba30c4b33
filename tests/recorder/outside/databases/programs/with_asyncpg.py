from harness import URL, agent, case, caught_async, run_cases, said  # isort: skip

import asyncio
import contextlib
import json

import asyncpg


@contextlib.asynccontextmanager
async def connected(**options):
    connection = await asyncpg.connect(URL, **options)
    try:
        yield connection
    finally:
        await connection.close()


@case
async def fetches():
    async with connected() as db:
        rows = await db.fetch("SELECT * FROM people WHERE id >= $1 ORDER BY id", 1)
        one, none = await db.fetchrow("SELECT name FROM people ORDER BY id"), await db.fetchrow("SELECT 1 WHERE false")
        many = await db.fetch("SELECT generate_series(1, 2500)")
        return rows, isinstance(one, asyncpg.Record), one["name"], none, await db.fetchval("SELECT 2"), len(many)


@case
async def prepared():
    async with connected() as db:
        query = await db.prepare("SELECT name FROM people WHERE id = $1")
        names = [attribute.name for attribute in query.get_attributes()]
        return names, await query.fetchval(1), await query.fetch(2), query.get_statusmsg()


@case
async def own_records_and_codecs():
    class Dotted(asyncpg.Record):
        def __getattr__(self, name):
            return self[name]

    async with connected(record_class=Dotted) as db:
        await db.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
        row = await db.fetchrow("SELECT extra, 'glad'::mood AS mood FROM people WHERE id = 1")
        return row.extra, dict(row)


@case
async def driver_types():
    async with connected() as db:
        row = await db.fetchrow("SELECT '10.0.0.1'::inet, '10.0.0.0/8'::cidr, int4range(1, 5), 'empty'::daterange")
        return row, await db.fetchval("SELECT $1::inet", row[0])


@case
async def writes():
    async with connected() as db, db.transaction():
        status = await db.execute("UPDATE people SET owed = $1 WHERE id < 3", 5)
        async with db.transaction():
            await db.executemany("INSERT INTO people (name) VALUES ($1)", iter([("Dee",), ("Eve",)]))
        ids = await db.fetchmany("INSERT INTO people (name) VALUES ($1) RETURNING id", [("Fay",), ("Gus",)])
        return status, ids, await db.execute("DELETE FROM orders"), db.is_in_transaction()


@case
async def errors():
    async with connected() as db:
        error = await caught_async(db.execute("INSERT INTO people (name) VALUES ($1)", "Ana"))
        early = await caught_async(db.prepare("SELECT nothing"))
        late = await caught_async(db.fetch("SELECT pg_sleep(5)", timeout=0.05))
    refused = await caught_async(asyncpg.connect("postgresql://nobody@127.0.0.1:1/none"))
    return said(error), error.sqlstate, error.constraint_name, said(early), said(late), said(refused)


@case
async def on_the_server():
    async with connected() as db, db.transaction():
        cursor = await db.cursor("SELECT generate_series(1, 6)")
        return await cursor.fetch(2), [row async for row in db.cursor("SELECT generate_series(1, 5)", prefetch=2)]


@case
async def from_a_pool():
    async with asyncpg.create_pool(
        URL, min_size=1, max_size=2, init=lambda db: db.execute("SET work_mem = 1000")
    ) as pool:
        query = "SELECT name, pg_sleep(0.02 / $1::int) FROM people WHERE id = $1"
        return await asyncio.gather(*(pool.fetchval(query, number) for number in (1, 2, 3)))


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
