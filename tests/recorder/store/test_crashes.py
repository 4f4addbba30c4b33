"""Kills each kind of writer at seeded points. TRACEMASK_TEST_CRASHES=200 is the long mode."""

import contextlib
import http.client
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from support.stores import otlp, outputs_of, record_run, sql
from tracemask.recorder import record
from tracemask.recorder.importers.spans._trace_runs import trace_run_id
from tracemask.replay.reader._listing import Filters

CRASHES = int(os.environ.get("TRACEMASK_TEST_CRASHES", "8"))
SEED = int(os.environ.get("TRACEMASK_TEST_SEED", "1"))
CALLS = 12


class Trial:
    """Each role returns whether its process was killed, and checks what that process had acknowledged."""

    def __init__(self, project, victims):
        self.project, self.victims, self.random = project, victims, random.Random(SEED)
        self.numbers = itertools.count(1)
        self.operations = dict.fromkeys(("recorder", "receiver", "compaction", "purge"), 200)
        self.outputs = {}
        """What each run that is not purged must hold."""
        self.unsent = []

    def start(self, role, **order):
        fatal = self.random.randint(1, self.operations[role])
        print(json.dumps({"role": role, "fatal": fatal, **order}), file=self.victims.stdin, flush=True)
        return int(self.victims.stdout.readline())

    def end(self, role):
        state = json.loads(self.victims.stdout.readline())
        assert state["status"] in (0, -signal.SIGKILL)
        # The range follows the work's real length, and grows so that its end is reached too.
        self.operations[role] = int(self.operations[role] * 1.1) if state["status"] else state["operations"]
        return state

    def recorder(self):
        name = f"victim{next(self.numbers)}"
        self.project.write("data/input.txt", name)
        self.start("recorder", name=name, calls=CALLS)
        state = self.end("recorder")
        runs = self.project.reader().runs(Filters(agent=name))
        assert len(runs) == 1 or not (runs or state["calls"])
        for run in runs:
            steps = self.project.read(run.run_id).steps
            done = [step.output for step in steps if step.kind == "tool" and step.status == "ok"]
            assert done in (list(range(state["calls"])), list(range(state["calls"] + 1)))
            assert run.status == "ok" if state["ended"] else run.status in ("unfinished", "ok")
            assert run.status == "unfinished" or len(done) == CALLS
            self.outputs[run.run_id] = [step.output for step in steps if step.kind == "tool"]
        return state["status"]

    def receiver(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        traces = [next(self.numbers) for _ in range(3)]
        new = [[(self.random.choice(traces), next(self.numbers)) for _ in range(5)] for _ in range(6)]
        # Like an exporter, send again what was never acknowledged.
        waiting, acknowledged = self.unsent + new, []
        pid = self.start("receiver", command=["collect", "--tier", "internal", "--port", str(port)])
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connected(port, pid)) as link:
            while waiting:
                link.request("POST", "/v1/traces", otlp(waiting[0]), {"Content-Type": "application/json"})
                response = link.getresponse()
                assert response.status == 200, response.read()
                acknowledged += waiting.pop(0)
                response.read()
            os.kill(pid, signal.SIGTERM)
        state = self.end("receiver")
        self.unsent = waiting[:1]
        doubtful = waiting[0] if waiting else []
        reader = self.project.reader()
        for trace in {trace for trace, _ in acknowledged + doubtful}:
            run_id = trace_run_id(reader.store, f"{trace:032x}")
            sure, maybe = ({f"span {s}" for t, s in spans if t == trace} for spans in (acknowledged, doubtful))
            sure |= set(self.outputs.get(run_id, ()))
            found = outputs_of(self.project, run_id) if reader.count(Filters(run_ids=(run_id,))) else []
            assert len(found) == len(set(found))
            assert sure <= set(found) <= sure | maybe
            if found:
                self.outputs[run_id] = found
        return state["status"]

    def compaction(self):
        self.outputs[record_run(1, 2)] = [1, 2]
        self.start("compaction", command=["compact"])
        return self.end("compaction")["status"]

    def purge(self):
        self.project.write("data/input.txt", f"purged {next(self.numbers)}")
        with record("doomed", manifest="manifest.toml") as run:
            pass
        blob = self.project.store / "blobs" / self.project.read(run.id).mounts[0].blob
        self.project.cli("twin", run.id, "--as", "public")
        self.start("purge", command=["purge", run.id, "--yes"])
        killed = self.end("purge")["status"]
        if self.project.reader().find(run.id).purged_at is None:
            assert killed and self.project.read(run.id).mounts[0].read().startswith(b"purged")
            self.outputs[run.id] = []
            return killed
        assert self.project.read(run.id).view == "skeleton"
        findings = self.project.cli("verify", "--json", status=None).json["findings"]
        assert {finding["kind"] for finding in findings} <= ({"unfinished purge"} if killed else set())
        self.project.cli("purge")
        assert not blob.exists() and not list(self.project.store.glob(f"twins/{run.id}*"))
        assert not [path for path in self.project.store.glob("keys/*") if holds_run(path, run.id)]
        return killed

    def check(self):
        assert self.project.cli("verify", "--json", status=None).json["findings"] == []
        counted = "SELECT run_id, count(*) AS n, count(DISTINCT step_id) AS ids FROM steps GROUP BY ALL"
        rows = sql(self.project, f"FROM runs LEFT JOIN ({counted}) USING (run_id)")
        assert len({row["run_id"] for row in rows}) == len(rows)
        assert all(row["steps"] == (row["n"] or 0) == (row["ids"] or 0) and row["status"] != "running" for row in rows)
        tools = {row["run_id"]: row["tool_steps"] for row in rows}
        assert {run: tools.get(run) for run in self.outputs} == {run: len(out) for run, out in self.outputs.items()}


def holds_run(path, run_id):
    # A kill can leave an empty draft, which is swept only after an hour.
    return path.stat().st_size and run_id in pq.ParquetFile(path).read()["run_id"].to_pylist()


def connected(port, pid):
    while True:
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        try:
            link.connect()
        except ConnectionRefusedError:
            os.kill(pid, 0)
            time.sleep(0.02)
        else:
            return link


@pytest.fixture
def victims(project):
    tests = Path(__file__).parents[2]
    command, environment = [sys.executable, "-m", "support.victims"], os.environ | {"PYTHONPATH": str(tests)}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server


def test_nothing_acknowledged_is_lost_or_doubled(project, victims):
    project.manifest({"input.txt": "restricted"})
    project.cli("init")
    trial = Trial(project, victims)
    for role in itertools.islice(itertools.cycle(trial.operations), CRASHES):
        while not getattr(trial, role)():
            pass
        trial.check()
    project.cli("compact")
    trial.check()
    assert {run: outputs_of(project, run) for run in trial.outputs} == trial.outputs
    assert not [path for path in project.store.rglob(".*.tmp") if path.stat().st_size]
