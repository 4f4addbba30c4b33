"""A verdict says what it rests on."""

import json
import shutil
import sqlite3
import zipfile

import pytest

from support.project import git
from tracemask.replay import replay, twin

AGENT = """
    import os, secrets, sqlite3, sys
    from tracemask.recorder import agent, tool

    LIMITS = {}

    @tool
    def flags():
        return {}

    @tool
    def log(request):
        pass

    @tool
    def approve(amount):
        return True

    @tool
    def amount_due(order):
        return 10

    @tool(rerun=True)
    def charge(order):
        with sqlite3.connect(os.environ["SHOP"]) as shop:
            [status] = shop.execute("SELECT status FROM orders WHERE id = ?", [order]).fetchone()
        return 1 / 0 if status == "frozen" else 1

    @agent(tier="restricted")
    def main(order):
        log(secrets.token_hex(16))
        if approve(amount_due(order)):
            return charge(order)

    if __name__ == "__main__":
        main(sys.argv[1])
"""
FIX = ("1 / 0", "0")
NEW_CALL = ("    if approve", "    flags()\n    if approve")


def edit(project, *changes):
    path = project.folder / "agent.py"
    for old, new in changes:
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("SHOP", str(project.root / "shop.db"))
    with sqlite3.connect(project.root / "shop.db") as database:
        database.execute("CREATE TABLE orders (id, status)")
        database.executemany("INSERT INTO orders VALUES (?, ?)", [("A-7301", "frozen"), ("A-7302", "open")])
    project.write("agent.py", AGENT)
    return project


def test_an_answer_that_was_recorded_for_other_arguments_proves_nothing(shop):
    shop.python("agent.py", "A-7302")
    changed = shop.cli("replay", "last", "--from", "amount_due", "--result", 1000, "--json", status=1).json
    assert changed["verdict"] == "unproven"
    assert "amount was 10 and is 1000" in changed["reason"]
    assert [step["reached"] for step in changed["steps"] if step["name"] == "charge"] == [False]

    edit(shop, ("import os", "# A comment.\nimport os"))
    assert replay("last").verdict == "reproduced"
    edit(shop, ("approve(amount_due(order))", "approve(amount_due(order) * 2)"))
    doubled = replay("last")
    assert doubled.verdict == "unproven"
    assert "tool approve" in doubled.first_difference, "not the fresh token of the step before"


def test_a_changed_query_is_neither_reproduced_nor_fixed(shop):
    shop.python("agent.py", "A-7301", status=1)
    edit(shop, ("id = ?", "id = ? AND status != 'frozen'"))
    for change in (), (FIX,):
        edit(shop, *change)
        result = replay("last")
        assert (result.verdict, "recorded for other arguments" in result.reason) == ("unproven", True)


def test_an_edit_is_no_fix_where_the_recorded_code_passes_too(shop):
    edit(shop, ('status == "frozen"', f"os.path.exists({str(shop.root / 'shop.db')!r})"))
    shop.python("agent.py", "A-7301", status=1)
    assert replay("last").verdict == "unproven"
    edit(shop, FIX)
    result = replay("last")
    assert (result.verdict, "so does the recorded code" in result.reason) == ("unproven", True)


def test_a_twin_is_searched_on_the_recorded_code_and_outlives_a_new_call(shop):
    git("init", "-q")
    git("add", "agent.py")
    git("commit", "-qm", "Charge orders")
    commit = git("rev-parse", "HEAD")
    shop.python("agent.py", "A-7301", status=1)

    moved = shutil.move("agent.py", shop.root)
    made = twin("last", clearance="internal", output="bug.tmbundle")
    assert (made.verdict, made.commit, made.changed_files) == ("reproduced", commit, ["agent.py"])
    assert json.loads(zipfile.ZipFile("bug.tmbundle").read("bundle.json"))["commit"] == commit
    assert commit[:12] in replay("bug.tmbundle").reason
    shutil.move(moved, shop.folder)

    shop.cli("regress", "last", "--as", "internal")
    edit(shop, NEW_CALL)
    unfixed = replay("bug.tmbundle")
    assert (unfixed.verdict, "the tool still fails" in unfixed.reason) == ("diverged", True)
    edit(shop, FIX)
    for run, checked_on in ("bug.tmbundle", "mocks"), ("last", "real"):
        result = shop.cli("replay", run, "--json").json
        assert (result["verdict"], result["checked_on"], result["tools_alone"]) == ("fixed", checked_on, True)
    tested = shop.python("-m", "pytest", "-q", "tests").out
    assert "1 passed" in tested and "The agent itself was not executed" in tested


def test_a_tool_that_needs_its_agent_to_fail_is_not_fixed_alone(shop):
    edit(shop, ('status == "frozen"', "LIMITS"), ("    log(secrets", "    LIMITS['day'] = 1\n    log(secrets"))
    shop.python("agent.py", "A-7301", status=1)
    assert twin("last", clearance="internal", output="bug.tmbundle").verdict == "reproduced"
    edit(shop, NEW_CALL)
    assert [replay(run).verdict for run in ("last", "bug.tmbundle")] == ["diverged", "diverged"]


def test_a_failing_tool_that_is_not_marked_comes_with_its_command(shop):
    edit(shop, ("@tool(rerun=True)", "@tool"))
    shop.python("agent.py", "A-7301", status=1)
    command = shop.cli("replay", "last", "--json").json["rerun_command"]
    assert command in shop.cli("replay", "last").out
    assert shop.cli(*command.split()[1:], "--json").json["verdict"] == "reproduced"
    edit(shop, FIX, ("@tool\ndef charge", "@tool(rerun=True)\ndef charge"))
    assert replay("last").verdict == "fixed"
