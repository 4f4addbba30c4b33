"""After a relabel, the keys decide as they would for a run that was recorded at the new tier."""

import contextlib
import itertools
import shutil

import pytest

from support.perimeter import SECRET, destination, edit_table, entries, holding, issue, report_run
from support.project import CHECKOUT
from tracemask.recorder import record
from tracemask.recorder.seam import current_handler
from tracemask.recorder.store import open_store, reading, unsealed_chunks
from tracemask.recorder.store._folder import Folder
from tracemask.schemas import Refused


def relabel(project, run, tier, status=0):
    return project.cli("relabel", run, "--tier", tier, "--reason", "reviewed", "--json", status=status)


def opened_by(project, keyring):
    """The wrapped keys and stored files that a keyring opens, with no reader in between."""
    store, found = open_store(keys=keyring), []
    for key in reading(store, lambda snapshot: snapshot.rows("FROM stored_keys")):
        with contextlib.suppress(Refused):
            store.keyring.unwrap(key["tier"], key["tier_key"], key["wrapped"], f"{key['run_id']}/{key['key_id']}")
            found.append(key["run_id"])
    for name in [*store.folder.names("blobs"), *store.folder.names("twins")]:
        with contextlib.suppress(Refused):
            found += [name for _ in unsealed_chunks(store, name, "restricted")][:1]
    return found


def test_after_a_rise_the_old_key_opens_nothing_and_after_a_fall_it_opens_all(project):
    run = report_run(project, "internal")
    project.cli("twin", run, "--as", "public", status=None)
    ben, before = issue(project, "ben", "--clearance", "internal"), project.read(run)
    assert len(opened_by(project, ben)) == 4
    with holding(project, ben):
        relabel(project, run, "restricted", status=3)

    assert relabel(project, run, "restricted").json["twins_deleted"] == 1
    assert opened_by(project, ben) == []
    raised = project.read(run)
    assert raised.steps == before.steps and {file.tier for file in raised.files} == {"restricted"}
    with holding(project, ben):
        assert entries(project, "--source", "data/people.csv") == []
        relabel(project, run, "internal", status=3)
    project.cli("verify")

    relabel(project, run, "internal")
    with holding(project, ben):
        assert project.read(run).files == before.files and SECRET.encode() in project.read(run).mounts[0].read()
        assert project.cli("verify", "--json").json["runs_opened"] == 1
    orders = [entry for entry in entries(project, "--action", "relabel", "--details") if entry["decision"] == "allowed"]
    assert [(entry["tier"], entry["detail"]["reason"]) for entry in orders] == [
        ("restricted", "reviewed"),
        ("internal", "reviewed"),
    ]


def test_a_rise_passes_on_to_later_runs_and_names_the_earlier_ones_that_stay_low(project):
    destination(project, "vault", "restricted")
    run, sharing = report_run(project, "internal"), report_run(project, "internal")
    (exported,) = project.cli("export", run, "--all", "--to", "vault", "--json").json
    shutil.copy(exported, "copy.txt")
    derived = report_run(project, "internal", "copy.txt")
    done = relabel(project, run, "confidential").json
    assert (done["runs_sharing_files"], done["derived_runs_left"]) == ([sharing, derived], [derived])
    assert SECRET.encode() in project.read(sharing).mounts[0].read()
    with pytest.raises(Refused, match="confidential artifact"):
        report_run(project, "internal", "copy.txt")

    with record(tier="internal", session="chat") as first:
        token = current_handler("test").save_state(b"state")
        relabel(project, first.id, "confidential", status=2)
    relabel(project, first.id, "confidential")
    with record(tier="public", session="chat") as second:
        assert second.tier == "confidential"
        assert b"".join(current_handler("test").open_state(token)) == b"state"
    assert f"blobs/{token[33:]}" not in opened_by(project, issue(project, "ben", "--clearance", "internal"))


def test_verify_finds_a_rise_that_was_taken_back_by_restoring_the_old_rows(project):
    run = report_run(project, "internal")
    keys = edit_table("keys", list)
    relabel(project, run, "restricted")
    edit_table("keys", lambda rows: rows.__setitem__(slice(None), keys))
    edit_table("runs", lambda rows: rows[0].update(tier="internal"))
    assert "its last relabel says restricted" in project.cli("verify", status=1).out


class Killed(BaseException):
    pass


def test_a_relabel_that_stops_at_any_write_loses_nothing_and_is_finished_by_the_next(project):
    run = report_run(project, "internal")
    ben = issue(project, "ben", "--clearance", "internal")
    project.cli("compact")
    pristine = shutil.copytree(project.store, project.root / "pristine")
    for stop_at in itertools.count(2, 5):
        calls = itertools.count()

        def write(*args, calls=calls, stop_at=stop_at, real=Folder.write, **options):
            if next(calls) >= stop_at:
                raise Killed
            return real(*args, **options)

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(Folder, "write", write)
            relabel(project, run, "restricted")
            break
        assert SECRET.encode() in project.read(run).mounts[0].read()
        relabel(project, run, "restricted")
        assert opened_by(project, ben) == []
        shutil.rmtree(project.store)
        shutil.copytree(pristine, project.store)
    assert stop_at > 10


def test_a_store_of_the_first_release_can_be_held_relabelled_and_erased(project, monkeypatch):
    shutil.copytree(CHECKOUT / "tests/recorder/store/fixtures/1", project.folder, dirs_exist_ok=True)
    (project.folder / "keys/keys.json").chmod(0o600)
    monkeypatch.setenv("TRACEMASK_STORE", "store")
    monkeypatch.setenv("TRACEMASK_KEYS", "keys")
    (run,) = [run for run in project.reader().runs() if run.name == "main"]
    project.cli("hold", run.run_id, "--reason", "case 12")
    relabel(project, run.run_id, "public")
    lowered = project.read(run.run_id, "public")
    (step,) = [step for step in lowered.steps if step.kind == "model"]
    assert lowered.run.held and lowered.run.prompt_hash == step.prompt_hash == step.meta["prompt_sha256"]
    assert b"Quarlesworth" in lowered.mounts[0].read()
    project.cli("hold", run.run_id, "--lift", "--reason", "closed")
    assert project.cli("purge", "--containing", "quarlesworth", "--json").json["runs"] == [run.run_id]
    project.cli("verify")
