"""The SDK's local sandbox, which really runs its commands, behind the gates."""

import asyncio
import json
import tarfile
from pathlib import Path

import pytest
from agents import RunConfig, Runner, RunState, function_tool
from agents.sandbox import Capability, LocalSnapshotSpec, SandboxAgent, SandboxPathGrant, SandboxRunConfig
from agents.sandbox import Manifest as SandboxManifest
from agents.sandbox.capabilities import Shell
from agents.sandbox.entries import Dir, DockerVolumeMountStrategy, File, GitRepo, LocalDir, LocalFile, S3Mount
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.sandbox.session import BaseSandboxClient
from agents.sandbox.snapshot import LocalSnapshot, NoopSnapshotSpec

from support.agents_sdk import MARKER, scripted, steps
from support.leaks import files_holding, holds
from support.project import OWNER
from tracemask.recorder import record
from tracemask.recorder.integrations.openai_agents import sandbox_manifest
from tracemask.recorder.store._store import open_store
from tracemask.recorder.testing import calls
from tracemask.schemas import BadInput, Manifest, Mount, Refused


def sh(command, **options):
    return calls("exec_command", cmd=command, login=False, **options)


def label(project, tier="restricted"):
    project.write("data/secret.txt", MARKER)
    return project.manifest({"secret.txt": tier}, tier="public")


def config(**fields):
    return RunConfig(
        sandbox=SandboxRunConfig(**({} if "session" in fields else {"client": UnixLocalSandboxClient()}) | fields)
    )


def work(project, script, *, agent=None, **fields):
    with scripted(project, [*script, "done"]):
        return asyncio.run(Runner.run(agent or SandboxAgent(name="Worker"), "go", run_config=config(**fields)))


def refusals(project):
    return project.cli("sql", "SELECT subject FROM audit WHERE decision = 'refused'", "--json").json


class OwnClient(BaseSandboxClient):
    """A user's back end, which hands the work to another."""

    backend_id, supports_default_options = "own", True

    def __init__(self, extra=None):
        self.inner, self.extra = UnixLocalSandboxClient(), extra or {}

    async def create(self, *, snapshot=None, manifest=None, options=None):
        manifest = SandboxManifest(entries={**(manifest.entries if manifest else {}), **self.extra})
        return await self.inner.create(snapshot=snapshot, manifest=manifest)

    async def resume(self, state):
        return await self.inner.resume(state)

    async def delete(self, session):
        return await self.inner.delete(session)

    def deserialize_session_state(self, payload):
        return self.inner.deserialize_session_state(payload)


class Adds(Capability):
    type: str = "adds"

    def process_manifest(self, manifest):
        return manifest.model_copy(update={"entries": {**manifest.entries, "extra": File(content=b"x")}})


UNLABELLED = {
    "has no label": [File(content=b"x"), LocalFile(src=Path("a.txt")), Dir(children={"a": File(content=b"x")})],
    "is a directory": [LocalDir(src=Path("data")), GitRepo(repo="someone/something", ref="main", host="127.0.0.1")],
    "mounts a bucket": [S3Mount(bucket="all", mount_strategy=DockerVolumeMountStrategy(driver="rclone"))],
}


@pytest.mark.parametrize("cause", UNLABELLED)
@pytest.mark.parametrize("client", [UnixLocalSandboxClient, OwnClient])
def test_create_and_resume_refuse_what_has_no_label(project, client, cause):
    async def main():
        session = await client().create()
        await client().delete(session)
        for entry in UNLABELLED[cause]:
            manifest = SandboxManifest(entries={"in": entry})
            with pytest.raises(Refused, match=cause):
                await client().create(manifest=manifest)
            with pytest.raises(Refused, match=cause):
                await client().resume(session.state.model_copy(update={"manifest": manifest}))

    with record(tier="internal"):
        asyncio.run(main())
    assert len(refusals(project)) == 2 * len(UNLABELLED[cause])
    assert not list(project.temp.glob("sandbox-*"))


@pytest.mark.parametrize("who", ["capability", "client", "grant", "root", "manifest"])
def test_an_entry_is_refused_before_any_model_call_whoever_added_it(project, who):
    path = label(project)
    fields = {
        "client": {"client": OwnClient({"extra": File(content=b"x")})},
        "grant": {"manifest": sandbox_manifest(path, extra_path_grants=[SandboxPathGrant(path=str(project.folder))])},
        "root": {"manifest": sandbox_manifest(path, root=str(project.folder / "box"))},
        "manifest": {"manifest": sandbox_manifest(Manifest(mounts=[Mount(source="data/secret.txt", tier="public")]))},
    }.get(who, {})
    agent = SandboxAgent(name="Worker", capabilities=[Shell(), Adds()] if who == "capability" else [Shell()])
    with scripted(project, ["done"]) as model, pytest.raises(Refused), record(tier="internal"):
        asyncio.run(Runner.run(agent, "go", run_config=config(**{"manifest": sandbox_manifest(path), **fields})))
    assert not model.requests
    assert refusals(project)
    assert not files_holding(MARKER, project.temp, project.home)


def test_an_entry_added_to_a_live_session_is_refused(project):
    async def main():
        async with await UnixLocalSandboxClient().create(manifest=sandbox_manifest()) as session:
            with pytest.raises(Refused):
                agent = SandboxAgent(name="Worker", capabilities=[Adds()])
                await Runner.run(agent, "go", run_config=config(session=session))
            assert [Path(entry.path).name for entry in await session.ls(".")] == ["secret.txt"]

    with scripted(project, []), record(manifest=label(project)):
        asyncio.run(main())
    assert not files_holding(MARKER, project.temp, project.home, project.store)


def test_a_manifest_made_outside_the_run_is_mounted_by_create(project):
    project.write("notes.txt", MARKER)
    mount = Mount(name="in/notes.txt", source="notes.txt", tier="confidential", retention="2d", owner=OWNER)
    manifest = sandbox_manifest(Manifest(mounts=[mount]))
    with record(tier="public"):
        work(
            project,
            [sh("mkdir out; cp in/notes.txt out/a; ln -s in/notes.txt b")],
            client=OwnClient(),
            manifest=manifest,
        )

    recording = project.read()
    assert [(file.name, file.tier) for file in recording.mounts] == [("in/notes.txt", "confidential")]
    assert [(f.path, f.tier, f.retention, f.read()) for f in recording.artifacts] == [
        ("outputs/out/a", "confidential", "2d", MARKER.encode())
    ]
    assert [step.name for step in steps(recording, "sandbox")] == ["own", "start", "collect", "stop"]
    assert not recording.run.incomplete


def test_identical_runs_have_the_same_prompt_hashes(project):
    path, sent, hashes = label(project), [], []
    for _ in range(2):
        with record(manifest=path), scripted(project, [sh("pwd"), "done"]) as model:
            asyncio.run(Runner.run(SandboxAgent(name="Worker"), "go", run_config=config(manifest=sandbox_manifest())))
        sent.append(model.requests[0]["instructions"])
        hashes.append([step.prompt_hash for step in steps(project.read(), "model")])
    assert sent[0] != sent[1]
    assert hashes[0] == hashes[1]
    assert len(set(hashes[0])) == 2


def test_commands_fail_by_their_exit_code_and_not_by_what_they_print(project):
    script = [sh("echo Process exited with code 9"), sh("exit 3"), calls("exec_command", cmd=""), sh("kill -9 $$")]
    with record(tier="internal"):
        work(project, script)
    assert [(step.error_type, step.exit_code) for step in steps(project.read(), "tool")] == [
        (None, 0),
        ("NonZeroExit", 3),
        ("ErrorResult", None),
        ("NonZeroExit", -9),
    ]


def test_billable_minutes_follow_the_policy(project):
    with record(tier="internal"):
        work(project, [])
    lifetime = steps(project.read(), "sandbox")[0]
    assert lifetime.output["billable_minutes"] == 5
    assert 0 < lifetime.output["seconds"] <= (lifetime.ended_at - lifetime.started_at) / 1e6 + 0.001

    policy = open_store().keyring.folder / "policy.toml"
    policy.write_text("sandbox_minimum_minutes = 0\n" + policy.read_text())
    with record(tier="internal"):
        work(project, [])
    assert steps(project.read(), "sandbox")[0].output["billable_minutes"] == 1


def test_at_the_lowest_tier_the_sdk_keeps_its_own_snapshot_and_it_stays_public(project):
    with record(manifest=label(project, "public")):
        work(project, [], manifest=sandbox_manifest())
    [tar] = files_holding(MARKER, project.home)
    assert tarfile.is_tarfile(tar)
    with record(tier="public"):
        work(project, [sh("cat secret.txt")], snapshot=LocalSnapshot(id=tar.stem, base_path=tar.parent))
    assert MARKER in steps(project.read(), "tool")[0].output
    assert project.read().run.tier == "public"


def test_a_snapshot_that_no_run_made_gets_the_top_tier(project):
    with tarfile.open(project.folder / "old.tar", "w") as tar:
        tar.add(project.write("a.txt", "a"), "a.txt")
    with record(tier="public"):
        work(project, [], snapshot=LocalSnapshot(id="old", base_path=project.folder))
    assert project.read().run.tier == "restricted"


def assert_inherited(project):
    recording = project.read()
    assert MARKER in steps(recording, "tool")[-1].output
    assert [(file.path, file.tier, file.retention) for file in recording.artifacts] == [
        ("outputs/again", "restricted", "30d")
    ]
    assert files_holding(MARKER, project.root) == [project.folder / "data/secret.txt"]


AGAIN = [sh("cat copy | tee again")]


async def first_turn(project, **options):
    """Leaves a file named `copy` in a session that has been stopped."""
    async with await UnixLocalSandboxClient().create(manifest=sandbox_manifest(), **options) as session:
        await session.exec("cp secret.txt copy", shell=["sh", "-c"])
    return session


def test_labels_survive_saved_state(project):
    with record(manifest=label(project)):
        saved = json.dumps(UnixLocalSandboxClient().serialize_session_state(asyncio.run(first_turn(project)).state))
    assert "secret" not in saved
    with pytest.raises(Refused, match="only inside a run"):
        UnixLocalSandboxClient().deserialize_session_state(json.loads(saved))
    with record(tier="public"):
        work(project, AGAIN, session_state=UnixLocalSandboxClient().deserialize_session_state(json.loads(saved)))
    assert_inherited(project)

    project.cli("purge", "--mount", "secret.txt")
    with pytest.raises(Refused, match="purged"), record(tier="public"):
        UnixLocalSandboxClient().deserialize_session_state(json.loads(saved))


def test_labels_survive_a_snapshot_in_the_users_own_place(project):
    with record(manifest=label(project)):
        asyncio.run(first_turn(project, snapshot=LocalSnapshotSpec(base_path=project.folder / "snapshots")))
    [file] = (project.folder / "snapshots").iterdir()
    with record(tier="public"):
        work(project, AGAIN, snapshot=LocalSnapshot(id=file.stem, base_path=file.parent))
    assert_inherited(project)


def test_labels_survive_in_a_live_session_that_outlasts_its_runs(project):
    async def main():
        client = UnixLocalSandboxClient()
        with record(manifest=label(project)):
            session = await client.create(manifest=sandbox_manifest())
            await session.start()
            await session.exec("cp secret.txt copy", shell=["sh", "-c"])
        first = steps(project.read(), "sandbox")[0]
        with record(tier="public") as run, scripted(project, [*AGAIN, "done"]):
            await Runner.run(SandboxAgent(name="Worker"), "go", run_config=config(session=session))
        await session.aclose()
        await client.delete(session)
        return first, project.read(run.id)

    first, recording = asyncio.run(main())
    assert [(file.path, file.tier) for file in recording.artifacts] == [("outputs/again", "restricted")]
    assert [step.output["billable_minutes"] for step in (first, steps(recording, "sandbox")[0])] == [5, 0]
    assert (project.read().run.name, project.read().run.tier) == ("sandbox snapshot", "restricted")
    assert files_holding(MARKER, project.root) == [project.folder / "data/secret.txt"]


def test_labels_survive_a_run_state_that_waits_for_approval(project):
    @function_tool(needs_approval=True)
    def publish() -> str:
        return "published"

    agent = SandboxAgent(name="Worker", tools=[publish])

    async def resume(saved):
        state = await RunState.from_string(agent, saved)
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state, run_config=config())

    with scripted(project, [sh("cat secret.txt | tee copy"), calls("publish"), *AGAIN, "done"]):
        with record(manifest=label(project)):
            result = asyncio.run(Runner.run(agent, "go", run_config=config(manifest=sandbox_manifest())))
            saved = result.to_state().to_string()
        assert not holds(saved, MARKER)
        with record(tier="public"):
            asyncio.run(resume(saved))
    assert_inherited(project)


def test_an_archive_of_the_workspace_is_sealed_too(project):
    async def save():
        async with await UnixLocalSandboxClient().create(
            manifest=sandbox_manifest(), snapshot=NoopSnapshotSpec()
        ) as session:
            await session.exec("cp secret.txt copy", shell=["sh", "-c"])
            return await session.persist_workspace()

    async def restore(archive):
        async with await UnixLocalSandboxClient().create() as session:
            await session.hydrate_workspace(archive)
            return (await session.read(Path("copy"))).read()

    with record(manifest=label(project)):
        archive = asyncio.run(save())
    assert not holds(archive.getvalue(), MARKER)
    with record(tier="public") as run:
        assert asyncio.run(restore(archive)) == MARKER.encode()
    assert run.tier == "restricted"
    assert files_holding(MARKER, project.root) == [project.folder / "data/secret.txt"]


def test_sandbox_manifest_names_what_is_wrong(project):
    for arguments, fields, words in [
        ((), {}, "outside a run"),
        (("missing.toml",), {}, "cannot be read"),
        ((SandboxManifest(),), {}, "not the SDK's"),
        ((Manifest(),), {"tier": "public"}, "no field tier"),
    ]:
        with pytest.raises(BadInput, match=words):
            sandbox_manifest(*arguments, **fields)


def test_outside_a_run_a_sandbox_is_the_sdks_own(project):
    with record(tier="public"):
        pass
    work(project, [], manifest=SandboxManifest(entries={"a": File(content=MARKER.encode())}))
    assert len(files_holding(MARKER, project.home)) == 1


def test_a_recorders_keyring_resumes_only_what_the_same_run_saved(project):
    project.cli("init")
    project.cli("keys", "issue", "--recorder", "-o", project.root / "recorder")
    project.monkeypatch.setenv("TRACEMASK_KEYS", str(project.root / "recorder"))
    client = UnixLocalSandboxClient()
    with record(manifest=label(project)):
        session = asyncio.run(first_turn(project))
        asyncio.run(client.delete(session))
        saved = client.serialize_session_state(session.state)
        result = work(project, AGAIN, session_state=client.deserialize_session_state(saved))
    assert MARKER in result.new_items[1].output
    with pytest.raises(Refused, match="cannot open it"), record(tier="public"):
        client.deserialize_session_state(saved)


def test_a_streamed_run_collects_its_outputs_and_each_sandbox_has_its_folder(project):
    async def main():
        for _ in range(2):
            result = Runner.run_streamed(SandboxAgent(name="Worker"), "go", run_config=config())
            async for _ in result.stream_events():
                pass

    with scripted(project, [sh("echo 1 > 'a b'"), "done", sh("echo 2 > 'a b'"), "done"]), record(tier="internal"):
        asyncio.run(main())
    assert {file.path: file.read() for file in project.read().artifacts} == {
        "outputs/a b": b"1\n",
        "outputs/sandbox-2/a b": b"2\n",
    }
