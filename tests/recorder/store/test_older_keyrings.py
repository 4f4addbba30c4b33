"""Stores, keyrings and policies that earlier releases wrote. If one of these fails, change the code."""

import shutil
from pathlib import Path

from support.perimeter import add_policy, holding, issue
from support.stores import outputs_of, record_run
from tracemask.recorder.store import is_signed, open_store, sign

FIXTURES = Path(__file__).parent / "fixtures"


def use(project, fixture, keys="first"):
    shutil.copytree(FIXTURES / fixture, project.folder, dirs_exist_ok=True)
    for path in project.folder.glob("*/keys.json"):
        path.chmod(0o600)
    project.monkeypatch.setenv("TRACEMASK_STORE", "store")
    project.monkeypatch.setenv("TRACEMASK_KEYS", keys)
    return {run["name"]: run["run_id"] for run in project.cli("runs", "--json").json}


def policy_of(keys):
    return open_store(keys=keys).policy


def test_the_first_releases_owner_edits_the_policy_and_issues_as_before(project, caplog):
    runs = use(project, "1", "keys")
    before = Path("keys/keys.json").read_bytes()
    rules = policy_of("keys").rules("restricted")
    assert (rules.release, rules.reasoning, rules.lower_readers) == ("all", "outline", "twin")
    add_policy(f'[destinations.vault]\nfolder = "{project.root}/vault"\ntier = "restricted"')
    project.cli("export", runs["main"], "--all", "--to", "vault")
    assert Path("keys/keys.json").read_bytes() == before
    low = issue(project, "low", "--clearance", "internal")
    assert (low / "policy.toml").read_text() == Path("keys/policy.toml").read_text()
    with holding(project, low):
        assert project.read(runs["main"]).view == "twin"
    project.cli("verify")
    assert not Path("store/policy").exists() and not caplog.text


def test_the_first_releases_keyrings_go_by_their_own_files_until_the_owner_signs(project, caplog):
    runs = use(project, "keyrings-1")
    for keys in ("ben", "eve"):
        with holding(project, keys):
            add_policy('[destinations.mine]\nfolder = "/srv/mine"\ntier = "internal"')
            assert outputs_of(project, runs["internal"]) == ["said in internal"]
    add_policy('[tier.internal]\nretention = "7d"\nreasoning = "intact"')
    assert policy_of("first").rules("internal").retention == "7d"
    assert policy_of("agents").rules("internal").retention is None
    assert policy_of("ben").destinations["mine"].tier == "internal"

    project.cli("policy", "sign")
    for keys in ("ben", "eve", "agents"):
        assert policy_of(keys).rules("internal").retention == "7d"
        assert policy_of(keys).destinations["vault"].tier == "restricted"
    assert {policy_of(keys).destinations["mine"].tier for keys in ("ben", "eve")} == {"public"}
    # Ben's keyring cannot tell who signed, so it takes nothing that loosens.
    assert [policy_of(keys).rules("internal").reasoning for keys in ("ben", "eve")] == ["outline", "intact"]
    signature = sign(open_store(keys="eve"), "restricted", "hold", b"keep")
    assert is_signed(open_store(keys="ben"), "restricted", "hold", b"keep", signature)
    add_policy('unlabelled_sources = "refuse"')
    project.cli("verify")
    assert policy_of("agents").unlabelled_sources == "refuse" and not caplog.text


def test_a_holder_of_the_first_release_is_revoked(project):
    runs = use(project, "keyrings-1")
    assert "needs a new keyring: Eve" in project.cli("keys", "revoke", "Ben").out
    with holding(project, "ben"):
        project.cli("show", runs["internal"], status=3)
        assert "revoked" in project.cli("purge", runs["internal"], status=3).err
    with holding(project, "eve"):
        assert outputs_of(project, runs["restricted"]) == ["said in restricted"]
    with holding(project, "agents"):
        late = record_run(1)
    assert outputs_of(project, late) == [1] and project.cli("policy", "--json").json["signed_at"] is None


def test_a_signed_policy_a_passphrase_and_a_handover_open(project):
    runs = use(project, "keyrings-2", "ben")
    project.monkeypatch.setenv("TRACEMASK_PASSPHRASE", "fixture passphrase")
    assert outputs_of(project, runs["internal"]) == ["said in internal"]
    assert policy_of("agents").destinations["vault"].tier == "restricted"
    assert open_store(keys="eve").standing().revoked
    with holding(project, "first"):
        assert project.cli("verify", "--json").json["runs_opened"] == 2
