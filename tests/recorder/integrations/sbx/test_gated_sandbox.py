"""The real sbx-agents runner, with stand-ins for the two CLIs and for the `docker` program."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import types
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from sbx_agents import Agent, Artifact, RunArtifacts, RunConfig, Runner
from sbx_agents.backends import Codex, OpenCode, Shell
from sbx_agents.sandboxes import DockerSandbox
from sbx_agents.sandboxes._subprocess import run_command
from sbx_agents.sandboxes.base import SandboxSession

from support.leaks import files_holding, holds
from support.project import CHECKOUT
from tracemask.recorder import record, workspace
from tracemask.recorder.integrations.sbx import GatedSandbox, _install
from tracemask.recorder.testing import ScriptedModel, calls
from tracemask.schemas import BadInput, Refused

MARKER = "Quixotic-Wombat-Ledger-7731"
TESTS = f"{sys.executable} -BS check.py"
FIX = ["cat accounts.csv", TESTS, "sed -i 's/a - b/a + b/' calc.py; cp accounts.csv copy.csv", TESTS]
SHELL = Agent(name="shell", backend=Shell(command_prefix=["sh", "-c"]))


@dataclass(frozen=True)
class Local:
    workspace: Path
    id: str = "local"
    name: str | None = None
    seen: list = field(default_factory=list)

    def prepare(self, agent, run_config):
        self.seen.append("prepare")
        return SandboxSession(workspace=self.workspace)

    def run(self, session, command):
        self.seen.append("run")
        return run_command(command, cwd=session.workspace, input_text="")

    def collect(self, session):
        return RunArtifacts()

    def cleanup(self, session):
        self.seen.append("cleanup")


@pytest.fixture
def local(project, monkeypatch):
    """A back end on a folder that holds three labelled files and an unlabelled one."""
    project.write("data/calc.py", "def add(a, b):\n    return a - b\n")
    project.write("data/check.py", "from calc import add\nassert add(2, 3) == 5\n")
    project.write("data/accounts.csv", f"name,balance\n{MARKER},12\n")
    project.write("data/unlabelled.txt", "not for the agent")
    project.manifest({"calc.py": "internal", "check.py": "internal", "accounts.csv": "restricted"})
    for name in ("codex", "opencode"):
        script = f'#!/bin/sh\nexec {sys.executable} -IS {CHECKOUT}/tests/support/coding_cli.py {name} "$@"\n'
        project.write(f"bin/{name}", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("CODEX_HOME", raising=False)
    return Local(project.folder / "data")


def scripted(cli, *turns):
    tool = {"codex": "exec_command", "opencode": "bash"}[cli]
    return ScriptedModel([calls(tool, command=t[2:]) if str(t).startswith("$ ") else t for t in turns])


def fixing(cli, *more):
    return scripted(cli, *(f"$ {command}" for command in FIX), "Fixed.", *more)


def fixer(cli, model):
    url = f"{model.url}/v1"
    codex = Codex(model="scripted", model_provider="s", extra_config={"model_providers": {"s": {"base_url": url}}})
    opencode = OpenCode(model="scripted/scripted", provider={"scripted": {"options": {"baseURL": url}}})
    return Agent(name="fixer", backend=codex if cli == "codex" else opencode, instructions="Be brief.")


def of_kind(kind, recording):
    return [step for step in recording.steps if step.kind == kind and step.name != "run_sync"]


def left_behind(project):
    return files_holding(MARKER, project.home, project.temp, project.store)


@pytest.mark.parametrize("proxied", [True, False])
@pytest.mark.parametrize("cli", ["codex", "opencode"])
def test_a_fix_is_one_run_with_its_commands_usage_and_artifacts(project, local, cli, proxied):
    with fixing(cli) as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml", upstream=model.url if proxied else None)
        result = Runner.run_sync(fixer(cli, model), sandbox=sandbox, prompt="Fix it.")

    assert (result.output, result.returncode) == ("Fixed.\n", 0)
    assert "+    return a + b" in result.diff and "new file" in result.diff
    assert "a - b" in (local.workspace / "calc.py").read_text()
    assert sorted(os.listdir(local.workspace)) == ["accounts.csv", "calc.py", "check.py", "unlabelled.txt"]

    recording = project.read(result.metadata["tracemask"]["run_id"])
    run = recording.run
    assert (run.name, run.tier, run.status, run.failed_steps) == ("fixer", "restricted", "ok", 1)
    assert (run.input_tokens, run.output_tokens, run.usage_partial) == (5 * 209, 5 * 358, False)
    assert run.prompt_hash and run.session_id
    assert [step.exit_code for step in of_kind("tool", recording)] == [0, 1, 0, 0]
    assert [(a.path, a.tier) for a in recording.artifacts] == [
        ("workspace/calc.py", "restricted"),
        ("workspace/copy.csv", "restricted"),
    ]
    if proxied:
        assert [s.request_id for s in of_kind("model", recording)] == [f"req_scripted_{n}" for n in range(1, 6)]
    if proxied and cli == "codex":
        assert [s.kind for s in recording.steps[2:] if s.kind != "event"] == ["model", "tool"] * 4 + ["model"]
    if cli == "codex":
        assert [step.output["type"] for step in of_kind("event", recording)] == ["something.new"]
    assert MARKER in of_kind("tool", recording)[0].output
    assert left_behind(project) == []


def test_unwrapped_and_outside_a_run_nothing_is_recorded_and_the_cli_leaves_its_session_in_clear(project, local):
    GatedSandbox(local)
    with fixing("opencode") as model:
        Runner.run_sync(fixer("opencode", model), sandbox=local, prompt="Fix it.")
    assert files_holding(MARKER, project.home, project.temp) and not project.store.exists()


@pytest.mark.parametrize("cli", ["codex", "opencode"])
def test_a_resumed_turn_inherits_the_tier_and_the_changes_and_counts_only_itself(project, local, cli):
    with fixing(cli, "$ cat copy.csv", "Still there.") as model:
        agent = fixer(cli, model)
        first = Runner.run_sync(agent, sandbox=GatedSandbox(local, manifest="manifest.toml"), prompt="Fix it.")
        later = Runner(agent, sandbox=GatedSandbox(Local(project.folder / "empty"), tier="public"))
        second = later.run_sync("Again.", run_config=RunConfig(resume_session_id=first.thread_id or first.session_id))

    before, after = (project.read(result.metadata["tracemask"]["run_id"]) for result in (first, second))
    assert (after.run.tier, after.run.session_id) == ("restricted", before.run.session_id)
    assert after.run.total_tokens == 2 * 567 and after.run.expires_at
    assert MARKER in of_kind("tool", after)[0].output
    assert model.requests[-1]["messages"][0]["content"] == "Fix it."
    assert left_behind(project) == []


def test_continue_last_means_the_sandboxes_last_session_and_keeps_a_mount_edited_since(project, local):
    again = RunConfig(continue_last=True)
    with fixing("codex", "$ cat calc.py", "Read.") as model:
        runner = Runner(fixer("codex", model), sandbox=GatedSandbox(local, manifest="manifest.toml"))
        with pytest.raises(BadInput, match="no session to continue"):
            runner.run_sync("Go on.", run_config=again)
        with pytest.raises(BadInput, match="not recorded in this store"):
            runner.run_sync("Go on.", run_config=RunConfig(resume_session_id="unknown"))
        first = runner.run_sync("Fix it.")
        project.write("data/calc.py", "edited by hand")
        assert runner.run_sync("Go on.", run_config=again).thread_id == first.thread_id
    assert of_kind("tool", project.read())[0].output == "edited by hand"


def test_a_failed_command_that_codex_does_not_report_is_found_by_the_proxy(project, local):
    with scripted("codex", "$ echo Permission denied; exit 13", "Gave up.") as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml", upstream=model.url)
        Runner.run_sync(fixer("codex", model), sandbox=sandbox, prompt="Try.")
    assert [(step.name, step.exit_code) for step in project.read().failures()] == [("exec_command", 13)]


def test_an_opencode_subagents_steps_come_from_its_database(project, local):
    tokens = {"input": 5, "output": 2}
    failed = {"type": "tool", "tool": "bash", "state": {"status": "completed", "metadata": {"exit": 2}}}
    parts = [
        {"type": "text", "text": "Do it."},
        {"type": "step-start"},
        failed,
        {"type": "step-finish", "tokens": tokens},
    ]
    script = f"""
        #!{sys.executable} -IS
        import json, os, sqlite3, time
        with sqlite3.connect(os.environ["XDG_DATA_HOME"] + "/opencode/opencode.db") as db:
            db.execute("CREATE TABLE session AS SELECT 'main' id, NULL parent_id UNION SELECT 'sub', 'main'")
            db.execute("CREATE TABLE part (id, session_id, time_created, data)")
            for n, part in enumerate({parts}):
                for session in ("main", "sub"):
                    db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", [n, session, time.time_ns() // 10**6, json.dumps(part)])
    """  # noqa: E501
    project.write("bin/opencode", script)
    sandbox = GatedSandbox(local, manifest="manifest.toml")
    Runner.run_sync(Agent(name="fixer", backend=OpenCode()), sandbox=sandbox, prompt="Delegate.")
    recording = project.read()
    assert [(step.kind, step.exit_code) for step in recording.steps[2:]] == [("model", None), ("tool", 2)]
    assert recording.run.total_tokens == 7


def test_without_the_proxy_codexs_session_file_gives_each_call_and_the_commands_that_its_events_omit(project, local):
    usage = {"input_tokens": 10, "output_tokens": 1}
    lines = [
        ("session_meta", {"id": "t1"}),
        ("response_item", {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": "{}"}),
        ("token_usage_record", {"response_id": "resp_1", "usage": usage}),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": "Exit code: 13\nOutput:\n"}),
    ]
    rollout = project.write("rollout", "\n".join(json.dumps({"type": kind, "payload": data}) for kind, data in lines))
    events = [{"type": "thread.started", "thread_id": "t1"}, {"type": "turn.completed", "usage": usage}]
    printed = project.write("events", "\n".join(map(json.dumps, events)))
    keep = f'mkdir "$CODEX_HOME/sessions"; cp {rollout} "$CODEX_HOME/sessions/rollout-t1.jsonl"'
    project.write("bin/codex", f"#!/bin/sh\n{keep}; cat {printed}\n")
    sandbox = GatedSandbox(local, manifest="manifest.toml")
    Runner.run_sync(Agent(name="fixer", backend=Codex()), sandbox=sandbox, prompt="Try.")
    recording = project.read()
    assert [(step.response_id, step.exit_code) for step in recording.steps[2:]] == [("resp_1", None), (None, 13)]
    assert recording.run.total_tokens == 11


def test_a_failed_turn_returns_its_result_and_fails_the_run(project, local):
    with scripted("codex", 400) as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml", upstream=model.url)
        result = Runner.run_sync(fixer("codex", model), sandbox=sandbox, prompt="Try.")
    recording = project.read()
    assert (result.returncode, recording.run.status) == (1, "error")
    assert [(s.error_type, s.request_id) for s in recording.failures()] == [("BadRequestError", "req_scripted_1")]


def test_only_mounts_are_staged_and_links_are_not_followed_back(project, local):
    outside = project.write("outside.txt", "not the agent's")
    command = f"ls; ln -s {outside} link; ln -s {outside.parent} folder; rm check.py; printf x >> calc.py"
    result = Runner.run_sync(SHELL, sandbox=GatedSandbox(local, manifest="manifest.toml"), prompt=command)
    assert result.stdout.split() == ["accounts.csv", "calc.py", "check.py"]
    assert [artifact.path for artifact in project.read().artifacts] == ["workspace/calc.py"]

    subprocess.run(["git", "apply"], input=result.diff, text=True, cwd=local.workspace, check=True)
    assert (local.workspace / "calc.py").read_text().endswith("a - b\nx")
    assert not (local.workspace / "check.py").exists()


def test_inside_a_run_a_bare_back_end_is_captured_and_changes_the_runs_workspace(project, local, caplog):
    with record("outer", manifest="manifest.toml"):
        result = Runner.run_sync(SHELL, sandbox=local, prompt="cp accounts.csv out.csv; exit 4")
        assert MARKER in (workspace() / result.artifacts[0].path).read_text()
    recording = project.read()
    assert [(s.kind, s.name) for s in recording.steps] == [("agent", "outer"), ("agent", "shell"), ("tool", "run_sync")]
    assert [(step.name, step.exit_code) for step in recording.failures()] == [("run_sync", 4)]
    assert not (local.workspace / "out.csv").exists() and "not on its own workspace" in caplog.text


def test_a_back_end_on_a_folder_of_the_runs_workspace_sees_only_that_folder(project, local):
    with record(manifest="manifest.toml"):
        (workspace() / "part").mkdir()
        (workspace() / "part/a.txt").write_text("a")
        result = Runner.run_sync(SHELL, sandbox=Local(workspace() / "part"), prompt="ls; cp a.txt b.txt")
        assert (result.stdout, (workspace() / result.artifacts[0].path).read_text()) == ("a.txt\n", "a")


def refusals(project):
    return [entry["subject"] for entry in project.cli("audit", "--json").json if entry["decision"] == "refused"]


def test_unlabelled_folders_attachments_and_volumes_are_refused_before_the_back_end_starts(project, local):
    with pytest.raises(Refused, match="directory with no labels"):
        Runner.run_sync(SHELL, sandbox=GatedSandbox(local, tier="public"), prompt="true")
    config = RunConfig(attachments=[local.workspace / "unlabelled.txt"])
    with pytest.raises(Refused, match="attachment"):
        Runner.run_sync(SHELL, sandbox=GatedSandbox(local, manifest="manifest.toml"), prompt="true", run_config=config)
    docker = DockerSandbox(workspace=local.workspace, docker_args=["-v", f"{local.workspace}:/more"])
    with pytest.raises(Refused, match="volume"):
        Runner.run_sync(SHELL, sandbox=GatedSandbox(docker, manifest="manifest.toml"), prompt="true")
    assert local.seen == [] and len(refusals(project)) == 3
    assert left_behind(project) == []


def test_a_mounted_attachment_is_passed_by_its_path_in_the_sandbox(project, local):
    config = RunConfig(attachments=[Path("data/accounts.csv")], json_events=True)
    with scripted("opencode", "Seen.") as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml")
        result = Runner.run_sync(fixer("opencode", model), sandbox=sandbox, prompt="Look.", run_config=config)
    assert result.command[-3:] == ["--file", "accounts.csv", "Look."]
    assert project.read().steps[1].input["attachments"] == ["accounts.csv"]
    assert config.attachments == [Path("data/accounts.csv")] and result.stdout.startswith("{")


class OwnFolder:
    """Has no `workspace` attribute."""

    id, name = "own", None

    def __init__(self, seed=None):
        self.seed, self.cleaned = seed, False

    def prepare(self, agent, run_config):
        return SandboxSession(workspace=self.seed or tempfile.mkdtemp())

    def run(self, session, command):
        return run_command(command, cwd=session.workspace)

    def collect(self, session):
        return RunArtifacts(artifacts=[Artifact(path=session.workspace / "out.csv", kind="table")])

    def cleanup(self, session):
        self.cleaned = True


def test_a_back_end_with_a_folder_of_its_own_gets_the_mounts_and_keeps_none(project, local):
    sandbox = GatedSandbox(OwnFolder(), manifest="manifest.toml")
    result = Runner.run_sync(SHELL, sandbox=sandbox, prompt="cp accounts.csv out.csv")
    assert [(str(artifact.path), artifact.kind) for artifact in result.artifacts] == [("out.csv", "table")]
    assert left_behind(project) == []

    backend = OwnFolder(local.workspace)
    with pytest.raises(Refused, match="files with no label"):
        Runner.run_sync(SHELL, sandbox=GatedSandbox(backend, manifest="manifest.toml"), prompt="true")
    assert backend.cleaned and len(os.listdir(local.workspace)) == 4


def test_collect_goes_through_the_export_gate(project, local):
    out = project.folder / "out"
    sandbox = GatedSandbox(local, manifest="manifest.toml", export_to=out)
    with pytest.raises(Refused):
        Runner.run_sync(SHELL, sandbox=sandbox, prompt="cp accounts.csv out.csv")
    assert local.seen == ["prepare", "run", "cleanup"]
    assert not list(out.rglob("*")) and left_behind(project) == []
    assert [artifact.tier for artifact in project.read().artifacts] == ["restricted"]

    project.manifest({"calc.py": "public"}, tier="public")
    result = Runner.run_sync(SHELL, sandbox=sandbox, prompt="echo 5 > sum.txt")
    assert [Path(place).read_text() for place in result.metadata["tracemask"]["exported"]] == ["5\n"]


@pytest.fixture
def docker(project, local):
    """The real DockerSandbox, on a `docker` that runs the command in the folder that it was told to share."""
    script = """
        #!/bin/sh
        while [ "$1" != image ]; do [ "$1" != -v ] || cd "${2%%:*}"; shift; done
        shift; exec "$@"
    """
    project.write("bin/docker", script).chmod(0o755)
    return DockerSandbox(workspace=local.workspace, image="image", env={"API_KEY": "sk-never-to-be-stored"})


def test_docker_shares_only_the_staged_copy_and_its_variables_are_not_recorded(project, docker, monkeypatch):
    sandbox = GatedSandbox(docker, manifest="manifest.toml")
    assert "unlabelled" not in Runner.run_sync(SHELL, sandbox=sandbox, prompt="ls").stdout
    assert not holds(project.cli("show", "last", "--json").out, "sk-never-to-be-stored")

    def timing_out(command, cwd, **options):
        raise subprocess.TimeoutExpired(command, 1, run_command(command, cwd=cwd).stdout.encode())

    monkeypatch.setattr("sbx_agents.sandboxes.docker.run_command", timing_out)
    with pytest.raises(subprocess.TimeoutExpired):
        Runner.run_sync(SHELL, sandbox=sandbox, prompt="cp accounts.csv half.csv")
    recording = project.read()
    (failure,) = recording.failures()
    assert failure.error_type == "TimeoutExpired" and "sk-never" not in str(failure.error.stored())
    assert [artifact.path for artifact in recording.artifacts] == ["workspace/half.csv"]
    assert left_behind(project) == []

    with pytest.raises(BadInput, match="cannot reach the proxy"):
        Runner.run_sync(SHELL, sandbox=GatedSandbox(docker, tier="public", upstream="http://127.0.0.1:9"), prompt="ls")


def test_any_agent_finds_the_proxy_by_its_base_url_variable(project, local):
    ask = "import coding_cli as c, os; print(c.ask(os.environ['OPENAI_BASE_URL'], 't', [])['content'])"
    with ScriptedModel(["Hello."]) as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml", upstream=model.url)
        command = f'PYTHONPATH={CHECKOUT}/tests/support {sys.executable} -BS -c "{ask}"'
        assert Runner.run_sync(SHELL, sandbox=sandbox, prompt=command).output == "Hello.\n"
    assert [step.request_id for step in of_kind("model", project.read())] == ["req_scripted_1"]


def test_a_release_without_the_seam_is_an_error_inside_a_run(project):
    class NewRunner:
        @staticmethod
        def run_sync(agent, *, sandbox, prompt):
            return "ran"

    _install.install(types.SimpleNamespace(Runner=NewRunner))
    assert NewRunner.run_sync(SHELL, sandbox=None, prompt="") == "ran"
    with pytest.raises(BadInput, match="cannot be recorded"), record(tier="public"):
        NewRunner.run_sync(SHELL, sandbox=None, prompt="")


def test_a_run_is_played_masked(project, local):
    with fixing("codex") as model:
        sandbox = GatedSandbox(local, manifest="manifest.toml", upstream=model.url)
        Runner.run_sync(fixer("codex", model), sandbox=sandbox, prompt="Fix it.")
    replay = project.cli("replay", "last", "--as", "internal", "--json")
    assert (replay.json["verdict"], replay.json["masked"]) == ("played", True)
    assert not any(step["executed"] for step in replay.json["steps"])
    assert not holds(replay.text, MARKER) and holds(project.cli("replay", "last", "--json").text, MARKER)


def test_replaying_an_agent_function_answers_run_sync_without_a_sandbox(project, local):
    project.write(
        "app.py",
        """
        from pathlib import Path
        from sbx_agents import Agent, Runner
        from sbx_agents.backends import Shell
        from sbx_agents.sandboxes import DockerSandbox
        from tracemask.recorder import agent, tool, workspace

        @tool(rerun=True)
        def check(code, diff):
            assert len((workspace() / "out.csv").read_text().splitlines()) == 2 and diff
            return 1 / (code - 3)

        @agent(manifest="manifest.toml")
        def main():
            sandbox = DockerSandbox(workspace=Path("data"))
            result = Runner.run_sync(Agent(name="a", backend=Shell()), sandbox=sandbox, prompt="copy it")
            check(result.returncode, result.diff)

        if __name__ == "__main__":
            main()
        """,
    )
    project.write("bin/docker", "#!/bin/sh\ncp accounts.csv out.csv; exit 3\n").chmod(0o755)
    assert "ZeroDivisionError" in project.python("app.py", status=1).err
    shutil.rmtree(project.folder / "bin")

    replay = project.cli("replay", "last", "--as", "internal", "--json")
    assert (replay.json["verdict"], replay.json["masked"]) == ("reproduced", True)
    assert {s["name"]: s["executed"] for s in replay.json["steps"] if s["kind"] == "tool"} == {
        "run_sync": False,
        "check": True,
    }
    assert not holds(replay.text, MARKER)
