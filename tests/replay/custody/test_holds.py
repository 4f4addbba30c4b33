"""A legal hold stops expiry and purge, and `verify` fails on what is overdue."""

import time

import pytest

from support.perimeter import destination, edit_table, entries, holding, issue, report_run
from tracemask.recorder.store import append_audit, audit_entry, held_runs, open_store


def pass_days(project, days):
    project.monkeypatch.setattr(time, "time_ns", lambda real=time.time_ns: real() + days * 86400 * 10**9)


def findings(project):
    return [finding["kind"] for finding in project.cli("verify", "--json", status=1).json["findings"]]


@pytest.fixture
def held(project):
    run = report_run(project, retention="1d")
    project.cli("hold", run, "--reason", "case 12")
    return run


def test_a_held_run_outlives_its_retention_and_every_purge_until_the_hold_is_lifted(project, held):
    destination(project, "vault", "restricted")
    other = report_run(project, retention="1d")
    pass_days(project, 2)
    with holding(project, issue(project, "recorder", "--recorder")):
        done = project.cli("purge", "--json").json
    assert (done["runs"], done["held_runs"]) == ([other], [held])
    assert "legal hold" in project.cli("purge", held, status=3).err
    assert project.cli("purge", "--mount", "people.csv", "--json").json["held_runs"] == [held]
    assert b"kestrel" in project.read(held).mounts[0].read()
    project.cli("export", held, "--all", "--to", "vault")
    project.cli("verify")
    assert [(hold["run_id"], hold["reason"]) for hold in project.cli("hold", "--json").json] == [(held, "case 12")]

    assert project.cli("hold", held, "--lift", "--reason", "closed", "--json").json["expired_runs"] == [held]
    assert project.read(held).view == "skeleton" and findings(project) == ["overdue run"]
    assert project.cli("purge", "--json").json["runs"] == [held]
    project.cli("hold", held, "--reason", "too late", status=2)


def test_a_lower_keyring_can_neither_hold_nor_lift_even_with_code_of_its_own(project, held):
    (hold,) = entries(project, "--action", "hold")
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        project.cli("hold", held, "--reason", "mine", status=3)
        project.cli("hold", held, "--lift", "--reason", "mine", status=3)
        assert project.cli("hold", "--json").json[0]["reason"] is None
        store, about = open_store(), {"run_id": held, "tier": "restricted", "clearance": "restricted"}
        append_audit(store, [audit_entry(store, "lift", subject=hold["entry_id"], detail={"reason": "x"}, **about)])
    assert len(entries(project, "--refused")) == 2
    edit_table("runs", lambda rows: rows[0].update(held=False))
    pass_days(project, 2)
    assert project.cli("purge", "--json").json["runs"] == []
    assert findings(project) == ["altered hold"]


def test_a_hold_that_was_removed_from_the_trail_is_found_and_still_stops_a_purge(project, held):
    edit_table("audit", lambda rows: rows.remove(next(row for row in rows if row["action"] == "hold")))
    pass_days(project, 2)
    assert project.cli("purge", "--json").json["runs"] == []
    assert set(findings(project)) == {"cut-off tail", "altered hold"}


def test_a_hold_that_was_written_into_the_skeleton_opens_nothing(project):
    run = report_run(project, retention="1d")
    edit_table("runs", lambda rows: rows[0].update(held=True))
    pass_days(project, 2)
    assert project.read(run).view == "skeleton" and findings(project) == ["altered hold"]
    project.cli("hold", run, "--lift", "--reason", "nobody placed it")
    assert not project.reader().query(held_runs)
