"""Query times on a small store and on one a hundred times its size; and Spark's totals over the same files."""

import json
import statistics
import time

import duckdb
from _bench import folder_bytes, output, place, tracemask
from _stores import grow
from _tau import requests

from tracemask.recorder.store._compaction import compact
from tracemask.replay.query.sql._running import run_sql
from tracemask.replay.reader._listing import Filters
from tracemask.replay.reader._reader import Reader

_TOKENS = """
    SELECT model, started_at::DATE AS day, sum(input_tokens)::BIGINT AS input, sum(output_tokens)::BIGINT AS output
    FROM {} WHERE kind = 'model' GROUP BY ALL ORDER BY ALL"""
_SPARK = """
import json, sys
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
spark = builder.config("spark.driver.host", "127.0.0.1").config("spark.sql.session.timeZone", "UTC").getOrCreate()
for table in ("steps", "runs"):
    spark.read.parquet(f"data/{table}").createOrReplaceTempView(table)
print(json.dumps([[row.asDict() for row in spark.sql(query).collect()] for query in sys.argv[1:]]))
"""
_TOTALS = (
    "SELECT model, CAST(CAST(started_at AS DATE) AS STRING) AS day, CAST(sum(input_tokens) AS BIGINT) AS input, "
    "CAST(sum(output_tokens) AS BIGINT) AS output FROM steps WHERE kind = 'model' GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT count(*) AS runs, CAST(sum(total_tokens) AS BIGINT) AS tokens FROM runs",
)
_SETTINGS = {"TRACEMASK_STORE": "data", "TRACEMASK_KEYS": "keys"}


def _filled(bench, folder, options, steps):
    """A reader of a store with at least this many steps, and the runs in it that can be opened."""
    bodies, spans = requests(bench.runs)
    (folder / "spans.pb").write_bytes(b"".join(bodies))  # Protobuf messages merge when joined.
    tracemask(options, "init")
    tracemask(options, "import", "spans.pb", "--tier", "restricted")
    reader = Reader.open(folder / "data", folder / "keys")
    originals = reader.runs()
    grow(reader.store, -(-steps // spans) * len(originals))
    return reader, originals


def _questions(reader, originals):
    runs = [run.run_id for run in originals[:15]]
    ids = [next(step.response_id for step in reader.skeleton(run).steps if step.response_id) for run in runs]

    def latest(_):
        assert len(reader.runs(limit=50)) == 50

    def one_run(turn):
        assert reader.read(runs[turn][:8]).steps[0].input

    def request_id(turn):
        assert [run.run_id for run in reader.runs(Filters(request_id=ids[turn]))] == [runs[turn]]

    return {"latest 50 runs": latest, "one run, opened and audited": one_run, "a request id": request_id}


def _in_turns(functions, rounds):
    """Each function's median time in milliseconds. They take turns, so that a busy machine slows all alike."""
    times = [[] for _ in functions]
    for turn in range(rounds):
        for function, own in zip(functions, times, strict=True):
            start = time.perf_counter()
            function(turn)
            own.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(own) for own in times]


def queries(bench):
    few, many = (10_000, 100_000) if bench.quick else (100_000, 10_000_000)
    with place(**_SETTINGS) as small, place(**_SETTINGS) as large:
        stores = _filled(bench, *small, few), _filled(bench, *large, many)
        on_small, on_large = (_questions(*store) for store in stores)
        for name in on_small:
            before, after = _in_turns([on_small[name], on_large[name]], 15)
            ours = f"{after:.0f} ms ({after / before:.1f}x)"
            others = f"{before:.0f} ms on {few:,} steps"
            bench.report(f"{name}, on {many:,} steps", ours, others, "at most 3x", after <= 3 * before)
        _aggregate(bench, stores[1][0], large[0] / "data", many)
        sizes = {path.name: folder_bytes(path) for path in (large[0] / "data").iterdir() if path.is_dir()}
        print(f"Bytes on {many:,} steps: {sizes}, in {len(list(large[0].rglob('*.parquet')))} parts.\n")


def _aggregate(bench, reader, store, steps):
    compact(reader.store)
    answers = {}

    def ours(_):
        answers["ours"] = run_sql(reader, _TOKENS.format("steps")).to_pylist()

    def plain(_):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            answers["plain"] = connection.sql(_TOKENS.format(f"'{store}/steps/*.parquet'")).to_arrow_table().to_pylist()

    mine, theirs = _in_turns([ours, plain], 7)
    assert answers["ours"] == answers["plain"]
    bench.report(
        f"tokens by model and day, on {steps:,} steps",
        f"{mine:.0f} ms ({mine / theirs:.2f}x)",
        f"plain DuckDB on the same files {theirs:.0f} ms",
        "at most 1.5x",
        mine <= 1.5 * theirs,
    )


def spark(bench):
    if not bench.python("spark"):
        return
    with place(**_SETTINGS) as (folder, options):
        _filled(bench, folder, options, 10_000 if bench.quick else 100_000)
        ours = [json.loads(tracemask(options, "sql", query, "--json")) for query in _TOTALS]
        options["env"]["PYSPARK_PYTHON"] = bench.python("spark")
        theirs = json.loads(output([bench.python("spark"), "-c", _SPARK, *_TOTALS], options).splitlines()[-1])
    texts = [f"{totals[0]['tokens']:,} tokens on {len(days)} days" for days, totals in (ours, theirs)]
    bench.report("token totals from the Parquet files", texts[0], {"spark": texts[1]}, "the same", ours == theirs)
