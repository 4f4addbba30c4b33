import json
import shutil
import threading

import pytest

from support.leaks import files_holding
from support.perimeter import add_policy, destination, entries, holding, issue, report_run
from support.stores import flip, record_run
from tracemask.recorder.store import _standing, open_store
from tracemask.recorder.store._charter import seal_charter
from tracemask.recorder.store._keyring import new_pair, public_half
from tracemask.recorder.store._upkeep import wait_for_upkeep

NO_TWINS = '[tier.internal]\nlower_readers = "skeleton"\nretention = "7d"'


@pytest.fixture
def low(project):
    project.cli("init")
    return issue(project, "low", "--clearance", "public", "--holder", "Ben Tan")


def rules(keys=None):
    return open_store(keys=keys).policy.rules("internal")


def append(path, text):
    path.write_text(f"{path.read_text()}\n{text}\n")


def newest(project):
    return max((project.store / "policy").iterdir(), key=lambda path: int(path.name))


def on_a_new_host(project):
    shutil.rmtree(project.home / ".local/state/tracemask")


def test_the_owners_edits_hold_for_every_keyring_and_are_audited(project, low):
    recorder = issue(project, "recorder", "--recorder")
    file = add_policy(NO_TWINS)
    vault = destination(project, "vault", "internal")
    project.cli("runs")
    with holding(project, recorder):
        run = report_run(project, "public")
        assert project.reader().find(record_run(1)).expires_at is not None
    with holding(project, low):
        assert project.read().view == "skeleton" and "policy" in project.read().notice
        project.cli("export", run, "--all", "--to", "vault")
        assert "first keyring's holder" in project.cli("export", run, "--all", "--to", "other", status=2).err
        project.cli("policy", "sign", status=3)
    assert list(vault.iterdir())
    file.write_text(file.read_text().replace('"skeleton"', '"twin"'))
    assert rules().lower_readers == rules(low).lower_readers == "twin"
    changes = [e for e in entries(project, "--action", "policy", "--details") if e["decision"] == "allowed"]
    assert changes[-1]["detail"] == {"tier.internal.lower_readers": ["skeleton", "twin"]}
    assert changes[0]["subject"] == "signed: tier.internal.retention, tier.internal.lower_readers"
    assert files_holding(str(vault), project.store) == []
    project.cli("verify")


def test_a_keyrings_own_file_only_tightens(project, low):
    add_policy(NO_TWINS)
    project.cli("policy")
    append(low / "policy.toml", '[tier.internal]\nlower_readers = "twin"\nretention = "1d"')
    assert (rules(low).lower_readers, rules(low).retention, rules().retention) == ("skeleton", "1d", "7d")
    with holding(project, low):
        assert project.cli("policy", "--json").json["ignored"] == ["tier.internal.lower_readers"]
        assert "overrules them: tier.internal.lower_readers" in project.cli("policy").out


def test_an_issued_top_keyring_signs_nothing(project, low):
    top = issue(project, "top", "--clearance", "restricted")
    append(top / "policy.toml", '[tier.internal]\nreasoning = "intact"')
    assert rules(top).reasoning == rules(low).reasoning == "outline"


def test_a_manifest_is_checked_by_the_policy_where_there_is_only_a_keyring(project):
    add_policy('people = ["Ben Tan"]')
    keys = issue(project, "ci", "--recorder")
    shutil.rmtree(project.store)
    project.write("data/a.txt", "a")
    with holding(project, keys):
        assert "policy's people" in project.cli("check", project.manifest({"a.txt": "public"}), status=3).text


def test_a_service_follows_a_change_without_a_restart(project, low):
    service = open_store(keys=low, create=True)
    assert service.policy.rules("internal").retention is None
    add_policy(NO_TWINS)
    open_store()
    assert service.policy.rules("internal").retention == "7d"
    append(low / "policy.toml", "half an edit [")
    assert service.policy.rules("internal").retention == "7d"


def signed_by_a_low_keyring(project, low):
    store = open_store(keys=low)
    pair, keyring, terms = new_pair(), store.keyring, store.standing().charter.terms
    keyring.keys["restricted"].pairs[:] = keyring.data["tiers"][-1]["pairs"][:] = [pair]
    keyring.clearance = "restricted"
    keys = terms["keys"] | {"restricted": [public_half(pair)]}
    data = seal_charter(keyring, terms | {"policy": "version = 1", "keys": keys, "time": terms["time"] + 1})
    (project.store / "policy/99").write_bytes(data)


@pytest.mark.parametrize(
    "harm",
    [
        lambda project, low: shutil.rmtree(project.store / "policy"),
        lambda project, low: newest(project).unlink(),
        lambda project, low: shutil.copy(project.store / "policy/1", project.store / "policy/99"),
        lambda project, low: flip(newest(project), 40),
        signed_by_a_low_keyring,
    ],
    ids=["deleted", "rolled back", "replayed", "altered", "wrongly signed"],
)
def test_a_harmed_policy_loosens_nothing_and_the_owner_mends_it(project, low, harm, caplog):
    run = record_run(1, tier="public")
    destination(project, "vault", "restricted")
    add_policy(NO_TWINS)
    open_store()
    harm(project, low)
    with holding(project, low):
        found = open_store().policy
        assert (found.rules("internal").retention, found.destinations["vault"].tier) == ("7d", "public")
        assert found.rules("restricted").lower_readers == "skeleton" and "policy sign" in caplog.text
        record_run(2, tier="public")
        project.cli("purge", run, status=3)
        assert [f["kind"] for f in project.cli("verify", "--json", status=1).json["findings"]] == ["altered policy"]
    assert entries(project, "--action", "policy")[-1]["subject"].startswith("signed: again")
    assert open_store(keys=low).policy.destinations["vault"].tier == "restricted"


def test_verify_finds_a_rollback_on_a_host_that_never_saw_the_change(project, low):
    add_policy(NO_TWINS)
    open_store()
    newest(project).unlink()
    on_a_new_host(project)
    with holding(project, low):
        assert "older than its last change" in project.cli("verify", status=1).out
    open_store()
    assert rules(low).retention == "7d"


def test_an_old_backup_does_not_undo_a_change_unless_it_is_told_to(project, low, caplog):
    backup = project.root / "backup"
    project.cli("keys", "backup", "-o", backup)
    add_policy(NO_TWINS)
    open_store()
    append(backup / "policy.toml", '[wording]\nfields = ["cabin"]')
    assert rules(backup).retention == rules(low).retention == "7d" and "another copy" in caplog.text
    with holding(project, backup):
        (backup / "policy.toml").write_text(project.cli("policy", "show", "--toml").out)
        add_policy('[wording]\nfields = ["seat"]')
        open_store()
    assert (open_store(keys=low).policy.wording.fields, rules(low).retention) == (("seat",), "7d")
    assert "wording.fields" in project.cli("policy", "sign").out
    assert open_store(keys=low).policy.wording.fields == ()


def test_a_moved_first_keyring_and_a_second_store_go_on_working(project, low, caplog):
    moved = shutil.move(open_store().keyring.folder, project.root / "moved")
    project.monkeypatch.setenv("TRACEMASK_KEYS", str(moved))
    open_store("second", low, create=True)
    add_policy(NO_TWINS)
    for place in (None, "second"):
        open_store(place)
        assert open_store(place, low).policy.rules("internal").retention == "7d"
    assert not caplog.text


def test_an_edit_that_many_notice_at_once_is_signed_once(project, low):
    add_policy(NO_TWINS)
    threads = [threading.Thread(target=open_store, kwargs={"create": n % 2}) for n in range(6)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert newest(project).name == "2" and len(entries(project, "--action", "policy")) == 1
    assert len(json.loads((open_store().keyring.folder / "keys.json").read_text())["revisions"]) == 2


def test_a_recorder_on_s3_follows_the_policy_and_keeps_it_in_an_outage(project, bucket, monkeypatch):
    def on_host(name):
        wait_for_upkeep()
        _standing._enquiries.clear()
        monkeypatch.setenv("TRACEMASK_SPOOL", str(project.root / name))

    monkeypatch.setattr(_standing, "_PATIENCE_SECONDS", 600)
    monkeypatch.setenv("TRACEMASK_STORE", f"s3://{bucket.name}/store")
    project.cli("init")
    recorder = issue(project, "recorder", "--recorder")
    on_host("agent")
    assert open_store(keys=recorder, create=True).policy.rules("internal").retention is None
    on_host("owner")
    add_policy(NO_TWINS)
    project.cli("policy")
    on_host("agent")
    assert open_store(keys=recorder, create=True).policy.rules("internal").retention == "7d"
    bucket.objects.all().delete()
    bucket.delete()
    on_host("agent")
    standing = open_store(keys=recorder, create=True).standing()
    assert (standing.stored, standing.fault, standing.policy.rules("internal").retention) == (None, None, "7d")
