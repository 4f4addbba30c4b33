"""A query opens and audits the runs that it selects, and gives what it would give with all of them open."""

import contextlib

import duckdb
import pytest

from support.project import Project
from tracemask.recorder import record, tool
from tracemask.recorder.store import compact
from tracemask.replay import sql
from tracemask.replay.reader import Reader
from tracemask.schemas import BadInput

RUNS = {"a": ("public", "look"), "b": ("internal", "pay"), "c": ("internal", "look"), "d": ("restricted", "pay")}
ALL = "abcd"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Each run's id by its name. The tool `pay` fails."""
    with pytest.MonkeyPatch.context() as patch:
        project, ids = Project(tmp_path_factory.mktemp("sql"), patch), {}
        for name, (tier, step) in RUNS.items():
            with contextlib.suppress(KeyError), record(name, tier=tier) as run:
                ids[name] = run.id
                tool(name=step)(lambda step, order: {"look": f"found {order}"}[step])(step, f"order-{name}")
        compact(project.reader().store)
        yield ids


@pytest.fixture(scope="module")
def all_open(recorded):
    """Plain DuckDB, with every row."""
    with duckdb.connect() as connection:
        for view in ("runs", "payloads"):
            connection.register(view, sql(f"FROM {view}"))
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


def opened_by(query, ids, clearance=None):
    """The query's rows, and the names of the runs that were audited as read."""
    names, read, entry = {run_id: name for name, run_id in ids.items()}, [], Reader._entry

    def noting(reader, action, run, **fields):
        read.extend([names[run.run_id]] if action == "read" else [])
        return entry(reader, action, run, **fields)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "_entry", noting)
        rows = sql(query.format(**ids), clearance=clearance).to_pylist()
    return sorted(map(str, rows)), "".join(sorted(read))


@pytest.mark.parametrize(
    ("query", "opened"),
    [
        ("SELECT 'payloads' AS payloads FROM runs -- payloads", ""),
        ("DESCRIBE payloads", ""),
        ("SELECT column_name FROM duckdb_columns() WHERE table_name = 'payloads'", ""),
        ("WITH payloads AS (SELECT 1) FROM payloads", ""),
        ("FROM PayLoads WHERE run_id = '{b}' AND input LIKE '%order%'", "b"),
        ("FROM payloads WHERE (name = 'pay' AND error IS NOT NULL) OR (run_id = '{a}' AND output > '')", "abd"),
        ("FROM payloads WHERE run_id = '{a}' OR error LIKE '%pay%'", ALL),
        ("FROM payloads WHERE NOT (run_id = '{a}' AND error IS NULL)", ALL),
        ("FROM payloads JOIN runs r USING (run_id) WHERE r.status = 'error' AND tier = 'internal'", "b"),
        ("FROM runs r, payloads p WHERE p.run_id = r.run_id AND r.name = 'c'", "c"),
        ("FROM runs r JOIN payloads p ON p.input LIKE '%order-b%' WHERE r.name = 'c'", ALL),
        ("FROM payloads p, json_each(p.input) WHERE p.run_id = '{c}' AND key = 'order'", "c"),
        ("FROM payloads WHERE run_id IN (FROM runs SELECT run_id ORDER BY started_at DESC LIMIT 2)", "cd"),
        ("WITH runs AS (FROM runs WHERE name = 'a') FROM runs JOIN payloads USING (run_id)", "a"),
        ("WITH x AS (FROM payloads WHERE run_id = '{a}') FROM x JOIN payloads USING (kind)", ALL),
        ("FROM payloads WHERE run_id = '{a}' UNION ALL FROM payloads WHERE run_id = '{d}'", "ad"),
        ("FROM payloads x JOIN payloads y USING (run_id) WHERE x.name = 'look' AND y.error IS NULL", "ac"),
        ("FROM runs r LEFT JOIN payloads p USING (run_id) WHERE r.name < 'c' AND p.step_id IS NULL", "ab"),
        ("FROM payloads p LEFT JOIN runs r ON r.run_id = p.run_id AND r.name = 'a' WHERE p.name = 'pay'", "bd"),
        ("FROM runs r FULL JOIN payloads p USING (run_id) WHERE p.step_id IS NULL", ALL),
        ("FROM payloads p WHERE p::VARCHAR LIKE '%order-c%'", ALL),
        ("FROM payloads WHERE concat(*COLUMNS(*)) LIKE '%order-c%'", ALL),
        ("FROM payloads p(a, b, c, d, name) WHERE name LIKE '%order-c%'", ALL),
        ("FROM payloads WHERE random() < 2 AND kind = 'tool' AND name = 'look'", "ac"),
        ("FROM runs r WHERE EXISTS (FROM payloads p WHERE p.run_id = r.run_id AND p.name = 'pay')", "bd"),
        ("SELECT output FROM payloads JOIN runs USING (run_id) WHERE kind = 'tool' ORDER BY started_at LIMIT 1", "a"),
        ("SELECT count(*) FROM payloads LIMIT 1", ALL),
        ("SELECT input AS name FROM payloads WHERE kind = 'tool' ORDER BY name DESC LIMIT 1", ALL),
        ("FROM payloads WHERE input LIKE '%order-c%' LIMIT 1", ALL),
        ("FROM query_table('payloads')", ALL),
        ("PIVOT payloads ON kind USING count(input) GROUP BY name", ALL),
    ],
)
def test_a_query_opens_what_it_selects(recorded, all_open, query, opened):
    expected = all_open.sql(query.format(**recorded)).to_arrow_table().to_pylist()
    assert opened_by(query, recorded) == (sorted(map(str, expected)), opened)


def test_a_run_above_the_clearance_is_neither_opened_nor_counted_in_a_limit(recorded):
    assert opened_by("SELECT input FROM payloads WHERE run_id = '{d}'", recorded, "internal") == ([], "")
    last = "SELECT output FROM payloads JOIN runs USING (run_id) WHERE kind = 'tool' ORDER BY started_at DESC LIMIT 1"
    assert opened_by(last, recorded, "internal") == ([str({"output": '"found order-c"'})], "c")


def test_what_is_not_selected_is_not_there_to_be_reached_another_way(recorded):
    hidden = "FROM payloads WHERE run_id = '{a}' AND (SELECT bool_or(input LIKE '%order-d%') FROM temp.main.payloads)"
    rows, read = opened_by(hidden, recorded)
    assert rows and read == ALL
    assert opened_by("FROM query_table('pay' || 'loads')", recorded) == ([], "")


def test_the_audit_trail_has_the_reads_and_a_mistake_has_none(recorded):
    def reads():
        return sql("SELECT run_id FROM audit WHERE action = 'read' ORDER BY time")["run_id"].to_pylist()

    before = reads()
    with pytest.raises(BadInput, match="inptu"):
        sql("SELECT inptu FROM payloads")
    sql(f"FROM payloads WHERE run_id = '{recorded['c']}'")
    assert reads() == [*before, recorded["c"]]
