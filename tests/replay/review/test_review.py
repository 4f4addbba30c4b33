import hashlib
import json
import re
import tomllib

import pytest

from support.project import shared_data
from tracemask.recorder import record, tool

PROMPT = "You book visits for a clinic."
PEOPLE = ["Priya Raman", "Tomas Herrera", "Daniel Okafor", "Mei Chen"]


def chat(result, arguments, name="look_up", prompt=PROMPT):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "system", "content": prompt},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "tool_calls": [call]},
        {
            "role": "tool",
            "tool_call_id": "call_1",
            "content": result if isinstance(result, str) else json.dumps(result),
        },
        {"role": "assistant", "content": "Done."},
    ]


def review(project, chats):
    project.cli("init")
    for number, messages in enumerate(chats):
        messages[1]["content"] += "!" * number
        project.write(f"chats/{number}.json", json.dumps(messages))
    project.cli("import", "chats")
    return proposed(project)


def proposed(project, *options):
    found = project.cli("review", "--json", *options).json["wording"]
    kinds = ("errors", "rare_errors", "fields", "values", "prompts")
    return found | {kind: {item["text"]: item["runs"] for item in found[kind]} for kind in kinds}


def patients():
    for number, name in enumerate(PEOPLE):
        found = {
            "name": name,
            "state": "checked_in",
            "diagnosis": "asthma",
            "conditions": {"diabetes": True},
            "visits": {f"2031-02-0{number + 1}": {"room": 4}, f"V2041{number}": {"room": 5}},
            "notes": json.dumps({"urgent": False}),
        } | ({"HIV": "+"} if number else {})
        yield chat(found, {"patient_id": f"P10{number}7"})
        yield chat(
            f"Error: {name} has no slot {{free}} on 2031-02-0{number + 1} for ${number}.50", {"who": name}, "book"
        )


def test_the_programs_wording_is_proposed_and_the_patients_data_is_not(project):
    found = review(project, patients())
    assert found["errors"] == {"Error: {} has no slot {{free}} on {} for {}": 4}
    fields = {"patient_id", "who", "name", "state", "diagnosis", "conditions", "visits", "room", "notes", "urgent"}
    assert found["fields"].keys() == fields
    assert found["values"] == {"checked_in": 4}
    assert found["prompts"] == {hashlib.sha256(PROMPT.encode()).hexdigest(): 8}
    text = project.cli("review").out
    assert "Read every line before you approve it" in text and text.endswith(found["toml"])
    assert [word for word in ("Priya", "Raman", "P1007", "asthma", "diabetes", "HIV", "2031") if word in text] == []


def test_what_is_approved_is_kept_and_not_proposed_again(project):
    section = review(project, patients())["toml"]
    with open(project.reader().store.keyring.folder / "policy.toml", "a") as policy:
        policy.write(f"\n{section}")
    again = proposed(project)
    assert [again[kind] for kind in ("errors", "rare_errors", "fields", "values", "prompts")] == [{}] * 5
    assert again["toml"] == section
    assert "Nothing new" in project.cli("review").out


def test_reviewing_unmasks_nothing_and_is_audited(project):
    review(project, patients())
    assert "no slot" not in "".join(
        project.cli("show", run.run_id, "--as", "internal", "--full").out for run in project.reader().runs()
    )
    assert [entry["subject"] for entry in project.cli("audit", "--json").json].count("review") == 8
    assert proposed(project, "--as", "internal")["runs_read"] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        {"ref": "P1007"},
        {"who": "priya"},
        {"customer": 17},
        {"to": "Priya Raman"},
        {"first_name": "P", "last_name": "R"},
    ],
)
def test_a_frequent_customer_counts_once(project, arguments):
    prompt = "You are talking to Priya, who has lupus."
    chats = [chat({"lupus": "flaring"}, arguments, prompt=prompt) for _ in range(4)]
    found = review(
        project, chats + [chat("Error: lupus needs Doctor Osei", arguments, "book", prompt) for _ in range(4)]
    )
    assert [found[kind] for kind in ("errors", "fields", "values", "prompts")] == [{}] * 4
    assert found["rare_errors"] == {"Error: lupus needs {}": 4}
    assert tomllib.loads(found["toml"]) == {"wording": {"errors": []}}


@pytest.mark.parametrize(("sessions", "values"), [("aaa", {}), ("abc", {"flaring": 3})])
def test_the_runs_of_a_session_count_once(project, sessions, values):
    @tool
    def look_up():
        return {"state": "flaring"}

    for session in sessions:
        with record("clinic", session=session):
            look_up()
    assert proposed(project)["values"] == values


def test_a_gap_is_put_where_messages_differ(project):
    messages = [f"Error: the plan does not cover {what} this year" for what in ("gout", "lupus", "back pain")]
    messages += ["Error: can't read column 'salary' of /srv/pay.csv", "Error: the ward is full"]
    found = review(project, [chat(message, {"ref": f"P10{n}7"}) for n, message in enumerate(messages)])
    assert found["errors"] == {"Error: the plan does not cover {} this year": 3}
    assert found["rare_errors"] == {"Error: can't read column '{}' of {}": 1, "Error: the ward is full": 1}


def test_tau_benchs_failures_have_eight_templates(project):
    project.cli("init")
    project.cli("import", shared_data("tau-bench/runs.json"))
    found = proposed(project)
    assert {text.removeprefix("Error: ") for text in found["errors"] | found["rare_errors"]} == {
        "certificate cannot be used to update reservation",
        "flight {} not available on date {}",
        "gift card balance is not enough",
        "not enough balance in payment method {}",
        "not enough seats on flight {}",
        "payment amount does not add up, total price is {}, but paid {}",
        "payment method not found",
        "payment method {} not found",
    }
    assert {"flight_number", "payment_methods", "last_four"} <= found["fields"].keys()


def test_with_their_wording_approved_tau_benchs_failures_are_readable_and_name_no_customer(project):
    project.cli("init")
    project.cli("import", shared_data("tau-bench/runs.json"), "--tier", "restricted")
    found = proposed(project)
    templates = [*found["errors"], *found["rare_errors"]]
    with open(project.reader().store.keyring.folder / "policy.toml", "a") as policy:
        policy.write(f"\n[wording]\nerrors = {json.dumps(templates)}\nfields = {json.dumps(list(found['fields']))}\n")
    readable = re.compile("|".join(re.escape(text).replace(r"\{\}", r"\S+") for text in templates))
    users = json.loads(shared_data("tau-bench/users.json").read_text())
    personal = {
        value for key, user in users.items() for value in (key, *user["payment_methods"], *user["reservations"])
    }
    cleared, lower, shown = project.reader(), project.reader("internal"), []
    for run in (run for run in cleared.runs() if run.failed_steps):
        for real, mock in zip(cleared.read(run.run_id).failures(), lower.read(run.run_id).failures(), strict=True):
            shown.append(mock.error.message)
            assert list(mock.input) == list(real.input)
            assert personal.isdisjoint(re.findall(r"\w+", f"{mock.input} {mock.error.message}"))
    assert len(shown) == 73
    assert [message for message in shown if not readable.fullmatch(message)] == []
