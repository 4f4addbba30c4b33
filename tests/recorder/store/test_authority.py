import shutil
from pathlib import Path

import pytest

from support.perimeter import entries, holding, issue, report_run
from tracemask.recorder.store import is_signed, open_store, sign
from tracemask.schemas import Refused

FIRST_RELEASE = Path(__file__).parent / "fixtures" / "1"


def test_any_keyring_checks_a_signature_that_only_the_tier_can_make(project):
    project.cli("init")
    owner = open_store()
    low, recorder = issue(project, "low", "--clearance", "internal"), issue(project, "recorder", "--recorder")
    signature = sign(owner, "restricted", "approval", b"yes")
    for store in (owner, open_store(keys=low), open_store(keys=recorder)):
        assert is_signed(store, "restricted", "approval", b"yes", signature, current=True)
        assert not is_signed(store, "restricted", "approval", b"no", signature)
        assert not is_signed(store, "restricted", "hold", b"yes", signature)
        assert not is_signed(store, "restricted", "approval", b"yes", signature[:-1])
    with pytest.raises(Refused):
        sign(open_store(keys=low), "restricted", "approval", b"yes")
    lower = sign(open_store(keys=low), "internal", "approval", b"yes")
    assert not is_signed(owner, "restricted", "approval", b"yes", lower)
    project.cli("keys", "rotate")
    assert is_signed(open_store(), "restricted", "approval", b"yes", signature)
    assert not is_signed(open_store(), "restricted", "approval", b"yes", signature, current=True)


def test_a_keyring_of_the_first_release_signs(project):
    shutil.copytree(FIRST_RELEASE, "old")
    store = open_store("old/store", "old/keys")
    assert is_signed(store, "restricted", "hold", b"keep", sign(store, "restricted", "hold", b"keep"))


def test_a_rotated_out_keyring_destroys_and_authorises_nothing(project):
    run = report_run(project)
    eve = issue(project, "eve", "--clearance", "restricted")
    project.cli("keys", "rotate")
    with holding(project, eve):
        assert "rotated" in project.cli("purge", run, "-y", status=3).err
        project.cli("keys", "issue", "--clearance", "public", "-o", "mine", status=3)
    assert project.read(run).view == "real"
    assert {entry["action"] for entry in entries(project, "--refused")} == {"purge", "issue"}
