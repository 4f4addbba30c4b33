"""What a recorded query adds, in bare OpenTelemetry SDK spans. Run as a script, it is the process that is measured."""

import asyncio
import contextlib
import functools
import json
import sqlite3
import statistics
import sys
import time

from _bench import HERE, output, place

TABLE = "CREATE TABLE orders (id integer, customer text, status text, total numeric(8, 2), placed date)"
FILL = "INSERT INTO orders VALUES " + ", ".join(
    f"({n}, 'customer{n}@example.com', 'shipped', {n * 13}.25, '2026-03-{n:02}')" for n in range(1, 11)
)
QUERY = "SELECT id, customer, status, total, placed FROM orders WHERE id > "
_MEASURES = (
    "what recording adds to a ten-row query, in bare SDK spans",
    "the same, against what a bare span adds beside each query",
)


def cost(bench):
    sys.path.append(str(HERE.parent / "tests"))
    from support.databases import running_postgres

    with running_postgres() as server, place() as (_, options):
        url = server.new_database(f"{TABLE}; {FILL}")
        found = json.loads(output([sys.executable, __file__, url, 100 if bench.quick else 1000], options))
    for way, measure in enumerate(_MEASURES):
        spans = {driver: ratios[way] for driver, ratios in found.items()}
        text = "; ".join(f"{driver} {count:.1f}" for driver, count in spans.items())
        bench.report(measure, text, "the unpatched driver", "at most 2", max(spans.values()) <= 2)


# Each of these gives a query as it is recorded, and the same query past our patches.


async def with_sqlite3(url):
    sqlite3.connect("shop.db").executescript(f"{TABLE}; {FILL}")
    connections = sqlite3.connect("shop.db"), sqlite3.Connection("shop.db")
    return [lambda db=db: db.execute(QUERY + "?", (0,)).fetchall() for db in connections]


async def with_psycopg(url):
    import psycopg

    db = psycopg.connect(url)
    ways = psycopg.Cursor.execute, psycopg.Cursor.execute.__wrapped__
    return [lambda execute=execute: execute(db.cursor(), QUERY + "%s", (0,)).fetchall() for execute in ways]


async def with_psycopg2(url):
    import psycopg2

    def query(db):
        cursor = db.cursor()
        cursor.execute(QUERY + "%s", (0,))
        return cursor.fetchall()

    return [functools.partial(query, db) for db in (psycopg2.connect(url), psycopg2.extensions.connection(url))]


async def with_asyncpg(url):
    import asyncpg

    db, plain = await asyncpg.connect(url), await asyncpg.connect(url)
    plain._protocol.bind_execute = plain._protocol.bind_execute.__wrapped__
    return [functools.partial(connection.fetch, QUERY + "$1", 0) for connection in (db, plain)]


async def timed(call, calls, block=contextlib.nullcontext):
    """In this thread's CPU time, which leaves out the wait for the server."""
    with block():
        start = time.thread_time()
        for _ in range(calls):
            if asyncio.iscoroutine(result := call()):
                await result
        return time.thread_time() - start


async def measure(url, calls):
    from _caller import ROUNDS, bare

    from tracemask.recorder import record
    from tracemask.recorder.store._upkeep import wait_for_upkeep

    span, found = functools.partial(bare(), "direct flights from JFK to SEA", 1), {}
    for driver in (with_sqlite3, with_psycopg, with_psycopg2, with_asyncpg):
        recorded, plain = await driver(url)
        ratios = []
        for _ in range(ROUNDS):
            ours = await timed(recorded, calls, record)
            wait_for_upkeep()
            query, alone = await timed(plain, calls), await timed(span, calls)
            both = await timed(lambda plain=plain: (span(), plain())[1], calls)
            ratios.append(((ours - query) / alone, (ours - query) / (both - query)))
        found[driver.__name__.removeprefix("with_")] = list(map(statistics.median, zip(*ratios, strict=True)))
    print(json.dumps(found))


if __name__ == "__main__":
    asyncio.run(measure(sys.argv[1], int(sys.argv[2])))
