import errno
import os
import shutil
import subprocess
import sys

import pytest

from support.stores import echo, flip, fold, outputs_of, record_run, sql
from tracemask.recorder import record
from tracemask.recorder.store import _compaction
from tracemask.recorder.store._catalog import read_catalog
from tracemask.recorder.store._store import open_store
from tracemask.recorder.store._writer import commit


@pytest.fixture
def two_parts(project, monkeypatch):
    """Two runs, each in parts of its own; and the first one's parts by table."""
    with monkeypatch.context() as patch:
        patch.setattr(_compaction, "_PART_BYTES", {False: 0})
        first = record_run("first")
        fold()
        parts = {part["table"]: part for part in read_catalog(open_store().folder).parts}
        second = record_run("second")
        fold()
    return first, second, parts


@pytest.mark.parametrize(
    ("table", "harm"),
    [("runs", "cut"), ("steps", "cut"), ("steps", "removed"), ("keys", "removed"), ("folded", "cut"), ("audit", "cut")],
)
def test_a_damaged_part_is_named_and_other_runs_open(project, two_parts, caplog, table, harm):
    first, second, parts = two_parts
    path = project.store / parts[table]["file"]
    good = path.read_bytes()
    path.write_bytes(good[:50]) if harm == "cut" else path.unlink()
    assert outputs_of(project, second) == ["second"]
    assert second in [run["run_id"] for run in project.cli("runs", "--json").json]
    assert sql(project, f"SELECT count(*) AS n FROM steps WHERE run_id = '{second}'") == [{"n": 2}]
    assert sql(project, "SELECT count(*) AS n FROM audit")[0]["n"]
    assert parts[table]["file"] in caplog.text
    assert parts[table]["file"] in project.cli("verify", status=1).out
    record_run("third")
    project.cli("compact")
    path.write_bytes(good)
    assert outputs_of(project, first) == ["first"]
    project.cli("verify")


def test_rows_added_to_a_run_while_its_part_is_damaged_are_merged_once_it_is_restored(project, two_parts):
    first, _, parts = two_parts
    path = project.store / parts["runs"]["file"]
    good = path.read_bytes()
    path.write_bytes(b"")
    commit(open_store(), [[("steps", {"run_id": first, "step_id": "late", "kind": "tool", "name": "late"})]])
    fold()
    path.write_bytes(good)
    for _ in range(2):
        assert sql(project, f"SELECT name, steps FROM runs WHERE run_id = '{first}'") == [{"name": "probe", "steps": 3}]
        assert project.reader().find(first).steps == 3
        fold()


def test_a_damaged_index_only_slows_a_look_up(project, two_parts):
    first, _, parts = two_parts
    for part in parts.values():
        flip(project.store / part["file"], part["index"][0] + 5)
    assert outputs_of(project, first) == ["first"]


def test_compaction_does_not_give_an_altered_part_a_fresh_checksum(project, two_parts):
    _, _, parts = two_parts
    flip(project.store / parts["steps"]["file"], parts["steps"]["index"][0])
    project.cli("compact")
    assert parts["steps"]["file"] in project.cli("verify", status=1).out


def test_a_damaged_journal_is_named_and_kept(project, caplog):
    record_run("first")
    journal = max(project.store.glob("journal/*.log"), key=lambda path: path.stat().st_size)
    second = record_run("second")
    flip(journal, journal.stat().st_size // 2)
    fold()
    assert journal.exists() and journal.name in caplog.text
    assert outputs_of(project, second) == ["second"]


def test_a_damaged_catalog_is_read_from_its_copy(project, two_parts, caplog):
    (catalog,) = project.store.glob("catalog/*.json")
    catalog.write_text(catalog.read_text().replace('"rows": 2', '"rows": 3'))
    assert outputs_of(project, two_parts[0]) == ["first"]
    assert catalog.name in caplog.text
    project.cli("compact")
    project.cli("verify")


def test_parts_are_never_swept_for_want_of_a_catalog(project, two_parts, tmp_path):
    parts = set(project.store.glob("*/*.parquet"))
    shutil.move(project.store / "catalog", tmp_path / "old")
    for command in ("runs", "compact"):
        assert "lost its catalog" in project.cli(command, status=2).err
    assert set(project.store.glob("*/*.parquet")) == parts

    shutil.copytree(tmp_path / "old", project.store / "catalog")
    for _ in range(2):
        record_run()
        fold()
    parts = set(project.store.glob("*/*.parquet"))
    shutil.rmtree(project.store / "catalog")
    shutil.move(tmp_path / "old", project.store / "catalog")
    assert "Restore the latest catalog" in project.cli("compact", status=2).err
    assert set(project.store.glob("*/*.parquet")) == parts


def test_a_full_disk_does_not_stop_the_agent(project, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.write("data/input.txt", "text")
    project.cli("init")
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        patch.setattr(os, "fsync", full)
        with record("squeezed", manifest=project.manifest({"input.txt": "confidential"})) as run:
            assert echo("lost") == "lost"
            patch.undo()
            assert echo("kept") == "kept"
    assert "No space left on device" in caplog.text
    found = project.reader().find(run.id)
    assert (found.name, found.tier, found.status, found.incomplete) == ("squeezed", "confidential", "ok", True)
    assert found.expires_at
    assert outputs_of(project, run.id) == ["kept"]
    project.cli("verify")


@pytest.mark.parametrize("exists", [True, False])
def test_a_read_only_store_does_not_stop_the_agent(project, exists):
    if not shutil.which("bwrap"):
        pytest.skip("a read-only mount needs bubblewrap")
    project.cli("init") if exists else project.store.mkdir()
    project.write("data/input.txt", "text")
    project.manifest({"input.txt": "restricted"})
    code = """
        from tracemask.recorder import agent, tool, workspace
        read = tool(lambda: (workspace() / "input.txt").read_text())
        print(agent(manifest="manifest.toml")(lambda: read())())
    """
    jail = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", project.store, project.store]
    done = subprocess.run([*jail, sys.executable, project.write("main.py", code)], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "text\n"), done.stderr
    assert "Read-only file system" in done.stderr and "Traceback" not in done.stderr
