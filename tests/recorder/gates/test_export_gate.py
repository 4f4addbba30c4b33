import hashlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.leaks import files_holding
from support.perimeter import SECRET, add_policy, destination, entries, labelled, manifest_of, report_run
from tracemask.recorder import export, outputs, record, workspace
from tracemask.recorder.gates._export import Label, Outgoing, export_files, find_target
from tracemask.recorder.store._store import open_store
from tracemask.schemas import BadInput, Refused


def test_an_export_carries_its_label(project):
    vault = destination(project, "vault", "Restricted")
    run = report_run(project)
    for _ in range(2):
        project.cli("export", "last", "report.txt", "--to", "vault")
    assert sorted(os.listdir(vault / run)) == ["report.txt", "report.txt.label.json"]
    content, label = (vault / run / "report.txt").read_bytes(), (vault / run / "report.txt.label.json").read_text()
    assert SECRET.encode() in content
    expected = {"tier": "restricted", "retention": "30d", "run_id": run, "sha256": hashlib.sha256(content).hexdigest()}
    assert expected.items() <= json.loads(label).items()


def test_too_low_a_destination_or_clearance_gets_nothing(project):
    shared, vault = destination(project, "shared", "internal"), destination(project, "vault", "restricted")
    report_run(project)
    assert "Export to vault" in project.cli("export", "last", "report.txt", "--to", "shared", status=3).err
    project.cli("export", "last", "report.txt", "--to", "./plain", status=3)
    project.cli("export", "last", "report.txt", "--to", vault / ".." / "shared", status=3)
    project.cli("export", "last", "report.txt", "--to", "vault", "--as", "internal", status=3)
    project.cli("export", "last", "report.txt", "missing.txt", "--to", "vault", status=2)
    project.cli("export", "last", "report.txt", "--to", "valut", status=2)
    assert os.listdir(shared) == os.listdir(vault) == []
    assert sorted(os.listdir()) == [".tracemask", "data"]
    assert [entry["decision"] for entry in entries(project, "--action", "export")] == ["refused"] * 4


@pytest.mark.parametrize("what", ["too high", "no label"])
def test_a_refusal_in_a_live_run_tears_the_workspace_down(project, what):
    shared = destination(project, "shared", "internal")
    source = project.write("a", SECRET)
    with record(manifest=manifest_of(labelled("a", "restricted" if what == "too high" else "internal"))):
        root = workspace().parent
        (outputs() / "x").write_text(SECRET)
        (outputs() / "link").symlink_to(source)
        with pytest.raises(Refused):
            export("x", *["link"] * (what == "no label"), to="shared")
        assert not root.exists()
        with pytest.raises(Refused):
            outputs()
    assert os.listdir(shared) == files_holding(SECRET, project.temp, project.store) == []
    recording = project.read()
    assert (recording.run.status, recording.artifacts[0].read()) == ("error", SECRET.encode())
    assert [entry["action"] for entry in entries(project, "--refused")] == ["export"]


@pytest.mark.parametrize("tier", [None, "unheard of"])
def test_one_file_without_a_label_stops_them_all(project, tier):
    vault = destination(project, "vault", "restricted")
    with pytest.raises(Refused, match="no label"):
        export_files(
            open_store(), "vault", [Outgoing("a", b"a", Label(None, "public")), Outgoing("b", b"b", Label(None, tier))]
        )
    assert os.listdir(vault) == []


@pytest.mark.parametrize("nameless_files", [True, False])
def test_a_failure_takes_back_what_was_written(project, monkeypatch, nameless_files):
    if not nameless_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    vault = destination(project, "vault", "restricted")
    (vault / "blocked").mkdir()
    (vault / "old").write_text("earlier")
    files = [Outgoing(name, b"new", Label(None, "public")) for name in ("blocked", "old", "sub/new")]
    with pytest.raises(BadInput, match="Nothing was exported"):
        export_files(open_store(), "vault", files)
    assert sorted(os.listdir(vault)) == ["blocked", "old"]
    assert (vault / "old").read_text() == "earlier"
    assert [entry["decision"] for entry in entries(project, "--action", "export")] == ["allowed", "failed"]


def test_more_files_than_can_be_open_at_once(project, monkeypatch):
    monkeypatch.setattr("tracemask.recorder.gates._delivery._OPEN_DRAFTS", 1)
    vault = destination(project, "vault", "public")
    export_files(open_store(), "vault", [Outgoing(name, name.encode(), Label(None, "public")) for name in "ab"])
    assert sorted(os.listdir(vault)) == ["a", "a.label.json", "b", "b.label.json"]
    assert (vault / "b").read_text() == "b"


def test_a_link_at_the_destination_is_not_followed(project):
    vault = destination(project, "vault", "restricted")
    (vault / report_run(project)).symlink_to(project.folder)
    project.cli("export", "last", "report.txt", "--to", "vault", status=3)
    assert not Path("report.txt").exists()


KILLED_HALF_WAY = """
    import os, signal, sys
    from tracemask.recorder.run import _files
    from tracemask.recorder import export, outputs, record

    def dying(path, chunks=_files.file_chunks):
        for number, chunk in enumerate(chunks(path)):
            if number == 2 and sys._getframe(2).f_globals["__name__"].endswith("_export"):
                os.kill(os.getpid(), signal.SIGKILL)
            yield chunk

    _files.file_chunks = dying
    with record(tier="restricted"):
        (outputs() / "small").write_text("whole")
        (outputs() / "large").write_bytes(bytes(4 << 20))
        export("small", "large", to="vault")
    """


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a hidden draft can remain")
def test_a_kill_during_an_export_leaves_no_file(project):
    vault = destination(project, "vault", "restricted")
    project.python(project.write("killed.py", KILLED_HALF_WAY), status=-signal.SIGKILL)
    assert [entry["decision"] for entry in entries(project, "--action", "export")] == ["allowed"] * 2
    assert os.listdir(vault) == []


def test_s3(project, bucket):
    for name, tier in {"vault": "restricted", "shared": "internal"}.items():
        add_policy(f'[destinations.{name}]\ns3 = "s3://{bucket.name}/{name}/"\ntier = "{tier}"')
    add_policy('[destinations.gone]\ns3 = "s3://no-such-bucket"\ntier = "restricted"')
    project.python(project.write("killed.py", KILLED_HALF_WAY), status=-signal.SIGKILL)
    run = report_run(project)
    project.cli("export", run, "report.txt", "--to", "shared", status=3)
    project.cli("export", run, "report.txt", "--to", f"s3://{bucket.name}/vault-2", status=3)
    assert "NoSuchBucket" in project.cli("export", run, "report.txt", "--to", "gone", status=2).err
    assert list(bucket.objects.all()) == list(bucket.multipart_uploads.all()) == []
    for _ in range(2):
        project.cli("export", run, "report.txt", "--to", "vault")
    found = {item.key.removeprefix(f"vault/{run}/"): item.get()["Body"].read() for item in bucket.objects.all()}
    assert SECRET.encode() in found.pop("report.txt")
    assert json.loads(found.pop("report.txt.label.json"))["tier"] == "restricted"
    assert not found


def test_a_failure_on_s3_takes_back_what_was_written(project, bucket, monkeypatch):
    client, puts = bucket.meta.client, []

    def fail_the_third(**_):
        puts.append(1)
        if len(puts) == 3:
            raise ConnectionError

    client.meta.events.register("before-call.s3.PutObject", fail_the_third)
    monkeypatch.setattr("tracemask.recorder.gates._delivery.s3_client", lambda: client)
    files = [Outgoing(name, b"new", Label(None, "public")) for name in "ab"]
    with pytest.raises(BadInput, match="Nothing was exported"):
        export_files(open_store(create=True), f"s3://{bucket.name}", files)
    assert (len(puts), list(bucket.objects.all())) == (3, [])


def test_a_place_counts_as_a_destination_only_if_it_lies_within_it(project):
    vault = destination(project, "vault", "restricted")
    add_policy('[destinations.traces]\notlp = "https://otel.example.com/v1/traces"\ntier = "internal"')
    (vault / "exit").symlink_to(project.folder)
    places = {
        vault / "notes": "restricted",
        vault / "exit": "public",
        f"{vault}-2": "public",
        "Traces": "internal",
        "https://otel.example.com/v1/traces": "internal",
        "https://otel.example.com/v1/traces.other": "public",
    }
    assert {place: find_target(open_store(), place).tier for place in places} == places


def test_a_replay_finds_a_late_mount_and_exports_nothing(project):
    vault = destination(project, "vault", "restricted")
    project.write("late.csv", f"amount\n{SECRET}\n")
    script = """
        from tracemask.recorder import agent, export, join_session, mount, outputs, tool
        from tracemask.schemas import Mount

        @tool(rerun=True)
        def total():
            path = mount(Mount(source="late.csv", tier="restricted", retention="1d", owner="Ana Lim"))
            (outputs() / "copy.csv").write_text(path.read_text())
            export("copy.csv", to="vault")
            return int(path.read_text().split()[1])

        @agent(tier="public")
        def main():
            join_session("chat")
            return total()

        if __name__ == "__main__":
            main()
        """
    project.python(project.write("agent.py", script), status=1)
    (exported,) = vault.iterdir()
    shutil.rmtree(exported)
    for options in ([], ["--as", "internal"]):
        done = project.cli("replay", "last", "--json", *options)
        assert (done.json["verdict"], SECRET in done.out) == ("reproduced", not options)
    assert os.listdir(vault) == []
