"""Erasure for one person, as a data protection officer does it."""

import io
import json
import time

import openpyxl

from support.leaks import files_holding
from support.perimeter import add_policy, edit_table, entries, holding, issue, labelled, manifest_of, report_run
from support.release import edit, write_agent
from support.stores import echo, record_run
from support.viewer import write_run
from tracemask.recorder import outputs, record, tool
from tracemask.recorder.seam import current_handler
from tracemask.recorder.store import open_store, reading, unsealed_chunks
from tracemask.recorder.store._endorsing import _check_value
from tracemask.schemas import Step, pack, pack_recording, unpack

NAME = "Zoë Quarlesworth"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(200)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def making(content, name="out.bin", tier="internal"):
    with record("maker", tier=tier) as run:
        (outputs() / name).write_bytes(content)
    return run.id


def erase(project, *options, status=0):
    return project.cli("purge", "--json", *options, status=status).json


def all_that_the_top_key_opens(project):
    """Found by another route than the erasure's own: every run, file and audit entry as a reader gets it."""
    shown = [project.cli("audit", "--details", "--json").out]
    for run in project.reader().runs():
        recording = project.read(run.run_id)
        shown += [pack_recording(recording).lower(), *(file.read() for file in recording.files)]
    folder = project.root / f"opened-{time.monotonic_ns()}"
    folder.mkdir()
    for number, content in enumerate(shown):
        (folder / str(number)).write_bytes(content.lower().encode() if isinstance(content, str) else content)
    return [path for word in ("quarlesworth", "Quarlesworth") for path in files_holding(word, folder, project.store)]


def test_a_person_in_six_runs_in_six_ways_is_erased_from_all_and_a_held_run_is_kept(project):
    store = open_store(create=True)
    asked = {"messages": [{"role": "user", "parts": [{"type": "text", "content": f"Refund {NAME}, please"}]}]}
    prompt = write_run(store, "chat", "internal", [Step(step_id="1", kind="model", name="m", ended_at=1, input=asked)])
    result = record_run({"customer": {"first": "Zoë", "last": "Quarlesworth"}}, tier="restricted")
    other_case = record_run("ZOE QUARLESWORTH")
    project.write("data/people.xlsx", workbook(["name", "owes"], [NAME, 3], ["Ann Lee", 4]))
    with record("sheet", manifest=manifest_of(labelled("data/people.xlsx", "confidential"))) as mounted:
        pass
    artifact = making(json.dumps({"to": NAME}).encode(), "letter.json")
    project.write("data/old.csv", f"name\n{NAME}\n")
    expired = report_run(project, source="data/old.csv", retention="1d")
    held, bystander = record_run(f"claim by {NAME}"), record_run("Zoe Quarles", "Ann Lee")
    project.cli("hold", held, "--reason", "Quarlesworth v. Acme")
    project.cli("sql", f"FROM payloads WHERE output ILIKE '%{NAME}%'")
    project.cli("sql", "SELECT 'harmless'")
    project.monkeypatch.setattr(time, "time_ns", lambda real=time.time_ns: real() + 2 * 86400 * 10**9)
    digest = project.cli("verify", "--json", status=1).json["digest"]
    project.write(f".tracemask/twins/{result}.review", b"")
    six = {prompt, result, other_case, mounted.id, artifact, expired}

    assert set(erase(project, "--containing", "zoe quarlesworth", "--dry-run")["runs"]) == six
    assert not list(project.folder.glob("receipt*")) and project.read(result).view == "real"
    done = erase(project, "--containing", "zoe quarlesworth", "--request", "DSR-14")
    assert (set(done["runs"]), done["held_runs"], done["complete"]) == (six, [held], True)
    assert done["found_in"][mounted.id] == "a mount" and len(done["audit_entries_erased"]) == 1
    assert project.read(held).view == project.read(bystander).view == "real"
    assert not list(project.store.glob("blobs/*")) and not list(project.store.glob("twins/*"))
    assert all("DSR-14" in entry["subject"] for entry in entries(project, "--action", "purge"))
    queries = [entry["detail"] for entry in entries(project, "--action", "query", "--details")]
    assert queries == ["(erased)", {"query": "SELECT 'harmless'"}]

    assert all_that_the_top_key_opens(project)
    project.cli("hold", held, "--lift", "--reason", "settled")
    assert erase(project, "--containing", "Quarlesworth")["runs"] == [held]
    assert not all_that_the_top_key_opens(project)
    assert not [path for path in project.folder.glob("receipt*") if "quarles" in path.read_text().lower()]
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        project.cli("verify", "--digest", digest)


def test_a_receipt_shows_any_change_and_another_signer(project):
    record_run(NAME)
    done = erase(project, "--containing", NAME, "--receipt", "r.json")
    text = (project.folder / "r.json").read_text()
    assert project.cli("verify", "r.json", "--publisher", done["signed_by"], "--json").json["receipt"]["complete"]
    project.cli("verify", "r.json", "--publisher", "0" * 64, status=1)
    for changed in (text.replace('"keys": 1', '"keys": 2'), text.replace('"keys"', '"keys": 2, "keys"'), text[:-9]):
        assert "has been changed" in project.cli("verify", project.write("s.json", changed), status=1).out
    kept = record_run(NAME)
    for options in (["--receipt", "r.json"], ["--receipt", "no/r.json"], ["--request", "zoe-quarlesworth"]):
        project.cli("purge", "--containing", NAME, *options, status=2)
    project.cli("purge", "--containing", "é.", status=2)
    assert project.read(kept).view == "real"


def test_subjects_are_found_by_hash_or_in_the_payload_and_their_hashes_go(project):
    def about(subject, tier="internal"):
        with record(tier=tier, subject=subject) as run:
            pass
        return run.id

    low, high, other = about(["c-7", 4711]), about("C-7", "restricted"), about("c-70")
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        unhashed, unhashed_high = about("c-7"), about("c-7", "restricted")
        done = erase(project, "--subject", "c-7", status=1)
    assert done["runs"] == [low, unhashed]
    assert {run["run_id"] for run in done["runs_not_opened"]} == {high, unhashed_high}
    assert erase(project, "--subject", "c-7")["runs"] == [high, unhashed_high]
    assert [run.run_id for run in project.reader().runs() if run.subject_hash] == [other]


def test_what_was_not_searched_or_not_purged_is_said(project):
    scan, longer, high = making(PNG, "scan.png"), record_run("Zoe Quarlesworthy"), record_run(NAME, tier="restricted")
    project.cli("sql", f"SELECT '{NAME}'")
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        said = project.cli("purge", "--containing", NAME, status=1).out
    assert f"Not searched, as it takes a restricted keyring: 1 run ({high[:8]})" in said
    assert "Not searched: 1 text in the audit trail" in said and f"of run {scan[:8]}. It, or a part" in said
    done = erase(project, "--containing", NAME, status=1)
    assert (done["runs"], done["only_inside_words"]) == ([high], [longer])
    assert [(each["run_id"], each["role"]) for each in done["not_looked_into"]] == [(scan, "artifact")]
    assert erase(project, "--containing", NAME, "--inside-words", "--dry-run", status=1)["runs"] == [longer]


def test_saved_state_and_names_in_skeletons_are_erased_and_an_owner_is_not(project):
    with record(tier="internal") as state:
        current_handler("test").save_state(f"notes on {NAME}".encode())
    project.write("zoe_quarlesworth.csv", "1")
    with record("Quarlesworth, Zoe Quarlesworth", manifest=manifest_of(labelled("zoe_quarlesworth.csv"))) as named:
        echo(1)
    report_run(project)
    done = erase(project, "--containing", NAME, "--containing", "Ana Lim")
    assert (done["runs"], done["skeletons_erased"], done["named_as_staff"]) == ([state.id, named.id], [named.id], True)
    assert [step.name for step in project.read(named.id).steps] == ["(erased)", "echo"]
    assert not all_that_the_top_key_opens(project)
    project.cli("verify")


def test_a_name_in_the_source_code_is_reported_and_does_not_purge_every_run_of_it(project):
    project.write("agent.py", f"from tracemask.recorder import agent\n\n@agent\ndef main(): return 1  # {NAME}\n")
    project.python("-c", "import agent; agent.main()")
    done = erase(project, "--containing", NAME, status=1)
    assert (done["runs"], len(done["only_in_code"])) == ([], 1)


def test_a_name_goes_from_a_confirmations_code_and_from_approved_wording(project):
    @tool
    def page():
        return {"error": "The quarlesworth ward is closed today"}

    write_agent(project)
    project.python("agent.py", "invoicing")
    staying = project.cli("twin", "last", "--as", "internal", "--json").json["run_id"]
    edit(project.folder, "def total():", f"def total():  # but for {NAME}")
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        project.cli("replay", staying, "--confirm", status=3)
    with record("clinic", tier="restricted") as going:
        page()
    wording = "The quarlesworth ward is closed today"
    project.cli("review", "approve", going.id, "--as", "internal", "--always", "--wording", wording)

    def in_reviews():
        store = open_store()
        opened = (b"".join(unsealed_chunks(store, name, "restricted")) for name in store.folder.names("twins"))
        return sum(b"quarlesworth" in content.lower() for content in opened)

    assert erase(project, "--containing", "quarlesworth", "--dry-run")["requests_deleted"] == 1
    assert in_reviews() == 2
    done = erase(project, "--containing", "quarlesworth")
    assert (done["runs"], done["requests_deleted"], len(done["standing_approvals_withdrawn"])) == ([going.id], 1, 1)
    assert done["complete"] and not in_reviews() and not all_that_the_top_key_opens(project)
    project.cli("verify")

    add_policy(f'[wording]\nerrors = ["{wording}"]')
    assert erase(project, "--containing", "quarlesworth", status=1)["in_policy"]


def test_a_name_goes_from_the_confirmation_of_a_run_that_has_expired(project):
    write_agent(project)
    project.python("agent.py", "invoicing")
    project.cli("twin", "last", "--as", "internal")
    edit(project.folder, "def total():", f"def total():  # but for {NAME}")
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        project.cli("replay", "last", "--confirm", status=3)
    assert list(project.store.glob("twins/*.request-*"))
    project.monkeypatch.setattr(time, "time_ns", lambda real=time.time_ns: real() + 31 * 86400 * 10**9)
    assert erase(project, "--containing", NAME)["complete"]
    assert not list(project.store.glob("twins/*.request-*"))


def test_an_erased_entry_cannot_be_edited_even_with_the_common_key(project):
    record_run(1)
    project.cli("sql", f"SELECT '{NAME}'")
    erase(project, "--containing", NAME)

    def blame_another(rows):
        (row,) = [row for row in rows if row["action"] == "query"]
        row["who"] = "someone else"
        row["detail"] = pack(unpack(row["detail"]) | {"check": _check_value(open_store(), row)})

    edit_table("audit", blame_another)
    assert [f["kind"] for f in project.cli("verify", "--json", status=1).json["findings"]] == ["edited entry"]


def test_a_versioned_bucket_loses_its_old_versions_or_the_purge_says_so(project, bucket, monkeypatch):
    client = bucket.meta.client
    client.create_bucket(Bucket=(name := bucket.name + "-v"), ObjectLockEnabledForBucket=True)
    monkeypatch.setenv("TRACEMASK_STORE", f"s3://{name}/store")
    project.cli("init")
    run, kept = making(NAME.encode()), making(b"another")
    project.cli("compact")
    (key,) = reading(open_store(), lambda snapshot: snapshot.of_runs("keys", [run]))[run]
    blob, lost = (f"store/blobs/{project.read(each).artifacts[0].blob}" for each in (run, kept))

    def versions():
        return [(each["Key"], each["VersionId"]) for each in client.list_object_versions(Bucket=name)["Versions"]]

    place = {"Bucket": name, "Key": blob, "VersionId": dict(versions())[blob]}
    client.put_object_legal_hold(**place, LegalHold={"Status": "ON"})
    done = project.cli("purge", run, "--json", status=1)
    assert "AccessDenied for 1 of them" in done.json["old_versions_left"] and "old versions" in done.err

    client.put_object_legal_hold(**place, LegalHold={"Status": "OFF"})
    client.delete_object(Bucket=name, Key=lost)
    assert erase(project)["old_versions_deleted"]
    left = versions()
    assert blob not in dict(left) and lost in dict(left)
    contents = [client.get_object(Bucket=name, Key=each, VersionId=version)["Body"].read() for each, version in left]
    assert not any(key["wrapped"] in content for content in contents)
