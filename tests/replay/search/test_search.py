import hashlib
import json

from support.bugs import Bug, P, changed, rerun, table, with_cell
from support.leaks import holds
from tracemask.schemas._packing import pack_recording

CLOSED = rerun(
    """
    person = next(row for row in rows() if row["id"] == customer)
    if person["plan"] == "suspended":
        raise PermissionError("no service")
    """,
    "customer",
)


def everything_in(twin):
    return pack_recording(twin) + b"".join(file.read() for file in twin.files)


def test_only_the_cell_that_matters_keeps_its_value(project):
    records = [person | {"plan": "suspended"} if number % 2 else person for number, person in enumerate(P)]
    Bug(CLOSED, {"people.csv": table(records)}, [P[23]["id"]]).set_up(project)
    (culprit,) = project.cli("twin", "last", "--as", "internal", "--json").json["cause"]
    assert culprit["what"].startswith("`plan` is 'suspended'")
    lines = project.read(clearance="internal").mounts[0].read().splitlines()
    rows = [f"row {number} of people.csv" for number, line in enumerate(lines) if b"suspended" in line]
    assert rows == [culprit["where"]]


def test_a_literal_added_after_recording_brings_no_value_into_a_twin(project):
    Bug(CLOSED, with_cell(plan="suspended", name="Zebedee Quartermaine"), [P[23]["id"]]).set_up(project)
    path = project.folder / "agent.py"
    asking = '== "suspended" and person["name"] == "Zebedee Quartermaine":'
    path.write_text(path.read_text().replace('== "suspended":', asking))
    assert project.cli("twin", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"
    shown = project.cli("replay", "last", "--as", "internal", "--json")
    assert shown.json["verdict"] == "fixed" and "Quartermaine" not in shown.text
    assert not holds(everything_in(project.read(clearance="internal")), "Quartermaine")


def test_a_failure_that_needs_a_secret_is_lost_and_shows_only_shapes(project):
    code = rerun(
        """
        import hashlib
        for row in rows():
            if hashlib.sha256(row["email"].encode()).hexdigest()[:12] == blocked:
                raise PermissionError
        """,
        "blocked",
    )
    Bug(code, {"people.csv": table(P[:5])}, [hashlib.sha256(P[3]["email"].encode()).hexdigest()[:12]]).set_up(project)
    result = project.cli("replay", "last", "--as", "internal", "--json", status=1).json
    assert (result["verdict"], result["cause"]) == ("lost", [])
    assert any("`email` in people.csv" in shape for shape in result["shapes"])
    assert P[3]["email"] not in json.dumps(result)


def test_a_budget_too_small_to_drop_what_is_not_needed_keeps_nothing(project):
    code = rerun("""
        for number, row in enumerate(rows()):
            if row["plan"] == "plus" and number == 17:
                raise LookupError
        """)
    Bug(code, {"people.csv": table(changed([person | {"plan": "plus"} for person in P], 0, plan="basic"))}).set_up(
        project
    )
    made = project.cli("twin", "last", "--as", "internal", "--budget", 2, "--json", status=1).json
    assert (made["verdict"], made["cause"]) == ("lost", [])
    assert b"plus" not in project.read(clearance="internal").mounts[0].read()
    (culprit,) = project.cli("twin", "last", "--as", "internal", "--json").json["cause"]
    assert culprit["where"] == "row 18 of people.csv"


def test_a_category_that_is_looked_up_as_a_key_is_joined_to_it(project):
    code = rerun("""
        stock = json.loads((workspace() / "stock.json").read_text())
        if stock[rows()[23]["depot"]]["left"] == 0:
            raise LookupError
        """)
    depots = ["Harrowgate", "Quillfield", "Oystermouth", "Brackenridge"]
    records = [person | {"depot": depots[number % 4]} for number, person in enumerate(P)]
    stock = {depot: {"left": 0 if depot == "Brackenridge" else 417 + number} for number, depot in enumerate(depots)}
    Bug(code, {"people.csv": table(records), "stock.json": json.dumps(stock)}).set_up(project)
    assert project.cli("twin", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"
    assert not holds(everything_in(project.read(clearance="internal")), "Brackenridge")


def test_an_earlier_step_is_mended_when_a_later_fact_spoils_it(project):
    code = """
        @tool(rerun=True)
        def charge(spent):
            account = load("accounts.json")[7]
            if account["kind"] == "prepaid" and account["credit"] < account["fee"] * spent:
                raise OverflowError

        def work():
            charge(20)
            charge(21)
        """
    # On plain mocks the credit is too low for even the first charge, which passes only while it is not prepaid.
    kinds = ["invoice", "deposit", "standing", "prepaid"]
    accounts = [{"kind": kinds[number % 4], "credit": 9010 + number, "fee": 430 + number} for number in range(40)]
    Bug(code, {"accounts.json": json.dumps(accounts)}).set_up(project)
    assert project.cli("twin", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"


def test_a_lost_twin_keeps_nothing_that_only_led_toward_the_failure(project):
    code = """
        import hashlib

        @tool(rerun=True)
        def admit():
            assert all(row["plan"] == "suspended" for row in rows())

        @tool(rerun=True)
        def screen(blocked):
            assert hashlib.sha256(rows()[0]["email"].encode()).hexdigest() != blocked

        def work(blocked):
            admit()
            screen(blocked)
        """
    blocked = hashlib.sha256(P[0]["email"].encode()).hexdigest()
    Bug(code, {"people.csv": table([P[0] | {"plan": "suspended"}])}, [blocked]).set_up(project)
    made = project.cli("twin", "last", "--as", "internal", "--json", status=1).json
    assert (made["verdict"], made["cause"]) == ("lost", [])
    assert not holds(project.read(clearance="internal").mounts[0].read(), "suspended")


def test_a_twin_keeps_the_runs_error_where_the_sandbox_causes_another(project):
    Bug(rerun('int(open("data/people.csv").read())'), {"people.csv": table(P)}).set_up(project)
    assert project.cli("twin", "last", "--as", "internal", "--json", status=1).json["verdict"] == "diverged"
    assert [step.error.type for step in project.read(clearance="internal").failures()] == ["ValueError"]
