"""A real Dask scheduler and worker processes. All that reaches or leaves the scheduler passes a tap."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import threading

import distributed
import pytest

from support.leaks import holds
from support.project import CHECKOUT
from support.stores import LOOPBACK_ONLY, fail_with, otlp, python, sql
from tracemask.recorder.store import _cluster
from tracemask.recorder.store._store import open_store
from tracemask.schemas._errors import TracemaskError

SECRET = "Zyxwvuts-Marker-90417"
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCHEDULER = LOOPBACK_ONLY + "from distributed.cli.dask_scheduler import main; main()"
# The doomed worker dies at the worst moment: its task's work is stored, and the scheduler has not heard so.
WORKER = f"""{LOOPBACK_ONLY}
import os, time
from distributed.cli.dask_worker import main
from tracemask.recorder.store import _cluster

def task(*arguments, real=_cluster._task):
    doomed = os.environ["DOOMED"]
    while not doomed and os.path.exists(os.environ["FLAG"]):
        time.sleep(0.02)
    result = real(*arguments)
    if doomed:
        os.unlink(os.environ["FLAG"])
        os.kill(os.getpid(), 9)
    return result

_cluster._task = task
main()
"""
AGENT = """
    from tracemask.recorder import agent, tool

    @tool(rerun=True)
    def parse(text):
        return int(text)

    @agent(tier="restricted")
    def main(text):
        return parse(text)
"""


class Cluster:
    def __init__(self, project, stack):
        self.project, self.stack, self.traffic = project, stack, []
        self.flag = project.root / "a worker is still to die"
        contact = project.root / "scheduler.json"
        scheduler = self.start(SCHEDULER, "--port", 0, "--scheduler-file", contact, TRACEMASK_KEYS="none")
        while not (contact.exists() and contact.read_text().endswith("}")):
            with contextlib.suppress(subprocess.TimeoutExpired):
                assert scheduler.wait(0.05) is None
        self.port = int(json.loads(contact.read_text())["address"].rpartition(":")[2])
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=self.tap, args=[listener], daemon=True).start()

    def start(self, code, *arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests"), "FLAG": str(self.flag)} | variables
        with open(self.project.root / "dask.log", "ab") as log:
            command = python(code, *arguments, *LOCAL)
            process = subprocess.Popen(command, env=environment, cwd=self.project.temp, stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def worker(self, keys, *, doomed=False):
        options = {"TRACEMASK_KEYS": str(keys), "DOOMED": "yes" * doomed}
        return self.start(WORKER, self.address, "--no-nanny", "--nthreads", 1, **options)

    def wait_for(self, workers):
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)

    def tap(self, listener):
        def relay(source, sink):
            self.traffic.append(seen := bytearray())
            with contextlib.suppress(OSError), source:
                while data := source.recv(1 << 16):
                    seen += data
                    sink.sendall(data)
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=relay, args=pair, daemon=True).start()

    def cli(self, keys, *arguments):
        """Run a command on two workers, of which one is killed."""
        self.flag.touch()
        doomed = self.worker(keys, doomed=True)
        self.wait_for(2)
        done = self.project.cli(*arguments, "--cluster", self.address, "--json")
        assert doomed.wait(60) == -signal.SIGKILL
        return done.json


@pytest.fixture
def cluster(project):
    with contextlib.ExitStack() as stack:
        yield Cluster(project, stack)


def test_bulk_commands_give_the_local_results_although_a_worker_dies(project, cluster, monkeypatch):
    project.write("agent.py", AGENT)
    code = (
        f"import agent, contextlib\nfor n in range(3):\n with contextlib.suppress(ValueError): agent.main('{SECRET}')"
    )
    project.python("-c", code)
    for number in range(1, 5):
        spans = otlp([(number, span) for span in range(1, 4)])
        project.write(f"traces/{number}.json", spans.replace(b"span 1", SECRET.encode()))
    own = open_store().keyring.folder
    keys = project.root / "workers' keys"
    project.cli("keys", "issue", "--clearance", "restricted", "-o", keys)
    shutil.copytree(project.store, project.root / "copy")
    commands = [
        ("twin", "--failed", "--as", "internal"),
        ("replay", "--all", "--failed"),
        ("import", "traces", "--tier", "restricted"),
        ("verify",),
    ]
    steps = "SELECT run_id, step_id, name, status FROM steps ORDER BY ALL"

    cluster.worker(keys)
    twins, replays, _, verified = (cluster.cli(keys, *command) for command in commands)
    stored, twin_files = sql(project, steps), open_store().folder.names("twins")
    monkeypatch.setenv("TRACEMASK_STORE", str(project.root / "copy"))
    local_twins, local_replays, _, local_verified = (project.cli(*command, "--json").json for command in commands)

    assert (twins, replays) == (local_twins, local_replays)
    assert [outcome["verdict"] for outcome in twins + replays] == ["reproduced"] * 6
    assert (stored, twin_files) == (sql(project, steps), open_store().folder.names("twins"))
    assert len(stored) == 3 * 2 + 4 * 3
    for report in (verified, local_verified):
        assert (report["ok"], report["runs_opened"]) == (True, 7)
    assert verified["files_opened"] == local_verified["files_opened"]

    with pytest.raises(TracemaskError, match=r"A worker failed \(ValueError") as raised:
        list(_cluster.map_store(fail_with, open_store(), [project.folder / "traces/1.json"], cluster=cluster.address))
    assert SECRET not in str(raised.value)

    traffic = b"".join(cluster.traffic) + (project.root / "dask.log").read_bytes()
    assert stored[0]["run_id"].encode() in traffic
    assert not holds(traffic, SECRET)
    keyring = json.loads((own / "keys.json").read_text())
    secrets = [keyring["common_key"], *(tier["hash_key"] for tier in keyring["tiers"])]
    for secret in secrets + [pair["private"] for tier in keyring["tiers"] for pair in tier["pairs"]]:
        assert secret.encode() not in traffic and bytes.fromhex(secret) not in traffic


@pytest.mark.parametrize("address", ["", "nonsense://x", "tcp://127.0.0.1:{port}"])
def test_a_missing_scheduler_is_explained(project, monkeypatch, address):
    monkeypatch.setattr(_cluster, "_PATIENCE", 0.2)
    project.cli("init")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        done = project.cli("verify", "--cluster", address.format(port=ours.getsockname()[1]), status=2)
    assert "Dask scheduler" in done.err
