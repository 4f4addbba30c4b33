"""What allows a confirmation, and what does not."""

import pytest

from support.perimeter import add_policy, entries, holding, issue
from support.project import git
from support.release import FIX, SECRETS, edit, write_agent
from tracemask.recorder.store import open_store
from tracemask.replay.engine import Options
from tracemask.replay.mocks import first_draw
from tracemask.replay.reader import read_record, write_record
from tracemask.replay.review import Watcher, requests

PRYING = (FIX[1], f"{FIX[1]} if print(rows()) else float(str(rows()))")


@pytest.fixture
def ben(project):
    """A failed run with a released twin, and the engineer's keyring. A first draw will do, and is quick."""
    write_agent(project)
    project.python("agent.py", "invoicing")
    reader = project.reader("internal")
    original = reader.original("last")
    reader.keep_twin(first_draw(original.recording, original.seed, "internal", reader.store.policy))
    return issue(project, "ben", "--clearance", "internal", "--holder", "Ben Tan")


def confirm(project, keyring, status):
    with holding(project, keyring):
        return project.cli("replay", "last", "--confirm", "--json", status=status)


def watch():
    lines = []
    Watcher(open_store(), "internal", Options(), lines.append).round()
    return lines


def test_only_the_code_of_a_trusted_branch_needs_no_person_and_the_limit_holds(project, ben, monkeypatch):
    add_policy('[tier.restricted]\nconfirmations = 2\ntrusted_branches = ["gone", "main"]')
    assert "no fix to confirm" in confirm(project, ben, 2).err
    git("init", "-qb", "main")
    git("add", "agent.py")
    git("commit", "-qm", "Deploy")

    # An edit that is not committed, and one that a merged branch had only on its way.
    edit(project.folder, FIX[0], PRYING[1])
    confirm(project, ben, 3)
    assert watch() == []
    git("checkout", "-qb", "fix")
    git("commit", "-qam", "Pry")
    confirm(project, ben, 3)
    edit(project.folder, PRYING[1], FIX[1])
    git("commit", "-qam", "Fix")
    confirm(project, ben, 3)
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "-m", "Merge", "fix")
    assert watch() == []

    confirm(project, ben, 3)
    with monkeypatch.context() as patch:
        patch.setenv("TRACEMASK_ISOLATION", "guards")
        assert "needs a sandbox" in watch()[0]
        assert "needs a sandbox" in project.cli("replay", "last", "--confirm", status=2).err
    assert "was executed" in watch()[0]
    assert confirm(project, ben, 0).json["verdict"] == "fixed"

    # With the key it is done at once, and code that prints and raises the data still gives a word alone.
    edit(project.folder, *PRYING)
    done = project.cli("replay", "last", "--as", "internal", "--confirm", status=1)
    assert done.text.split()[0] == "reproduced" and not [secret for secret in SECRETS if secret in done.text]
    assert "no confirmation left" in project.cli("review", "approve", "last", status=3).err
    edit(project.folder, "import csv", "import os, csv")
    assert "no confirmation left" in confirm(project, ben, 3).err
    allowed = [entry["subject"] for entry in entries(project, "--action", "confirm") if entry["decision"] == "allowed"]
    assert [subject.rpartition(", ")[2] for subject in allowed] == [
        "approved by the trusted branch main",
        "with the run's key",
    ]


def test_an_approval_counts_for_one_edit_with_its_signature_and_until_it_is_taken_back(project, ben, monkeypatch):
    edit(project.folder, *FIX)
    confirm(project, ben, 3)
    (item,) = project.cli("review", "show", "last", "--json").json
    edit(project.folder, *PRYING)
    confirm(project, ben, 3)
    assert "Choose one with --id" in project.cli("review", "approve", "last", status=2).err
    with monkeypatch.context() as patch:
        patch.setenv("TRACEMASK_ISOLATION", "guards")
        project.cli("review", "approve", "last", "--id", item["id"])

    with holding(project, ben):
        store, (fix, prying) = open_store(), requests(project.reader())
        approval = read_record(store, fix.name("approval"), "internal")
        write_record(store, prying.name("approval"), "internal", approval)
    assert [filed.state for filed in requests(project.reader())] == ["approved", "waiting"]

    project.cli("review", "deny", "last", "--id", item["id"])
    store.folder.delete(fix.name("answer"))
    write_record(store, fix.name("approval"), "internal", approval)
    write_record(store, fix.name().replace("request-", "request-0")[:-10] + ".internal", "internal", {"request": 1})
    watch()
    assert [filed.state for filed in requests(project.reader())] == ["denied", "waiting"]
    assert entries(project, "--action", "confirm") == []
