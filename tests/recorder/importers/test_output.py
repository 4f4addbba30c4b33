"""Out again: OTLP, query results as files, and Arrow tables."""

import csv
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow.parquet as pq
import pytest

from support.intake import Collector, agent, chat, envelope, imported, span, tool
from support.leaks import files_holding, holds
from tracemask import replay
from tracemask.replay.reader._reader import Reader
from tracemask.schemas._messages import message

MARKER = "Zq7marker4815162342"


@pytest.fixture
def run(project):
    asked = chat((56, 5), gen_ai__input__messages=[message("user", f"Find {MARKER}")])
    spans = [span(1, None, agent()), span(2, 1, asked), span(3, 1, tool("lookup", f"Error: no {MARKER}"))]
    return imported(project, envelope(*spans), "--tier", "restricted")[0]


def destination(project, tier, **place):
    [(kind, where)] = place.items()
    with open(project.reader().store.keyring.folder / "policy.toml", "a") as policy:
        policy.write(f'\n[destinations.out]\ntier = "{tier}"\n{kind} = "{where}"\n')


@pytest.fixture
def back_end():
    """Answers with the statuses in `replies`, then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.replies.pop(0) if server.replies else 200)
            for name, value in {"content-length": "0", "retry-after": "0", "location": "/elsewhere"}.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_twin_reaches_another_back_end_with_its_tree_and_totals_and_no_payload(project, run):
    other = project.root / "other"
    with Collector("--tier", "public", TRACEMASK_STORE=str(other)) as collector:
        destination(project, "internal", otlp=collector.url)
        assert "1 as twins" in project.cli("send", "--failed", "--to", "out", "--as", "internal").out
    copy = Reader.open(other).read("last")
    assert [(d, s.name, s.status) for d, s in copy.tree()] == [(d, s.name, s.status) for d, s in run.tree()]
    assert (copy.run.total_tokens, copy.steps[0].meta["attributes"]["tracemask.view"]) == (61, "twin")
    assert copy.steps[2].output.startswith("Error")
    assert not holds(repr([(s.input, s.output, s.meta, s.error and s.error.message) for s in copy.steps]), MARKER)


def test_an_unnamed_url_gets_skeletons_and_nothing_more(project, run, back_end, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=on%20call")
    for tier in ("internal", "restricted"):
        project.cli("send", "last", "--to", back_end.url, "--as", tier, status=3)
    assert back_end.received == []
    back_end.replies.append(503)
    assert "1 as skeletons" in project.cli("send", "last", "--to", back_end.url).out
    _, (path, headers, body) = back_end.received
    assert (path, headers["x-team"], holds(body, "lookup"), holds(body, MARKER)) == (
        "/v1/traces",
        "on call",
        True,
        False,
    )
    decisions = project.cli("sql", "SELECT decision FROM audit WHERE action = 'export' ORDER BY time", "--json").json
    assert [row["decision"] for row in decisions] == ["refused", "refused", "allowed"]


def test_a_redirect_is_not_followed(project, run, back_end):
    back_end.replies.append(307)
    assert "HTTP status 307" in project.cli("send", "--all", "--to", back_end.url, status=2).err
    assert len(back_end.received) == 1


def test_a_folder_gets_otlp_files(project, run):
    destination(project, "restricted", folder=project.root / "out")
    project.cli("send", "last", "--to", "out", "--as", "restricted")
    [copy] = imported(project, (project.root / "out" / f"{run.run.run_id}.otlp.pb").read_bytes())
    assert [(s.name, s.input, s.output) for s in copy.steps] == [(s.name, s.input, s.output) for s in run.steps]


def test_in_csv_text_stays_text(project, run):
    query = """SELECT '=1+1' AS "=a", ' @x' b, -5 c, '-5' d, 'say "a,b"\nnow' e, NULL f, '' g, [1, 2] h, 1 c"""
    out = project.cli("sql", query, "--csv").out
    assert list(csv.reader(io.StringIO(out))) == [
        ["'=a", "b", "c", "d", "e", "f", "g", "h", "c_1"],
        ["'=1+1", "' @x", "-5", "'-5", 'say "a,b"\nnow', "", "", "[1, 2]", "1"],
    ]
    assert ',,"",' in out


def test_the_three_formats_agree(project, run):
    for name in ("a.csv", "a.json", "a.parquet"):
        project.cli("sql", "SELECT name, sum(total_tokens) AS tokens FROM runs GROUP BY name", "-o", name)
    rows = [{"name": "support", "tokens": 61}]
    assert json.loads((project.folder / "a.json").read_text()) == pq.read_table("a.parquet").to_pylist() == rows
    assert (project.folder / "a.csv").read_bytes() == b'"name","tokens"\r\n"support",61\r\n'
    assert "End its name with" in project.cli("sql", "SELECT 1", "-o", "a.xlsx", status=2).err


def test_payloads_written_to_a_file_are_an_export(project, run):
    query = "SELECT output FROM payloads"
    project.cli("sql", query, "-o", "leak.parquet", status=3)
    assert files_holding(MARKER, project.temp) == [] and not list(project.folder.glob("leak*"))
    assert "0 rows" in project.cli("sql", query, "-o", "lower.csv", "--as", "internal").out
    destination(project, "restricted", folder=project.root / "out")
    project.cli("sql", query, "-o", project.root / "out" / "kept.csv")
    assert MARKER in (project.root / "out" / "kept.csv").read_text()
    assert json.loads((project.root / "out" / "kept.csv.label.json").read_text())["tier"] == "restricted"


def test_the_arrow_api(project, run):
    listed = replay.runs(failed=True)
    assert listed.to_pylist() == replay.sql("FROM runs").to_pylist()
    assert listed["total_tokens"].to_pylist() == [61] and len(replay.runs(limit=0)) == 0
    real, masked = replay.steps("last"), replay.steps("last", clearance="internal")
    assert real["name"].to_pylist() == masked["name"].to_pylist() == ["support", "gpt-4o", "lookup"]
    assert json.loads(real["output"][2].as_py()) == f"Error: no {MARKER}"
    assert set(masked["view"].to_pylist()) == {"twin"} and MARKER not in str(masked.to_pylist())
