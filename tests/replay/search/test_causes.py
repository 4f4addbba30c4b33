"""A twin fails for the run's cause, says what that is, and tells a right fix from a wrong one."""

import datetime as dt
import gzip
import json
import re
import sqlite3
import zlib

import pytest
from stdnum import ean

from support.bugs import JOIN, SUM, Bug, P, changed, dumped, orders, rerun, table, with_cell, with_column
from support.leaks import holds
from support.mocks import everything


def database():
    db = sqlite3.connect(":memory:")
    db.execute("create table accounts (id text primary key, balance real check (balance >= 0))")
    rows = [(p["id"], 3.17 if at == 23 else 150.25 + at) for at, p in enumerate(P)]
    db.executemany("insert into accounts values (?, ?)", rows)
    return db.serialize()


def invoices():
    payees = ["Thistlewood & Sons" if at == 23 else p["name"] for at, p in enumerate(P)]
    return "<invoices>" + "".join(f"<invoice><name>{name}</name></invoice>" for name in payees) + "</invoices>"


def upc(number):
    return f"{number:011}{ean.calc_check_digit(f'{number:011}')}"


def day(number):
    return f"2023-05-{number % 27 + 1:02}"


# The bug, the words of its cause, a right edit and a wrong one.
CASES = {
    "near miss of a public set": (
        lambda: Bug(
            rerun('from zoneinfo import ZoneInfo\nreturn len([ZoneInfo(row["zone"]) for row in rows()])'),
            with_column("zone", lambda n: ["Europe/Paris", "Asia/Tokyo"][n % 2], "America/New York"),
        ),
        "`zone` is a time zone with a space for its underscore; the other 39 rows pass",
        ('row["zone"]', 'row["zone"].replace(" ", "_")'),
        ('row["zone"]', 'row["zone"].strip()'),
    ),
    "bound in a database's schema": (
        lambda: Bug(
            rerun('sqlite3.connect(workspace() / "a.db").execute("UPDATE accounts SET balance = balance - 9.99")'),
            {"a.db": database()},
        ),
        "`balance` is a number .*; the other 39 rows pass",
        ("balance - 9.99", "max(0, balance - 9.99)"),
        ("balance - 9.99", "round(balance - 9.99, 2)"),
    ),
    "null inside gzip": (
        lambda: Bug(
            rerun('import gzip\nreturn [json.loads(line)["name"].title() for line in gzip.open(workspace() / "p.gz")]'),
            {"p.gz": gzip.compress(b"".join(dumped(p) + b"\n" for p in changed(P, 9, name=None)))},
        ),
        "`name` is null; the other 39 lines pass",
        ('json.loads(line)["name"]', 'str(json.loads(line)["name"])'),
        ('["name"]', '.get("name", "")'),
    ),
    "slip in XML": (
        lambda: Bug(
            rerun('from xml.etree.ElementTree import XML\nreturn len(XML((workspace() / "i.xml").read_text()))'),
            {"i.xml": invoices()},
        ),
        "`name` is 3 words with the marks .*; the other 39 records pass",
        ('"i.xml").read_text()', '"i.xml").read_text().replace("&", "&amp;")'),
        ('"i.xml").read_text()', '"i.xml").read_text().strip()'),
    ),
    "key that nearly matches": (
        lambda: Bug(JOIN, {"people.csv": table(P), "orders.csv": orders(customer=P[17]["id"] + " ")}),
        r"`customer` is .*, and is `id` of row \d+ of people.csv in another spelling; the other 39 rows pass",
        ('order["customer"]', 'order["customer"].strip()'),
        ('order["customer"]', 'order["customer"].upper()'),
    ),
    "end of a month": (
        lambda: Bug(
            rerun('return [(d := date.fromisoformat(r["due"])).replace(month=d.month % 12 + 1) for r in rows()]'),
            with_column("due", day, "2023-03-31"),
        ),
        "`due` is a date like YYYY-MM-DD, on a 31st before a shorter month; the other 39 rows pass",
        ("% 12 + 1", "% 12 + 1, day=min(d.day, 28)"),
        ("% 12 + 1", "% 12 + 1, year=2024"),
    ),
    "list that is too short": (
        lambda: Bug(
            rerun('return len(list(zip(*[p["scores"] for p in load("people.json")], strict=True)))'),
            {"people.json": dumped(changed([{"scores": [*range(n, n + 16)]} for n in range(40)], 9, scores=[5] * 12))},
        ),
        "`scores` has 12 records; the other 39 records pass",
        ('"people.json")]', '"people.json") if len(p["scores"]) == 16]'),
        ('"people.json")]', '"people.json") if p["scores"]]'),
    ),
    "code that lost its leading zero": (
        lambda: Bug(
            rerun('from stdnum import ean\nreturn [ean.validate(row["barcode"]) for row in rows()]'),
            with_column("barcode", lambda n: upc(31_000_000_000 + n * 7919), upc(4_718_293_650)[1:]),
        ),
        "`barcode` is a UPC without its leading zero; the other 39 rows pass",
        ('row["barcode"]', 'row["barcode"].zfill(12)'),
        ('row["barcode"]', 'row["barcode"].strip()'),
    ),
    "day of the run": (
        lambda: Bug(
            rerun("""
                for row in rows():
                    days = (date.fromisoformat(row["end"]) - date.today()).days
                    float(row["amount"]) / days
                """),
            with_cell(end=str(dt.date.today())),
        ),
        "`end` is a date like YYYY-MM-DD, on the day of the run; the other 39 rows pass",
        ("/ days", "/ (days or 1)"),
        ("/ days", "/ abs(days)"),
    ),
    "bad record that fails as no records do": (
        lambda: Bug(
            rerun('return statistics.geometric_mean(int(row["units"]) for row in rows())'), with_cell(units="-12")
        ),
        "`units` is a negative number.*; the other 39 rows pass",
        ('int(row["units"])', 'abs(int(row["units"]))'),
        ('int(row["units"])', 'int(row["units"]) or 1'),
    ),
    "line of totals": (
        lambda: Bug(
            rerun('return [date.fromisoformat(row["start"]) for row in rows()]'), with_cell(at=39, start="Total")
        ),
        "`start` is 1 word; the other 39 rows pass",
        ("in rows()]", "in rows()[:-1]]"),
        ("in rows()]", "in rows()[1:]]"),
    ),
    "rows that must be healthy on the way": (
        lambda: Bug(
            rerun("""
                for row in rows():
                    assert re.fullmatch(r"CU-\\d{7}", row["id"]) and 18 <= int(row["age"]) <= 90
                    assert row["start"] <= row["end"] and row["plan"] in ("basic", "plus", "premium")
                    float(row["amount"])
                """),
            with_cell(amount="412,50"),
        ),
        "`amount` is a number like 999,99; the other 39 rows pass",
        ('row["amount"]', 'row["amount"].replace(",", ".")'),
        ('row["amount"]', 'row["amount"] or 0'),
    ),
    "column that a fix names": (
        lambda: Bug(SUM, {"people.csv": table(changed([p | {"hba1c": "5.5"} for p in P], 3, amount=""))}),
        "`amount` is blank; the other 39 rows pass",
        ('row["amount"]', 'row["amount"] or row["hba1c"]'),
        ('row["amount"]', 'row["amount"].strip()'),
    ),
}


def replayed(project, *options, edit=("", "")):
    path = project.folder / "agent.py"
    source = path.read_text()
    assert edit[0] in source
    path.write_text(source.replace(*edit))
    try:
        return project.cli("replay", "last", "--as", "internal", "--json", *options, status=None).json
    finally:
        path.write_text(source)


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named_and_only_the_right_edit_fixes_it(project, name):
    make, words, right, wrong = CASES[name]
    make().set_up(project)
    result = replayed(project)
    assert result["verdict"] == "reproduced"
    assert [bool(re.fullmatch(words, culprit["what"])) for culprit in result["cause"]] == [True], result["cause"]
    assert "{where}: {what}".format(**result["cause"][0]) in result["disclosed"]
    assert [replayed(project, edit=edit)["verdict"] for edit in (wrong, right)] == ["reproduced", "fixed"]


def test_the_cause_is_in_show_the_bundle_and_the_regression_test(project):
    Bug(SUM, with_cell(amount="412,50")).set_up(project)
    (culprit,) = project.cli("twin", "last", "--as", "internal", "-o", "b.tmbundle", "--json").json["cause"]
    row = project.read(clearance="internal").mounts[0].read().decode().splitlines()[int(culprit["where"].split()[1])]
    assert re.search(r'"\d{3},\d\d"', row)
    assert project.cli("show", "last", "--as", "internal", "--json").json["cause"] == [culprit]
    assert project.cli("replay", "b.tmbundle", "--json").json["cause"] == [culprit]
    project.cli("regress", "last")
    (test,) = (project.folder / "tests").glob("test_*.py")
    assert "`amount` is a number like 999,99" in " ".join(test.read_text().split())


def test_a_flag_that_the_failure_needs_is_listed_whatever_was_first_drawn(project):
    code = """
        @tool
        def chart():
            return load("chart.json")

        @tool(rerun=True)
        def work():
            if chart()["pregnant"]:
                raise NotImplementedError
        """
    for _ in range(3):
        Bug(code, {"chart.json": dumped({"pregnant": True, "smoker": True})}).set_up(project)
        result = replayed(project)
        assert ([culprit["what"] for culprit in result["cause"]], result["pending"]) == (["`pregnant` is true"], True)


def test_a_number_that_the_failure_needs_exactly_is_not_found_out_by_trying(project):
    code = rerun('import zlib\nassert all(zlib.crc32(row["age"].encode()) != CRC for row in rows())')
    records = changed([person | {"age": "5"} for person in P], 23, age="6")
    Bug(code.replace("CRC", str(zlib.crc32(b"6"))), {"people.csv": table(records)}).set_up(project)
    assert replayed(project)["verdict"] == "lost"


def test_a_file_that_can_only_be_blanked_is_never_reproduced(project):
    code = rerun('assert (workspace() / "scan.bin").read_bytes().startswith(b"SCAN")')
    Bug(code, {"scan.bin": b"\0\1\2\3" * 50 + b"Wilhelmina"}).set_up(project)
    result = replayed(project)
    assert result["verdict"] == "lost" and "scan.bin" in result["shapes"][0]


def test_a_fix_that_needs_an_unrecorded_call_is_unproven(project):
    code = """
        @tool
        def page(number):
            return load("pages.json")[number]

        @tool(rerun=True)
        def work():
            return sum(item["units"] for number in range(2) for item in page(number))
        """
    pages = [[{"units": 3}, {"units": "41"}, {"units": 5}], [{"units": 4}]]
    Bug(code, {"pages.json": dumped(pages)}).set_up(project)
    assert replayed(project)["verdict"] == "reproduced"
    assert replayed(project, edit=('item["units"]', 'int(item["units"])'))["verdict"] == "unproven"


def test_a_check_keeps_a_wrong_result_that_raised_nothing(project):
    code = rerun('return sum(1 for row in rows() if row["plan"] == "plus")')
    Bug(code, with_cell(plan="Plus")).set_up(project)
    project.write(
        "checks.py",
        """
        from agent import rows

        def counted(result):
            assert result == sum(row["plan"].lower() == "plus" for row in rows())
        """,
    )
    made = project.cli("twin", "last", "--as", "internal", "--check", "checks:counted", "--json").json
    assert made["verdict"] == "reproduced" and "`plan` is 'Plus'" in made["cause"][0]["what"]
    edits = [('row["plan"] ==', f'row["plan"].{method}() ==') for method in ("strip", "lower")]
    assert [replayed(project, edit=edit)["verdict"] for edit in edits] == ["reproduced", "fixed"]


def test_a_real_key_of_a_visible_mount_is_not_kept(project):
    code = rerun("""
        offices = {row["name"]: row["office"] for row in rows("directory.csv")}
        return [{"north": 30}[offices[row["name"]]] for row in rows("leavers.csv")]
        """)
    names = [
        f"Thandiwe {family}"
        for family in ["Abara", "Bose", "Chua", "Diaz", "Eze", "Fong", "Gray", "Haas", "Iyer", "Jung"]
    ]
    directory = [{"name": name, "office": "south" if at == 4 else "north"} for at, name in enumerate(names)]
    files = {"directory.csv": table(directory), "leavers.csv": table([{"name": name} for name in names[3:6]])}
    Bug(code, files, visible=("directory.csv",)).set_up(project)
    assert replayed(project)["verdict"] == "reproduced"
    twin = project.read(clearance="internal")
    twin.files = [file for file in twin.files if file.name == "leavers.csv"]
    assert not holds(everything(twin), "Thandiwe") and not holds(json.dumps(twin.twin.disclosed), "Thandiwe")
