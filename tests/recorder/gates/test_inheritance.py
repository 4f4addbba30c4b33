import hashlib
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.perimeter import add_policy, destination, holding, issue, labelled, manifest_of, report_run
from tracemask.recorder import export, join_session, mount, outputs, record, tool, workspace
from tracemask.recorder.gates._workspace import Workspace, sweep
from tracemask.recorder.seam import current_handler
from tracemask.schemas import Refused

DAY = 86400 * 10**6


def lifetime(project, run_id):
    run = project.reader().find(run_id)
    return run.expires_at and run.expires_at - run.started_at


def test_every_artifact_gets_the_highest_tier_and_the_shortest_retention(project):
    for name in "abc":
        project.write(name, name)
    mounts = [labelled("a", "internal", retention="7d"), labelled("b", "restricted"), labelled("c", "internal")]
    with record(manifest=manifest_of(*mounts)):
        (outputs() / "deep").mkdir()
        (outputs() / "deep" / "x.txt").write_text("x")
        (workspace() / "a").write_text("A")
        (workspace() / "c").write_text("c")
        (workspace() / "new").write_text("new")
        (outputs() / "link").symlink_to(project.folder / "b")
    found = project.cli("artifacts", "last", "--json").json
    assert {a["name"]: a["sha256"] for a in found} == {
        name: hashlib.sha256(content).hexdigest()
        for name, content in {"deep/x.txt": b"x", "workspace/a": b"A", "workspace/new": b"new"}.items()
    }
    assert {(a["tier"], a["retention"]) for a in found} == {("restricted", "7d")}
    below = project.cli("artifacts", "last", "--as", "internal", "--json").json
    assert [(a["name"], a["sha256"], a["tier"]) for a in below] == [(None, None, "restricted")] * 3


@tool(tier="Confidential")
def lookup():
    return "row"


@pytest.mark.parametrize("how", ["tool", "mount", "manifest", "session"])
def test_a_rise_also_covers_what_was_written_before_it(project, how):
    project.write("data/a", "a")
    with record(tier="confidential", session="s"):
        pass
    with record(tier="public") as run:
        (outputs() / "early").write_text("early")
        {
            "tool": lookup,
            "mount": lambda: mount(labelled("data/a", "confidential")),
            "manifest": lambda: mount(project.manifest({"a": "confidential"})),
            "session": lambda: join_session("s"),
        }[how]()
        mount(labelled("data/a", "public", name="low"))
        assert run.tier == "confidential"
    assert [file.tier for file in project.read(run.id).artifacts] == ["confidential"]


def test_a_rise_in_a_forked_worker_reaches_the_parent(project):
    script = """
        import multiprocessing
        from tracemask.recorder import export, outputs, record, tool

        @tool(tier="restricted")
        def fetch():
            return "secret"

        with record(tier="public"), multiprocessing.get_context("fork").Pool(1) as pool:
            (outputs() / "x").write_text(pool.apply(fetch))
            export("x", to="./open")
        """
    assert "It is restricted" in project.python(project.write("fork.py", script), status=1).err
    assert not Path("open").exists()


def test_a_session_passes_on_later_rises_and_retention(project):
    project.write("a", "a")
    with record(tier="public", session="chat"):
        mount(labelled("a", "confidential", retention="2d"))
    with record(tier="public", session="chat") as resumed:
        pass
    with record(tier="public", session="other") as other:
        pass
    assert (resumed.tier, lifetime(project, resumed.id)) == ("confidential", 2 * DAY)
    assert (other.tier, lifetime(project, other.id)) == ("public", None)


def test_the_policys_retention_is_for_runs_with_no_mount(project):
    add_policy('[tier.restricted]\nretention = "1d"')
    with record(tier="restricted") as bare:
        pass
    assert lifetime(project, bare.id) == DAY
    assert lifetime(project, report_run(project)) == 30 * DAY


def test_a_lower_label_on_a_known_artifact_is_refused(project):
    destination(project, "vault", "restricted")
    (exported,) = project.cli("export", report_run(project, retention="2d"), "--all", "--to", "vault", "--json").json
    project.write("renamed.txt", Path(exported).read_bytes())
    recorder = issue(project, "recorder", "--recorder")
    for source, fields in [("renamed.txt", {}), (exported, {"length": 5})]:
        with holding(project, recorder), pytest.raises(Refused, match="restricted artifact"):
            report_run(project, "internal", source, **fields)
    later = report_run(project, "restricted", exported)
    assert (project.reader().find(later).tier, lifetime(project, later)) == ("restricted", 2 * DAY)


def test_copying_a_low_mount_does_not_raise_the_original(project):
    project.write("rates.csv", "1,2")
    project.write("empty", "")
    with record(manifest=manifest_of(labelled("rates.csv", "public"), tier="restricted")):
        (outputs() / "copy").write_text("1,2")
        (outputs() / "nothing").touch()
    with record(manifest=manifest_of(labelled("rates.csv", "public"), labelled("empty", "public"))) as run:
        assert run.tier == "public"


def test_saved_state_needs_the_key_and_passes_its_labels_on(project):
    with record(tier="confidential") as first:
        token = current_handler("test").save_state(b"state", session="box")
    with (
        holding(project, issue(project, "low", "--clearance", "internal")),
        record(tier="public"),
        pytest.raises(Refused),
    ):
        current_handler("test").open_state(token)
    with record(tier="public") as run:
        handler = current_handler("test")
        assert b"".join(handler.open_state(handler.latest_state("box"))) == b"state"
        assert run.tier == "confidential"
    assert project.read(first.id).files == []
    project.cli("purge", first.id)
    with record(tier="public"), pytest.raises(Refused, match="purged"):
        current_handler("test").open_state(token)


def test_a_workspace_is_private_and_removed_after_an_error(project):
    with pytest.raises(ZeroDivisionError), record(tier="public"):
        assert stat.S_IMODE(workspace().parent.stat().st_mode) == 0o700
        (workspace() / "locked").mkdir()
        (workspace() / "locked" / "file").write_text("x")
        (workspace() / "locked").chmod(0o500)
        raise ZeroDivisionError
    assert list(project.temp.iterdir()) == []
    assert len(project.read().artifacts) == 1


def test_a_killed_process_group_leaves_no_workspace(project):
    script = (
        "import os, signal\nfrom tracemask.recorder import *\nwith record():\n"
        "    (outputs() / 'x').write_text('x'); print(outputs(), flush=True); os.killpg(0, signal.SIGKILL)"
    )
    done = subprocess.run([sys.executable, "-c", script], start_new_session=True, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL and done.stdout.startswith(str(project.temp))
    deadline = time.monotonic() + 60
    while os.listdir(project.temp) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert os.listdir(project.temp) == []


def test_a_sweep_removes_only_workspaces_with_no_owner(project):
    live = Workspace()
    project.write("../tmp/tracemask-run-dead/workspace/a", "a")
    assert sweep() == 1
    assert list(project.temp.iterdir()) == [live.root]
    live.remove()


def test_an_artifact_exported_before_a_rise_is_listed_once_with_the_last_tier(project):
    with record(tier="public"):
        (outputs() / "x").write_text("x")
        export("x", to="./open")
        lookup()
    assert [(a["name"], a["tier"]) for a in project.cli("artifacts", "last", "--json").json] == [("x", "confidential")]
