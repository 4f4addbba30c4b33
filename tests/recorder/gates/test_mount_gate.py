import hashlib
import subprocess
from pathlib import Path

import pytest

from support.perimeter import add_policy, entries, labelled, manifest_of
from tracemask.recorder import agent, mount, outputs, record, workspace
from tracemask.recorder.gates._sources import Source
from tracemask.schemas import BadInput, Refused
from tracemask.schemas._owners import owner_problem

FIELDS = ("source", "tier", "retention", "owner")


@pytest.fixture(autouse=True)
def data(project):
    project.write("data/a.csv", "0123456789")


def mounted(one):
    with record(manifest=manifest_of(one)):
        (path,) = [path for path in workspace().rglob("*") if path.is_file()]
        return path.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *(({field: blank}, f"no {field}") for field in FIELDS for blank in (None, " ")),
        ({"owner": "data-team@example.com"}, "team or role"),
        ({"source": "data"}, "directory"),
        ({"source": "data/*.csv"}, "wildcard"),
        ({"source": "s3://bucket/folder/"}, "directory"),
        ({"name": "../out.csv"}, "leads out"),
        ({"name": "/etc/out.csv"}, "leads out"),
        ({"name": "a\\..\\..\\b"}, "leads out"),
    ],
)
def test_a_refused_mount_is_audited_and_nothing_is_read_or_run(project, monkeypatch, change, cause):
    monkeypatch.setattr(Source, "chunks", lambda self: pytest.fail("a source was read"))
    bad = labelled("data/a.csv", name="b.csv").model_copy(update=change)

    @agent(manifest=manifest_of(labelled("data/a.csv"), bad))
    def main():
        pytest.fail("the body started")

    with pytest.raises(Refused, match=cause):
        main()
    (entry,) = entries(project)
    assert (entry["action"], entry["decision"]) == ("mount", "refused")
    assert cause in entry["subject"]
    assert project.cli("runs", "--json").json == []
    assert list(project.temp.iterdir()) == []


def test_record_exits_3_before_the_script_starts(project):
    project.write("script.py", "open('started', 'w')")
    project.write("m.toml", '[[mounts]]\nsource = "data/a.csv"\ntier = "internal"\nretention = "1d"')
    done = project.command("record", "--manifest", "m.toml", "script.py", status=3)
    assert "m.toml:1: mount a.csv: no owner" in done.err
    assert not Path("started").exists()
    assert [entry["subject"] for entry in entries(project, "--source", "data/a.csv")] == ["a.csv: no owner"]


@pytest.mark.parametrize(
    "owner",
    [
        *("Ana Lim", "ana.lim@example.com", "Dev Patel", "Tom Sales <tsales@example.com>", "李明", "Lim, Ana"),
        *("O'Neil", "a@example.com", "Ana Lim <104417@example.com>", "Joe Root <joe.root@example.com>"),
    ],
)
def test_people_are_owners(owner):
    assert owner_problem(owner, ()) is None


@pytest.mark.parametrize(
    "owner",
    [
        *("Data Platform", "Analytics Team", "Falcon squad", "TODO", "n/a", "-", "???", "Ana and Ben", "#data-help"),
        *("ops@example.com", "no-reply@example.com", "Ana Lim <security@example.com>", "datateam@example.com"),
        *("ana@example.com, ben@example.com", "Risk Team <ana@example.com>", "@acme/reviewers", "Your Name"),
    ],
)
def test_teams_roles_and_placeholders_are_not(owner):
    assert owner_problem(owner, ())


def test_where_the_policy_lists_people_the_owner_is_one_of_them(project):
    add_policy('people = ["Ana Lim <ana.lim@example.com>", "ops@example.com"]')
    for owner in ("ana  lim", "Ana.Lim@example.com"):
        assert mounted(labelled("data/a.csv", owner=owner))
    for owner in ("Ben Tan", "Ana Lim <other@example.com>", "ops@example.com"):
        with pytest.raises(Refused):
            mounted(labelled("data/a.csv", owner=owner))


def test_a_byte_range_is_hashed_as_mounted(project):
    digest = hashlib.sha256(b"234").hexdigest()
    assert mounted(labelled("data/a.csv", offset=2, length=3, sha256=digest.upper())) == b"234"
    (file,) = project.read().mounts
    assert (file.sha256, file.read(), file.meta["read"]) == (digest, b"234", {"offset": 2, "length": 3})
    assert mounted(labelled("data/a.csv", offset=7)) == b"789"
    with pytest.raises(BadInput, match="past the source's end"):
        mounted(labelled("data/a.csv", offset=8, length=3))
    with pytest.raises(Refused, match="SHA-256"):
        mounted(labelled("data/a.csv", sha256=digest))
    assert list(project.temp.iterdir()) == []


def test_a_file_at_a_git_revision(project):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    project.write("data/old/b.csv", "first version")
    for arguments in (["init", "-q"], ["add", "data"], ["commit", "-qm", "One"], ["tag", "v1"], ["rm", "-qr", "data"]):
        subprocess.run([*git, *arguments], check=True)
    assert mounted(labelled("data/old/b.csv", revision="v1")) == b"first version"
    assert len(project.read().mounts[0].meta["read"]["commit"]) == 40
    assert mounted(labelled("data/old/b.csv", revision="HEAD", offset=6, length=4)) == b"vers"
    with pytest.raises(Refused, match="directory"):
        mounted(labelled("data/old", revision="v1"))
    for source, revision in [("data/old/b.csv", "v2"), ("data/old/b.csv", "--help"), ("data/none.csv", "v1")]:
        with pytest.raises(BadInput, match="revision"):
            mounted(labelled(source, revision=revision))


def test_an_s3_object(project, bucket):
    bucket.put_object(Key="in/c.csv", Body=b"from the bucket")
    url = f"s3://{bucket.name}/in/c.csv"
    assert mounted(labelled(url)) == b"from the bucket"
    assert mounted(labelled(url, offset=5, length=3)) == b"the"
    assert [entry["subject"] for entry in entries(project, "--source", url, "--action", "mount")] == ["c.csv"] * 2
    with pytest.raises(BadInput, match="NoSuchKey"):
        mounted(labelled(url + "x"))


def test_a_late_mount_cannot_pass_through_a_link(project):
    outside = project.root / "outside"
    outside.mkdir()
    with record(tier="public") as run:
        (workspace() / "link").symlink_to(outside)
        (workspace() / "dangling").symlink_to(outside / "new")
        for name in ("link/a.csv", "dangling"):
            with pytest.raises(Refused, match="link"):
                mount(labelled("data/a.csv", name=name))
        assert run.tier == "public"
    assert list(outside.iterdir()) == []
    assert [entry["run_id"] for entry in entries(project, "--refused")] == [run.id] * 2


def test_a_nested_agent_can_mount_the_same_file_twice_but_not_another_under_its_name(project):
    project.write("other/a.csv", "other")
    with record(tier="public"):
        assert mount(labelled("data/a.csv")) == mount(labelled("data/a.csv")) == workspace() / "a.csv"
        with pytest.raises(Refused, match="already has"):
            mount(labelled("other/a.csv"))
    assert [file.read() for file in project.read().mounts] == [b"0123456789"]


def test_a_run_cannot_relabel_its_own_files(project):
    with record(tier="restricted"):
        (outputs() / "x").write_text("derived")
        with pytest.raises(Refused, match="file of this restricted run"):
            mount(labelled(outputs() / "x", "public"))
