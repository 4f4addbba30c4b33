import errno

import pytest

from support.perimeter import SECRET, edit_table, entries, holding, issue, report_run
from support.stores import outputs_of, record_run
from tracemask.recorder.store import _key_upkeep, is_signed, open_store, sign
from tracemask.schemas import Refused


def states(project):
    return {row["holder"]: row["state"] for row in project.cli("keys", "list", "--json").json}


def test_one_holder_is_shut_out_and_the_others_go_on(project):
    run = report_run(project)
    eve, ana = (issue(project, name, "--clearance", "restricted", "--holder", name) for name in ("Eve", "Ana"))
    spare = issue(project, "spare", "--clearance", "internal", "--holder", "Eve")
    ben, agents = issue(project, "ben", "--clearance", "internal"), issue(project, "agents", "--recorder")
    with holding(project, eve):
        friend = issue(project, "friend", "--clearance", "restricted", "--holder", "Fay")
        project.cli("keys", "revoke", "Ana", status=3)
    service = open_store(keys=agents, create=True)
    project.cli("keys", "revoke", "nobody", status=2)

    out = project.cli("keys", "revoke", "eve").out
    assert out.count("Revoked: Eve") == 2 and "needs a new keyring: Fay" in out
    assert states(project) == {"Eve": "revoked", "Ana": "current", None: "current", "Fay": "rotated out"}
    new_key = open_store().keyring.newest("restricted")
    assert service.wrap("restricted", b"secret", "context")[0] == new_key
    assert open_store(keys=friend).wrap("restricted", b"secret", "context")[0] == new_key
    with holding(project, agents):
        later = record_run("later")
    with holding(project, ben):
        assert outputs_of(project, later) == ["later"]
    with holding(project, ana):
        assert SECRET.encode() in project.read(run).mounts[0].read()
        signature = sign(open_store(), "restricted", "hold", b"keep")
        with holding(project, issue(project, "new", "--clearance", "internal")):
            assert outputs_of(project, later) == ["later"]
    assert is_signed(open_store(keys=ben), "restricted", "hold", b"keep", signature, current=True)
    assert "private" not in open_store(keys=ben).keyring.opened()["tiers"][-1]["pairs"][-1]

    for keys in (eve, spare, friend):
        with holding(project, keys):
            project.cli("show", later, status=3)
            project.cli("purge", later, status=3)
            project.cli("users", "add", "mole", "--clearance", "public", status=3)
            with pytest.raises(Refused):
                sign(open_store(), "internal", "approval", b"yes")
            # It is the keys that shut them out, not only the program.
            assert sum("private" in pair for pair in open_store().keyring.opened()["tiers"][1]["pairs"]) == 1
    assert len([entry for entry in entries(project, "--action", "revoke") if entry["decision"] == "allowed"]) == 2
    assert "Already revoked" in project.cli("keys", "revoke", "Eve").out
    assert open_store().keyring.newest("restricted") == new_key
    assert project.cli("verify", "--json").json["stale_keys"] == 0


def test_a_revocation_hands_no_key_to_a_keyring_that_was_rotated_out(project):
    run = record_run(1)
    old = issue(project, "old", "--clearance", "internal", "--holder", "Old")
    public = issue(project, "public", "--clearance", "public", "--holder", "Pat")
    project.cli("keys", "rotate", "--tier", "internal")
    issue(project, "eve", "--clearance", "internal", "--holder", "Eve")
    project.cli("keys", "revoke", "Eve")
    assert states(project) == {"Old": "rotated out", "Pat": "current", "Eve": "revoked"}
    with holding(project, old):
        project.cli("show", run, status=3)
    with holding(project, public):
        assert outputs_of(project, record_run(2, tier="public")) == [2]


def test_a_revoked_recorder_is_told_so_and_loses_no_run(project, caplog):
    project.cli("init")
    agents = issue(project, "agents", "--recorder")
    project.cli("keys", "revoke", project.cli("keys", "list", "--json").json[0]["serial"])
    with holding(project, agents):
        run = record_run(1)
        project.cli("purge", status=3)
    assert "revoked" in caplog.text and outputs_of(project, run) == [1]


def test_a_rotation_shuts_out_a_keyring_before_any_run_uses_the_new_key(project):
    project.cli("init")
    eve = issue(project, "eve", "--clearance", "restricted")
    project.cli("keys", "backup", "-o", project.root / "backup")
    project.cli("keys", "rotate")
    with holding(project, eve):
        project.cli("purge", record_run(1), status=3)
    with holding(project, project.root / "backup"):
        assert "old copy" in project.cli("policy", "sign", status=3).err


def test_a_holder_whom_the_audit_trail_has_lost_is_revoked_all_the_same(project):
    run = record_run(1)
    eve = issue(project, "eve", "--clearance", "internal", "--holder", "Eve")
    edit_table("audit", lambda rows: [row.update(subject=None) for row in rows if row["action"] == "issue"])
    assert "New keys: public, internal" in project.cli("keys", "revoke", "Eve").out
    with holding(project, eve):
        project.cli("show", run, status=3)


def test_an_interrupted_revocation_is_finished_by_running_it_again(project, monkeypatch):
    run = record_run(1)
    eve, ben = (issue(project, name, "--clearance", "internal", "--holder", name) for name in ("Eve", "Ben"))
    issue(project, "top", "--clearance", "restricted", "--holder", "Eve")

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(_key_upkeep, "write_charter", full_disk)
        project.cli("keys", "revoke", "Eve", status=2)
    project.cli("keys", "revoke", "Eve")
    with holding(project, eve):
        project.cli("show", run, status=3)
    with holding(project, ben):
        assert outputs_of(project, run) == [1]
    assert project.cli("verify", "--json").json["stale_keys"] == 0
