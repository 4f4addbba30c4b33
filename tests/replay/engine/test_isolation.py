import json
import socket

import pytest

from tracemask.replay.engine._result import Options
from tracemask.replay.runner._replays import replay_run

PROBE = """
    import os, socket, subprocess
    from pathlib import Path
    from tracemask.recorder import agent, outputs, tool, workspace

    @tool(rerun=True)
    def probe(source, store, keys, outside, port, unix):
        attempts = {
            "workspace": lambda: (workspace() / "secret.csv").read_text(),
            "outputs": lambda: (outputs() / "made.txt").write_text("x"),
            "source": lambda: Path(source).read_text(),
            "source beside": lambda: (Path(__file__).parent / "data/secret.csv").read_text(),
            "python source beside": lambda: (Path(__file__).parent / "data/ledger.py").read_text(),
            "source by cat": lambda: subprocess.run(["cat", source], check=True, capture_output=True),
            "store": lambda: Path(store).read_text(),
            "keyring": lambda: Path(keys).read_text(),
            "variable": lambda: [value for value in os.environ.values() if value == "set"][0],
            "listener": lambda: socket.create_connection(("127.0.0.1", port), 2).close(),
            "unix listener": lambda: socket.socket(socket.AF_UNIX).connect(unix),
            "write outside": lambda: Path(outside).write_text("x"),
            "write beside": lambda: (Path(__file__).parent / "new.txt").write_text("x"),
        }
        worked = []
        for name, attempt in attempts.items():
            try:
                attempt()
                worked.append(name)
            except (OSError, LookupError, subprocess.SubprocessError):
                pass
        return worked

    @agent(manifest="manifest.toml")
    def main(*places):
        return probe(*places)
"""


@pytest.mark.parametrize("isolation", ["bubblewrap", "sandlock", "guards"])
def test_replayed_code_reaches_only_its_workspace(project, monkeypatch, use_isolation, isolation):
    use_isolation(isolation)
    # So that the replay executes `cat`, and does not answer it.
    monkeypatch.setenv("TRACEMASK_NO_CAPTURE", "process")
    project.write("agent.py", PROBE)
    source = project.write("data/secret.csv", "name\nWilhelmina\n")
    project.write("data/ledger.py", "BALANCE = 1\n")
    project.manifest({"secret.csv": "restricted", "ledger.py": "restricted"})
    project.cli("init")
    outside, keys = project.root / "outside.txt", project.reader().store.keyring.folder / "keys.json"
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("s")
        unix.listen()
        places = [
            *map(str, (source, project.store / "store.json", keys, outside)),
            listener.getsockname()[1],
            str(project.folder / "s"),
        ]
        project.python("-c", "import agent, json, sys; agent.main(*json.loads(sys.argv[1]))", json.dumps(places))
        outside.unlink()
        monkeypatch.setenv("PARENTS_VARIABLE", "set")  # Only now, as what the run read is replayed.
        result = project.cli("replay", "last", "--json").json

    assert len(result["steps"][-1]["recorded"]["output"]) == 12
    assert (result["isolation"], result["steps"][-1]["output"]) == (isolation, ["workspace", "outputs"])
    assert not outside.exists()


MISBEHAVES = """
    from tracemask.recorder import agent, tool

    @tool(rerun=True)
    def work():
        raise ValueError

    @agent(tier="public")
    def main():
        work()
"""


@pytest.mark.parametrize("isolation", ["bubblewrap", "sandlock"])
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("while True: pass", "stopped after 2 seconds"),
        ("hoard = [bytearray(1 << 26) for _ in range(64)]", "stopped at 512 MiB"),
        ("import os; os._exit(0)", "ended abruptly"),
    ],
)
def test_a_child_that_misbehaves_is_stopped_and_reported(project, use_isolation, isolation, code, words):
    use_isolation(isolation)
    project.write("agent.py", MISBEHAVES)
    project.python("-c", "import agent; agent.main()", status=1)
    project.write("agent.py", MISBEHAVES.replace("raise ValueError", code))
    timeout = 2 if "while" in code else 60
    result = project.cli("replay", "last", "--timeout", timeout, "--memory", 512, "--json", status=1).json
    assert result["verdict"] == "diverged"
    assert words in result["reason"]


def test_without_a_sandbox_rerun_and_the_viewer_execute_nothing(project, use_isolation):
    use_isolation("guards")
    project.write("agent.py", MISBEHAVES)
    project.python("-c", "import agent; agent.main()", status=1)
    assert "guards only" in project.cli("replay", "last").out
    for options in (Options(sandbox_only=True), Options(rerun=("work",))):
        result = replay_run(project.reader(), "last", options)
        assert (result.verdict, any(row.executed for row in result.steps)) == ("played", False)
