import json
import stat

import pytest

from support.leaks import files_holding
from support.perimeter import (
    SECRET,
    destination,
    edit_table,
    entries,
    holding,
    issue,
    labelled,
    manifest_of,
    report_run,
)
from tracemask.recorder import outputs, record, tool
from tracemask.recorder.gates._mounts import new_file
from tracemask.recorder.seam import current_handler
from tracemask.recorder.store._snapshot import reading
from tracemask.recorder.store._store import open_store
from tracemask.schemas import BadInput, Refused

LOW = [("--clearance", "internal"), ("--recorder",)]


@tool(tier="restricted")
def fetch():
    return SECRET


@tool
def echo(text):
    return text


def risen_run():
    with record(tier="internal") as run:
        echo("before the rise")
        (outputs() / "report.txt").write_text(echo(fetch()))
    return run.id


def stored(table):
    return reading(open_store(), lambda snapshot: snapshot.rows(f"FROM stored_{table} ORDER BY ALL"))


def all_that_commands_show(project, runs):
    commands = [["runs", "--json"], ["sql", "FROM payloads"], ["audit", "--details"], ["verify"]]
    for run in runs:
        commands += [["show", run, "--full"], ["show", run, "--json"], ["replay", run], ["artifacts", run]]
        commands += [
            ["twin", run, "--as", "internal", "-o", "twin.tmbundle"],
            ["export", run, "--all", "--to", "vault"],
        ]
        commands += [["note", run, "-o", project.root / "vault" / "note"], ["diff", run, runs[0]]]
    return "".join(project.cli(*command, status=None).text for command in commands)


@pytest.mark.parametrize("kind", LOW)
def test_a_low_keyring_opens_no_restricted_payload(project, kind):
    vault = destination(project, "vault", "restricted")
    runs = [report_run(project), risen_run()]
    assert all(SECRET in project.cli("show", run, "--full").out for run in runs)
    low = issue(project, "low", *kind)
    with holding(project, low):
        assert SECRET not in all_that_commands_show(project, runs)
        project.cli("show", runs[0], "--as", "restricted", status=3)
        project.cli("keys", "issue", "--clearance", "restricted", "-o", "mine", status=3)
        project.cli("keys", "issue", "--recorder", "-o", "mine", status=3)
        project.cli("keys", "rotate", status=3)
        with pytest.raises(Refused):
            project.reader().original(runs[0])
        project.cli("purge", runs[0], status=3)
        policy = low / "policy.toml"
        policy.write_text(
            policy.read_text().replace('"public", ', "").replace('"restricted"]', '"restricted", "public"]')
        )
        assert "not those of its keys" in project.cli("show", runs[0], status=2).err
    assert files_holding(SECRET, project.store, low, vault, project.temp) == []
    refused = {entry["action"] for entry in entries(project, "--refused")}
    assert refused >= {"read", "twin", "export", "issue", "rotate", "purge"}


@pytest.mark.parametrize("kind", LOW)
def test_a_low_keyring_holds_no_secret_of_a_higher_tier(project, kind):
    risen_run()
    top, low = open_store().keyring, issue(project, "low", *kind)
    text = (low / "keys.json").read_text()
    for tier in ("confidential", "restricted"):
        assert top.keys[tier].pairs[0]["private"] not in text
        assert (top.keys[tier].hash_key in text) == (kind == ("--recorder",))
    with holding(project, low):
        (key,) = [key for key in stored("keys") if key["tier"] == "restricted"]
        with pytest.raises(Refused):
            open_store().keyring.unwrap(
                "restricted", key["tier_key"], key["wrapped"], f"{key['run_id']}/{key['key_id']}"
            )


def test_a_lowered_skeleton_opens_nothing_more(project):
    run = risen_run()
    low = issue(project, "low", "--clearance", "internal")
    edit_table("runs", lambda rows: rows[0].update(tier="internal"))
    assert SECRET not in project.cli("show", run, "--full", "--as", "internal").text
    edit_table("keys", lambda rows: [row.update(tier="internal") for row in rows])
    assert SECRET not in project.cli("show", run, "--full", "--as", "internal", status=3).text
    with holding(project, low):
        assert SECRET not in project.cli("show", run, "--full", status=3).text


def test_a_mount_lowered_in_the_skeleton_is_not_left_in_a_twin(project):
    run = report_run(project)
    edit_table("files", lambda rows: [row.update(tier="public") for row in rows])
    assert "has been altered" in project.cli("twin", run, "--as", "internal", status=2).err


def test_a_low_run_that_names_a_high_file_does_not_get_it_opened(project):
    high = project.read(report_run(project)).mounts[0]
    with record(tier="internal") as run:
        file = new_file(open_store(), "internal", high.sha256, 1, role="artifact", path="outputs/x")
        file.blob = high.blob
        current_handler("test").files.store(file, None)
    with pytest.raises(BadInput, match="sealed above"):
        project.read(run.id, "internal").artifacts[0].read()


@pytest.mark.parametrize(
    "query", ["FROM read_text('{keys}')", "COPY runs TO 'out.csv'", "ATTACH 'out.db'", "FROM glob('{keys}')"]
)
def test_sql_cannot_read_or_write_files(project, query):
    risen_run()
    project.cli("sql", query.format(keys=open_store().keyring.folder / "keys.json"), status=3)
    assert not list(project.folder.glob("out.*"))


def test_an_issued_keyring_reads_its_tiers_under_its_holders_name(project):
    run = report_run(project, "internal")
    with holding(project, issue(project, "ben", "--clearance", "internal", "--holder", "Ben Tan")):
        assert SECRET in project.cli("show", run, "--full").out
    assert [(e["action"], e["run_id"]) for e in entries(project, "--reader", "ben")] == [("read", run)]
    assert "Ben Tan: internal" in entries(project, "--action", "issue")[0]["subject"]


def test_a_recorder_writes_what_only_others_can_read(project):
    project.cli("init")
    with holding(project, issue(project, "recorder", "--recorder")):
        run = report_run(project, "public")
        assert project.read(run).view == "skeleton"
    assert SECRET.encode() in project.read(run).mounts[0].read()


def test_key_files_are_private_and_never_overwritten(project, caplog):
    project.cli("init")
    issued = issue(project, "low", "--clearance", "public")
    for folder in (issued, open_store().keyring.folder):
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]
    project.cli("keys", "issue", "--recorder", "-o", issued, status=2)
    project.cli("keys", "issue", "--recorder", "-o", project.store / "keys2", status=2)
    (issued / "keys.json").chmod(0o644)
    open_store(keys=issued)
    assert "other users could read" in caplog.text
    assert stat.S_IMODE((issued / "keys.json").stat().st_mode) == 0o600


def test_rotation_shuts_out_old_keyrings_and_rewrites_no_payload(project):
    run = report_run(project, "internal")
    old, recorder = issue(project, "old", "--clearance", "internal"), issue(project, "recorder", "--recorder")
    project.cli("keys", "backup", "-o", project.root / "backup")

    def ciphertext():
        return stored("chunks"), {path: path.read_bytes().partition(b"\n")[2] for path in project.store.glob("blobs/*")}

    before, wrapped = ciphertext(), stored("keys")[0]["wrapped"]
    project.cli("keys", "rotate", "--tier", "internal")
    assert ciphertext() == before
    assert not any(wrapped in path.read_bytes() for path in project.store.rglob("*") if path.is_file())
    assert SECRET.encode() in project.read(run).mounts[0].read()
    with holding(project, old):
        project.cli("show", run, status=3)
        for blob in project.store.glob("blobs/*"):
            assert not project.reader().authenticate_file(f"blobs/{blob.name}")
    with holding(project, project.root / "backup"):
        assert "old copy" in project.cli("keys", "rotate", status=3).err
    with holding(project, recorder):
        late = report_run(project, "internal")
    assert project.cli("verify", "--json").json["stale_keys"] == 1
    project.cli("keys", "rotate", "--rewrap")
    assert project.cli("verify", "--json").json["stale_keys"] == 0
    with holding(project, issue(project, "new", "--clearance", "internal")):
        assert project.read(run).view == project.read(late).view == "real"


def test_a_backup_restores_a_lost_keyring(project):
    project.write("a", SECRET)
    with record(manifest=manifest_of(labelled("a"))):
        pass
    project.cli("keys", "backup", "-o", project.root / "backup")
    keys = open_store().keyring.folder / "keys.json"
    private = json.loads(keys.read_text())["tiers"][0]["pairs"][0]["private"]
    assert private not in project.cli("keys", "show").text
    keys.unlink()
    project.cli("show", "last", status=2)
    with holding(project, project.root / "backup"):
        assert project.read().mounts[0].read() == SECRET.encode()
