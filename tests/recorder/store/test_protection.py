import json
import os
import sys

import boto3
import pexpect
import pytest

from support.leaks import files_holding
from support.perimeter import SECRET, add_policy, holding, issue, report_run
from support.stores import outputs_of, record_run
from tracemask.recorder import record
from tracemask.recorder.store import open_store

PHRASE = "correct horse café staple"


@pytest.fixture
def protected(project, monkeypatch):
    """The first keyring's private keys, which are now under the passphrase."""
    project.cli("init")
    private = [keys.pairs[0]["private"] for keys in open_store().keyring.keys.values()]
    monkeypatch.setenv("TRACEMASK_NEW_PASSPHRASE", PHRASE)
    project.cli("keys", "protect", "--passphrase")
    return private


def test_recording_needs_no_passphrase_and_reading_does(project, protected, monkeypatch):
    assert not any(files_holding(key, project.root) for key in protected)
    run = report_run(project)
    assert "passphrase" in project.cli("keys", "show").out and run[:8] in project.cli("runs").out
    for command in (["show", run], ["sql", "FROM payloads"], ["verify"], ["keys", "protect", "--off"]):
        assert "needs its passphrase" in project.cli(*command, status=2).err
    assert "needs its passphrase" in project.cli("purge", run, status=2).err
    monkeypatch.setenv("TRACEMASK_PASSPHRASE", "wrong horse")
    assert "does not open" in project.cli("show", run, status=2).err
    monkeypatch.delenv("TRACEMASK_PASSPHRASE")
    monkeypatch.setenv("TRACEMASK_PASSPHRASE_FILE", str(project.write("phrase", f"{PHRASE}\n")))
    assert SECRET in project.cli("show", run, "--full").out
    project.cli("keys", "protect", "--off")
    monkeypatch.delenv("TRACEMASK_PASSPHRASE_FILE")
    assert SECRET in project.cli("show", run, "--full").out


def test_upkeep_keeps_the_protection(project, protected, monkeypatch):
    monkeypatch.setenv("TRACEMASK_PASSPHRASE", PHRASE)
    with record("reads its settings", tier="internal") as run:
        dict(os.environ)
    assert PHRASE not in json.dumps(project.cli("show", run.id, "--json").json, ensure_ascii=False)
    ben = issue(project, "ben", "--clearance", "internal", "--passphrase")
    issue(project, "eve", "--clearance", "restricted", "--holder", "Eve", "--passphrase")
    project.cli("keys", "revoke", "Eve")
    project.cli("keys", "backup", "-o", project.root / "backup")
    assert not [path for path in project.root.rglob("keys.json") if '"private"' in path.read_text()]
    with holding(project, ben):
        monkeypatch.delenv("TRACEMASK_PASSPHRASE")
        later = record_run(1)
        monkeypatch.setenv("TRACEMASK_PASSPHRASE", PHRASE)
        assert outputs_of(project, later) == [1]
    with holding(project, project.root / "backup"):
        assert project.cli("verify", "--json").json["stale_keys"] == 0


def test_an_edit_loosens_nothing_until_the_passphrase_signs_it(project, protected, monkeypatch, caplog):
    add_policy('[tier.internal]\nreasoning = "intact"\nretention = "7d"')
    rules = open_store(create=True).policy.rules("internal")
    assert (rules.reasoning, rules.retention) == ("outline", "7d") and "not signed" in caplog.text
    monkeypatch.setenv("TRACEMASK_PASSPHRASE", PHRASE)
    assert open_store().standing().signed.rules("internal").reasoning == "intact"


def test_a_terminal_asks_again_after_a_slip(project, protected):
    run = record_run("the value")
    child = pexpect.spawn(sys.executable, ["-m", "tracemask.cli", "show", run], encoding="utf-8", timeout=300)
    child.expect("Passphrase for")
    child.sendline("wrong horse")
    child.expect("That is not it")
    child.sendline(PHRASE)
    shown = child.read()
    assert child.wait() == 0 and "the value" in shown and PHRASE not in shown


def test_a_refused_protection_changes_nothing(project, monkeypatch):
    project.cli("init")
    file = open_store().keyring.folder / "keys.json"
    before = file.read_bytes()
    assert "TRACEMASK_NEW_PASSPHRASE" in project.cli("keys", "protect", "--passphrase", status=2).err
    monkeypatch.setenv("TRACEMASK_NEW_PASSPHRASE", "short")
    assert "at least 8" in project.cli("keys", "protect", "--passphrase", status=2).err
    project.cli("keys", "protect", status=2)
    assert file.read_bytes() == before


def test_kms_opens_the_keyring_and_is_not_needed_to_record(project, s3_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    kms = boto3.session.Session().client("kms")
    key = kms.create_key()["KeyMetadata"]["Arn"]
    project.cli("init")
    assert "NotFoundException" in project.cli("keys", "protect", "--kms", "alias/absent", status=2).err
    project.cli("keys", "protect", "--kms", key)
    file = open_store().keyring.folder / "keys.json"
    project.cli("keys", "rotate")
    assert '"private"' not in file.read_text() and key in project.cli("keys", "show").out
    assert outputs_of(project, record_run(1)) == [1]
    data = json.loads(file.read_text())
    data["locked"]["method"]["kms_blob"] = data["locked"]["method"]["kms_blob"][:-8] + "0" * 8
    file.write_text(json.dumps(data))
    assert "AWS KMS did not allow" in project.cli("show", record_run(2), status=2).err
