import csv
import datetime as dt
import io
import shutil
import subprocess
import sys

import pytest

from support.perimeter import SECRET, destination, edit_table, entries, holding, issue, report_run
from tracemask.recorder import record
from tracemask.recorder.store import _audit
from tracemask.recorder.store._journal import frame, read_frames
from tracemask.recorder.store._store import open_store
from tracemask.replay.display._dates import period
from tracemask.schemas import BadInput, Refused


def findings(project, *options):
    report = project.cli("verify", "--json", *options, status=1).json
    assert report["digest"] is None
    return {(finding["kind"], finding["subject"]) for finding in report["findings"]}


def digest(project, *options):
    return project.cli("verify", "--json", *options).json["digest"]


@pytest.fixture
def run(project):
    run = report_run(project)
    for _ in range(3):
        project.read(run)
    return run


def test_one_command_answers_for_a_source(project):
    destination(project, "vault", "restricted")
    first = report_run(project)
    report_run(project, source="data/unrelated.csv", owner="Ben Tan")
    (exported,) = project.cli("export", first, "report.txt", "--to", "vault", "--json").json
    second = report_run(project, source=exported, owner="Cy Ong")
    project.read(second, "internal")
    found = entries(project, "--source", "data/people.csv")
    assert [(entry["run_id"], entry["action"]) for entry in found] == [
        *((first, action) for action in ("record", "mount", "artifact", "read", "export")),
        *((second, action) for action in ("record", "mount", "derive", "artifact", "twin")),
    ]
    assert entries(project, "--source", "people.csv") == found
    assert {entry["run_id"] for entry in entries(project, "--owner", "ana.lim@example.com")} == {first}
    assert {entry["run_id"] for entry in entries(project, "--run", second[:8])} == {second}

    (last,) = project.cli("export", second, "report.txt", "--to", "vault", "--json").json
    for options in (["--artifact", last], ["--artifact", "report.txt", "--run", second]):
        inputs = entries(project, *options, "--action", "mount")
        assert [(entry["subject"], entry["owner"][:3]) for entry in inputs] == [
            ("people.csv", "Ana"),
            ("report.txt", "Cy "),
        ]
    project.cli("audit", "--artifact", "data/people.csv", status=2)


def test_an_import_says_who_made_it_and_from_what(project):
    project.write("data/a.csv", "a")
    chat = project.write("chat.json", '[{"role": "user", "content": "hi"}, {"role": "assistant", "content": "ho"}]')
    project.cli("import", chat, "--manifest", project.manifest({"a.csv": "confidential"}))
    found = entries(project, "--source", "data/a.csv")
    assert [(entry["action"], entry["tier"], entry["who"]) for entry in found] == [
        (action, "confidential", open_store().who) for action in ("import", "mount")
    ]
    project.cli("verify")


def test_details_are_sealed_to_the_clearance(project, run):
    project.cli("sql", f"SELECT '{SECRET}'")
    assert SECRET not in project.cli("audit", "--json").out
    low = project.cli("audit", "--details", "--as", "internal", "--json").out
    assert SECRET not in low and "data/people.csv" not in low
    details = {entry["action"]: entry["detail"] for entry in entries(project, "--details")}
    assert SECRET in details["query"]["query"]
    assert details["mount"]["source"] == str(project.folder / "data" / "people.csv")
    assert entries(project)[-1]["subject"] == "audit details"


def test_dates_filter_by_whole_days(project, monkeypatch):
    store = open_store(create=True)
    for moment in ("2026-03-02 23:59", "2026-03-03 00:00", "2026-03-03 23:59", "2026-03-04 00:00"):
        monkeypatch.setattr(_audit, "now", lambda moment=moment: period(moment)[0])
        _audit.audit(store, "read", subject=moment[8:])

    def subjects(*options):
        return [entry["subject"] for entry in entries(project, *options)]

    assert subjects("--on", "2026-03-03") == ["03 00:00", "03 23:59"]
    assert subjects("--since", "2026-03-03 12:00", "--until", "2026-03-04") == ["03 23:59", "04 00:00"]
    assert subjects("--limit", 1) == ["04 00:00"]


@pytest.mark.parametrize(
    ("text", "first", "days"),
    [
        ("last tuesday", "2026-03-03", 1),
        ("Tuesday", "2026-03-10", 1),
        ("last Mon", "2026-03-09", 1),
        ("yesterday", "2026-03-09", 1),
        ("3 March", "2026-03-03", 1),
        ("25/02/2026", "2026-02-25", 1),
        ("2026/03/04", "2026-03-04", 1),
        ("2 weeks ago", "2026-02-24", 1),
        ("2 hours ago", "2026-03-10 13:00", 0),
        ("last week", "2026-03-02", 7),
        ("February 2026", "2026-02-01", 28),
    ],
)
def test_dates_as_people_write_them(text, first, days):
    start = dt.datetime.fromisoformat(first)
    expected = tuple(int(moment.timestamp() * 1e6) for moment in (start, start + dt.timedelta(days)))
    assert period(text, now=dt.datetime(2026, 3, 10, 15)) == expected


@pytest.mark.parametrize("text", ["03/04/2026", "2026-13-01", "soonish", "", "7"])
def test_a_doubtful_date_is_not_guessed(text):
    with pytest.raises(BadInput):
        period(text)


def test_text_stays_text(project):
    names = ["=HYPERLINK(1)", " +1", "@a", 'a,"b"\nc', "[red]\x1b[2J", "\udc80"]
    for name in names:
        with record(name, tier="public"):
            pass
    rows = list(csv.DictReader(io.StringIO(project.cli("audit", "--csv").out)))
    assert [row["subject"] for row in rows] == ["'=HYPERLINK(1)", "' +1", "'@a", 'a,"b"\\nc', "[red]\\x1b[2J", "?"]
    table = project.cli("audit").out
    assert "[red]\\x1b[2J" in table and len(table.splitlines()) == 2 + len(names)
    project.cli("verify")


def test_many_writers_make_one_trail_that_verifies(project):
    store = open_store(create=True)
    script = (
        "import sys\nfrom tracemask.recorder import record\nfrom tracemask.recorder.store._audit import audit\n"
        "from tracemask.recorder.store._store import open_store\nprint(flush=True); sys.stdin.read()\n"
        "for _ in range(12):\n    with record(tier='public'): audit(open_store(), 'read')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(4)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    while any(writer.poll() is None for writer in writers):
        project.cli("verify")
    assert [writer.wait() for writer in writers] == [0] * 4
    _audit.audit(store, "read")
    assert digest(project) == f"tm1-97-{entries(project)[-1]['entry_id']}"


def test_an_entry_that_was_not_written_is_not_linked_to(project, run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(_audit, "commit", full)
        with pytest.raises(Refused, match="cannot be written"):
            project.read(run)
    project.read(run)
    project.cli("verify")


def test_loose_ends_are_joined_so_that_the_digest_stays_short(project, run):
    for _ in range(6):
        shutil.rmtree(project.store / "heads")
        project.read(run)
    short = digest(project)
    assert short.count("-") == 2
    assert digest(project, "--digest", short) == short


@pytest.mark.parametrize("change", [{"who": "someone else"}, {"decision": "refused"}, {"time": 1}, {"previous": []}])
def test_verify_names_an_edited_entry(project, run, change):
    edited = edit_table("audit", lambda rows: rows[3].update(change) or rows[3]["entry_id"])
    assert findings(project) == {("edited entry", edited)}


@pytest.mark.parametrize("position", [0, 1, 4])
def test_verify_names_a_removed_entry(project, run, position):
    removed = edit_table("audit", lambda rows: rows.pop(position)["entry_id"])
    assert findings(project) == {("removed entry", removed)}


def test_verify_names_a_removed_journal(project, run):
    removed = entries(project)[-2]["entry_id"]
    sorted(project.store.glob("journal/*.log"))[-2].unlink()
    assert findings(project) == {("removed entry", removed)}


def test_verify_names_an_entry_reordered_in_a_part(project, run):
    moved = edit_table("audit", lambda rows: rows.insert(4, rows.pop(3)) or rows[4]["entry_id"])
    assert findings(project) == {("reordered entry", moved)}


def test_verify_names_an_entry_reordered_in_a_journal(project, run):
    journal = sorted(project.store.glob("journal/*.log"))[0]
    rows, _ = read_frames(journal.read_bytes())
    first, second = [at for at, (table, _) in enumerate(rows) if table == "audit"][:2]
    rows[first], rows[second] = rows[second], rows[first]
    journal.write_bytes(frame(rows))
    assert findings(project) == {("reordered entry", rows[first][1]["entry_id"])}


def test_verify_needs_a_digest_to_see_a_carefully_cut_tail(project, run):
    earlier = digest(project)
    project.read(run)
    latest = digest(project, "--digest", earlier)
    last = edit_table("audit", lambda rows: rows.pop()["entry_id"])
    assert findings(project) == {("cut-off tail", last)}
    shutil.rmtree(project.store / "heads")
    project.cli("verify", "--digest", earlier)
    project.read(run)
    assert findings(project, "--digest", latest) == {("cut-off tail", last)}
    project.cli("verify", "--digest", latest[:-1], status=2)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_verify_names_a_flipped_byte_in_a_payload(project, run):
    low = issue(project, "low", "--clearance", "internal")
    edit_table("chunks", lambda rows: rows[2].update(sealed=flipped(rows[2]["sealed"], 9)))
    blob = next(project.store.glob("blobs/*"))
    blob.write_bytes(flipped(blob.read_bytes(), blob.stat().st_size - 100))
    assert findings(project) == {("altered payload", run), ("altered payload", f"blobs/{blob.name}")}
    with holding(project, low):
        assert "cannot check the seals of 1 run and 2 files" in project.cli("verify").out


@pytest.mark.parametrize(
    "files", ["journal/*.log", "journal/*.keys", "chunks/*", "audit/*", "runs/*", "catalog/*.copy"]
)
def test_any_keyring_finds_a_flipped_byte_by_its_checksum(project, run, files):
    recorder = issue(project, "recorder", "--recorder")
    if not files.startswith("journal"):
        project.cli("compact")
    path = sorted(project.store.glob(files))[0]
    path.write_bytes(flipped(path.read_bytes(), path.stat().st_size // 3))
    with holding(project, recorder):
        assert ("damaged file", str(path.relative_to(project.store))) in findings(project)


def test_verify_names_a_lowered_tier_with_no_key(project, run):
    recorder = issue(project, "recorder", "--recorder")
    mount = edit_table("files", lambda rows: rows[0].update(tier="public") or rows[0]["file_id"])
    for table in ("runs", "keys"):
        edit_table(table, lambda rows: rows[0].update(tier="internal"))
    with holding(project, recorder):
        assert findings(project) == {("lowered tier", run), ("lowered tier", mount)}


@pytest.mark.parametrize(
    ("table", "change", "kind"),
    [
        ("runs", lambda rows: rows[0].update(expires_at=None), "altered payload"),
        ("files", lambda rows: rows[0].update(owner="Ben Tan"), "altered payload"),
        ("chunks", lambda rows: rows.pop(1), "altered payload"),
        ("chunks", lambda rows: rows.pop(), "altered payload"),
        ("keys", lambda rows: rows[0].update(tier_key="0"), "altered payload"),
        ("chunks", lambda rows: rows[0].update(sealed=None), "altered payload"),
        ("keys", list.clear, "altered payload"),
        ("runs", list.clear, "removed run"),
    ],
)
def test_verify_names_other_edits_of_a_run(project, run, table, change, kind):
    edit_table(table, change)
    assert findings(project) == {(kind, run)}


def test_verify_names_a_missing_file(project, run):
    blob = next(project.store.glob("blobs/*"))
    blob.unlink()
    assert findings(project) == {("missing file", f"blobs/{blob.name}")}
