"""OpenSandbox's real SDK against the stand-in."""

import asyncio
import datetime as dt
import io

import pytest
from deepagents import create_deep_agent
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from langchain_core.tools import tool as lc_tool
from langchain_openai import ChatOpenAI
from opensandbox import Sandbox, SandboxManagerSync, SandboxSync
from opensandbox.models.sandboxes import Host, Volume

from support.deepagents import MARKER, named, needs_bubblewrap, outline, restricted_mount, scripted
from support.leaks import holds
from tracemask.recorder import mount, record, workspace
from tracemask.recorder.integrations.opensandbox import OpenSandboxBackend
from tracemask.recorder.testing import calls
from tracemask.schemas._errors import BadInput, Refused
from tracemask.schemas._values import pack

pytestmark = needs_bubblewrap
ASK = {"messages": [{"role": "user", "content": "Go."}]}
HOUR = dt.timedelta(hours=1)


def uploads(server):
    return [path for _, path in server.requests if path.endswith("/files/upload")]


def test_a_sandbox_that_is_never_used_is_never_created(project, server):
    with scripted(project, ["Nothing to do."]), record(tier="public"), OpenSandboxBackend("python") as backend:
        create_deep_agent(model=ChatOpenAI(model="m"), backend=backend).invoke(ASK)
    assert server.requests == []


def test_a_later_turn_reconnects_inherits_and_keeps_the_edits(project, server):
    with record(manifest=restricted_mount(project)) as first, OpenSandboxBackend("python", keep=True) as backend:
        backend.execute("echo extra >> ledger.csv")
        sandbox_id = backend.id
    with (
        scripted(project, [calls("execute", command="cat ledger.csv"), "Done."]),
        record(tier="public") as second,
        OpenSandboxBackend(sandbox_id=sandbox_id, ttl=HOUR) as backend,
    ):
        asyncio.run(create_deep_agent(model=ChatOpenAI(model="m"), backend=backend).ainvoke(ASK))
    [created], run = named(project.read(first.id), "create_sandbox"), project.read(second.id)
    assert created.output["sandbox_id"] == sandbox_id
    assert created.output["ttl_seconds"] == pytest.approx(600, abs=60)
    assert outline(run)[:3] == [
        (1, "tool", "execute"),
        (2, "sandbox", "connect_sandbox"),
        (2, "sandbox", "renew_sandbox"),
    ]
    assert named(run, "renew_sandbox")[0].output["ttl_seconds"] == pytest.approx(3600, abs=60)
    assert (run.run.tier, run.run.expires_at - run.run.started_at) == ("restricted", 30 * 86400 * 10**6)
    assert f"{MARKER},12\nextra" in named(run, "execute")[0].output
    assert MARKER not in project.cli("show", second.id, "--as", "public", "--json").text
    assert server.boxes == {}


def test_a_rise_after_creation_reaches_a_later_run_that_holds_the_same_object(project, server):
    with record(tier="public"):
        sandbox = SandboxSync.create("python")
        mount(restricted_mount(project))
    with record(tier="public") as later:
        sandbox.commands.run("true")
    assert later.tier == "restricted"


@pytest.mark.parametrize(
    ("metadata", "tier"),
    [(None, "restricted"), ({"tracemask-tier": "internal"}, "internal"), ({"tracemask-tier": "odd"}, "restricted")],
)
def test_a_sandbox_from_outside_any_run_has_its_label_or_the_top_tier(project, server, metadata, tier):
    sandbox = SandboxSync.create("python", metadata=metadata)
    with record(tier="public") as run:
        SandboxSync.connect(sandbox.id)
    assert run.tier == tier


def test_no_sandbox_outlasts_retention(project, server):
    with record(manifest=restricted_mount(project, retention="2h")):
        endless, sandbox = SandboxSync.create("python", timeout=None), SandboxSync.create("python")
        with pytest.raises(Refused, match="renews itself"):
            SandboxSync.create("python", extensions={"access.renew.extend.seconds": "300"})
        with pytest.raises(Refused, match="snapshot never expires"):
            sandbox.create_snapshot()
    for _ in range(2):
        with record(tier="public"):
            SandboxManagerSync.create().renew_sandbox(sandbox.id, 24 * HOUR)
        [renewal] = named(project.read(), "renew_sandbox")
        assert (renewal.status, renewal.input["ttl_seconds"]) == ("ok", pytest.approx(86400, abs=60))
    assert list(server.boxes) == [endless.id, sandbox.id]
    for box in server.boxes.values():
        assert 1.9 * HOUR < box.expires - box.created <= 2 * HOUR


def test_a_sandbox_that_already_outlasts_retention_gets_nothing(project, server):
    sandbox = SandboxSync.create("python", timeout=24 * HOUR)
    with record(manifest=restricted_mount(project, retention="2h")):
        with pytest.raises(Refused, match="outlive"):
            sandbox.files.write_file("/workspace/a", (workspace() / "ledger.csv").read_bytes())
        with pytest.raises(Refused, match="outlive"):
            sandbox.commands.run("true")
        sandbox.kill()
    assert not [path for _, path in server.requests if path.endswith(("/command", "/upload"))]


def test_a_snapshot_passes_its_tier_on(project, server):
    with record(tier="confidential"):
        snapshot = SandboxSync.create("python").create_snapshot()
    with record(tier="public") as later:
        SandboxSync.create(snapshot_id=snapshot.id)
    assert later.tier == "confidential"


def test_only_labelled_content_is_uploaded(project, server):
    secret = f"unlabelled {MARKER}"
    with record(manifest=restricted_mount(project, "a,b\n")), OpenSandboxBackend("python", keep=True) as backend:
        sandbox = SandboxSync.connect(backend.id)
        before = len(uploads(server))
        for attempt in (
            lambda: backend.upload_files([("/workspace/copy", b"a,b\n"), ("/workspace/x", secret.encode())]),
            lambda: asyncio.run(backend.aupload_files([("/workspace/x", secret.encode())])),
            lambda: backend.write("/workspace/x", secret),
            lambda: sandbox.files.write_file("/workspace/x", io.BytesIO(secret.encode())),
            lambda: SandboxSync.create("python", volumes=[Volume(name="v", host=Host(path="/data"), mountPath="/v")]),
        ):
            with pytest.raises(Refused, match="manifest"):
                attempt()
        assert (len(uploads(server)), len(server.boxes)) == (before, 1)
        (workspace() / "made.txt").write_text("made in the run")
        with open(workspace() / "made.txt", "rb") as made:
            sandbox.files.write_file("/workspace/made.txt", made)
        assert backend.execute("cat made.txt").output == "made in the run"
    assert not any(holds(pack([step.input, step.output]), MARKER) for step in project.read().steps)
    refusals = project.cli("sql", "select count(*) n from audit where decision = 'refused'", "--json").json
    assert refusals == [{"n": 5}]


def test_what_the_model_or_middleware_wrote_may_be_uploaded(project, server):
    @lc_tool
    def save(code: str) -> str:
        """Save."""
        SandboxSync.connect(backend.id).files.write_file("/workspace/saved.py", code)
        return "line\n" * 30_000

    long = "x" * 60_000
    script = [
        calls("write_file", file_path="/workspace/a", content="short"),
        calls("edit_file", file_path="/workspace/a", old_string="short", new_string=long),
        calls("save", code="print(1)"),
        "Done.",
    ]
    with scripted(project, script), record(tier="internal"), OpenSandboxBackend("python") as backend:
        asyncio.run(create_deep_agent(model=ChatOpenAI(model="m"), backend=backend, tools=[save]).ainvoke(ASK))
        assert backend.execute("wc -c < a; cat saved.py").output.split() == ["60000", "print(1)"]
    run = project.read()
    assert run.failures() == []
    assert len(named(run, "write")) == 1  # The middleware's attempt to put the long result aside.


def test_a_lazy_backends_own_upload_is_gated_under_a_tool(project, server):
    class Seeding(OpenSandboxBackend):
        def execute(self, command, *, timeout=None):
            SandboxSync.create("python").files.write_file("/workspace/seed", MARKER)

    with scripted(project, [calls("ls", path="/")]), pytest.raises(Refused), record(tier="internal"):
        create_deep_agent(model=ChatOpenAI(model="m"), backend=Seeding("python")).invoke(ASK)
    assert uploads(server) == []


def test_downloads_are_artifacts_that_the_export_gate_stops(project, server):
    async def through_the_sdk(sandbox_id):
        async with await Sandbox.connect(sandbox_id) as sandbox:
            assert (await sandbox.commands.run("cp ledger.csv /tmp/b.csv; exit 4")).exit_code == 4
            stream = await sandbox.files.read_bytes_stream("/tmp/b.csv", chunk_size=7)
            return b"".join([chunk async for chunk in stream])

    with record(manifest=restricted_mount(project)), OpenSandboxBackend("python") as backend:
        found, missing = backend.download_files(["/workspace/ledger.csv", "/workspace/none"])
        assert asyncio.run(through_the_sdk(backend.id)) == found.content
    assert missing.error == "file_not_found"
    run = project.read()
    assert {file.path: (file.tier, file.read()) for file in run.artifacts} == {
        "outputs/downloads/workspace/ledger.csv": ("restricted", found.content),
        "outputs/downloads/tmp/b.csv": ("restricted", found.content),
    }
    assert [(step.status, step.exit_code) for step in named(run, "command")] == [("error", 4)]
    project.cli("export", "last", "downloads/tmp/b.csv", "--to", project.root / "out", status=3)


def test_credentials_are_not_recorded_and_metrics_are_not_sent(project, server, monkeypatch):
    from opensandbox.internal import lifecycle_metrics

    monkeypatch.delenv("OPENSANDBOX_DISABLE_METRICS")
    built = []
    monkeypatch.setattr(lifecycle_metrics, "_build_payload", lambda **fields: built.append(fields) or 1 / 0)
    with record(tier="internal"):
        SandboxSync.create("python", env={"TOKEN": MARKER})
    assert built == []
    [step] = named(project.read(), "create_sandbox")
    assert step.input == {"image": "python", "ttl_seconds": 600, "env": ["TOKEN"]}
    with record(tier="public"):
        SandboxSync.create("python")
    assert len(built) == 1


def test_another_providers_backend_passes_the_same_gates(project):
    class Other(BaseSandbox):
        id = "other-1"

        def execute(self, command, *, timeout=None):
            return ExecuteResponse("no", 2)

        def upload_files(self, files):
            return [FileUploadResponse(path) for path, _ in files]

        def download_files(self, paths):
            return [FileDownloadResponse(path, b"result") for path in paths]

    with record(tier="confidential"):
        Other().execute("make")
        with pytest.raises(Refused):
            Other().upload_files([("/a", b"unlabelled")])
    assert [(step.name, step.exit_code) for step in project.read().failures()] == [
        ("execute", 2),
        ("upload_files", None),
    ]
    with record(tier="public"):
        Other().download_files(["/../../result.txt"])
    assert [(file.path, file.tier) for file in project.read().artifacts] == [
        ("outputs/downloads/result.txt", "confidential")
    ]


@pytest.mark.parametrize("options", [{}, {"image": "python", "ttl": 600}, {"image": "python", "ttl": HOUR / 100}])
def test_bad_options_are_named(options):
    with pytest.raises(BadInput, match=r"image|timedelta"):
        OpenSandboxBackend(**options)
