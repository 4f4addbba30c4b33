"""A session's or a subject's name is often a person's, so a lower keyring must not be able to test a guess of it."""

import pytest

from support.leaks import files_holding
from support.perimeter import holding, issue
from tracemask.recorder import agent, record, tool
from tracemask.recorder.gates import session_ids
from tracemask.recorder.seam import current_handler
from tracemask.recorder.store import SEALED_ONLY, open_store, subject_hash
from tracemask.schemas import BadInput

PRIYA = "priya.raman@example.com"


@tool(tier="restricted")
def diagnosis():
    return "row"


def run_in(project, tier, **labels):
    with record(tier=tier, **labels) as run:
        pass
    return project.reader().find(run.id)


def test_nothing_that_a_lower_keyring_can_derive_from_a_name_is_in_the_store(project):
    project.cli("init")
    ben, agents = issue(project, "ben", "--clearance", "internal"), issue(project, "agents", "--recorder")
    with holding(project, agents), record(tier="restricted", session=PRIYA, subject=PRIYA) as high:
        current_handler("test").save_state(b"state", session=PRIYA)
    with holding(project, ben):
        store = open_store()
        guesses = [guess for kind in ("session", "state") for guess in session_ids(store, kind, PRIYA).values()]
        assert len(set(guesses)) == 6
        assert not [path for guess in [*guesses, PRIYA] for path in files_holding(guess, project.store)]
        assert subject_hash(store, high.id, PRIYA) == SEALED_ONLY
        own = run_in(project, "internal", session=PRIYA)
    assert own.tier == "internal" and own.session_id != project.reader().find(high.id).session_id
    assert run_in(project, "public", session=PRIYA).tier == "restricted"


def test_a_run_that_rises_shows_no_id_that_its_first_tier_can_derive(project):
    with record(tier="internal", session=PRIYA) as risen:
        diagnosis()
    with holding(project, issue(project, "ben", "--clearance", "internal")):
        guesses = session_ids(open_store(), "session", PRIYA).values()
        shown = project.cli("sql", "FROM runs", "--json").out + project.cli("audit", "--json").out
    assert risen.id in shown and not [guess for guess in guesses if guess in shown]


def test_a_cleared_keyring_inherits_from_a_recorder_and_any_keyring_from_a_sandbox(project):
    with record(tier="confidential", session="chat"):
        current_handler("test").join_session("5f1c", "sandbox")
    with holding(project, issue(project, "cleared", "--clearance", "confidential")):
        assert run_in(project, "public", session="chat").tier == "confidential"
    with holding(project, issue(project, "low", "--clearance", "public")), record(tier="public") as run:
        current_handler("test").join_session("5f1c", "sandbox")
    assert run.tier == "confidential"


def test_a_session_of_the_first_release_passes_on_its_labels_and_keeps_its_id_until_it_rises(project):
    old = open_store(create=True).keyring.derive_id("session", "chat")
    project.write(f".tracemask/sessions/{old}/2-3600", b"")
    same = run_in(project, "public", session="chat")
    assert (same.tier, same.session_id, same.expires_at - same.started_at) == ("confidential", old, 3600 * 10**6)
    assert run_in(project, "restricted", session="chat").session_id != old
    assert run_in(project, "public", session="chat").tier == "restricted"


def test_a_subjects_hash_does_not_show_that_two_runs_are_about_one_person(project):
    first, second = (run_in(project, "internal", subject=PRIYA) for _ in range(2))
    assert first.subject_hash == subject_hash(open_store(), first.run_id, f" {PRIYA.upper()}") != second.subject_hash
    assert project.read(first.run_id).meta["subjects"] == [PRIYA]
    with pytest.raises(BadInput, match="person's id"):
        run_in(project, "internal", subject={"name": PRIYA})


def test_an_agents_subject_comes_from_its_arguments_and_a_fault_there_does_not_stop_it(project, caplog):
    @agent(subject=lambda order: order["customers"])
    def refund(order):
        return "done"

    refund({"customers": [41, "c-7"]})
    assert project.read().meta["subjects"] == ["41", "c-7"]
    assert refund({}) == "done"
    assert project.read().run.incomplete and "its subject is unknown" in caplog.text
