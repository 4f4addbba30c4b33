"""Small agents, each with an ordinary data bug. Their data is invented, and made here so that no agent's code names it."""

import csv
import datetime as dt
import io
import json
import random
import textwrap
from dataclasses import dataclass, field

import openpyxl

HEADER = """
import csv, json, re, sqlite3, statistics
from datetime import date, datetime
from decimal import Decimal
from tracemask.recorder import agent, tool, workspace

def rows(name="people.csv"):
    with open(workspace() / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))

def load(name):
    return json.loads((workspace() / name).read_text())
"""
FOOTER = """
@agent(manifest="manifest.toml")
def main(*given):
    return work(*given)
"""
GIVEN = ["Thandiwe", "Bartholomew", "Xiomara", "Oluwaseun", "Wilhelmina", "Przemyslaw", "Anastasiya", "Kwabenatu"]
FAMILY = ["Okonkwo-Reyes", "Vanderhoeven", "Krishnamurthy", "Szczepanski", "Abernathy", "Montgomerie", "Fitzwilliam"]


@dataclass
class Bug:
    code: str
    files: dict
    args: list = field(default_factory=list)
    visible: tuple = ()

    def set_up(self, project):
        project.write("agent.py", HEADER + textwrap.dedent(self.code) + FOOTER)
        for name, content in self.files.items():
            project.write(f"data/{name}", content)
        project.manifest({name: "internal" if name in self.visible else "restricted" for name in self.files})
        return project.python(
            "-c", "import agent, json, sys; agent.main(*json.loads(sys.argv[1]))", json.dumps(self.args), status=None
        )


def people(count=40):
    rng = random.Random(count)
    made = []
    for number in range(count):
        start = dt.date(2021, 1, 1) + dt.timedelta(rng.randrange(900))
        given, family = rng.choice(GIVEN), rng.choice(FAMILY)
        made.append({
            "id": f"CU-{7310000 + number * 37}",
            "name": f"{given} {family}",
            "email": f"{given}.{family}{number}@example.org".lower(),
            "start": str(start),
            "end": str(start + dt.timedelta(rng.randrange(1, 300))),
            "amount": f"{rng.randrange(1000, 90000) / 100:.2f}",
            "units": str(rng.randrange(10, 99)),
            "age": str(rng.randrange(18, 90)),
            "plan": rng.choice(["basic", "plus", "premium"]),
            "blocked": "false",
        })  # fmt: skip
    return made


def table(records, encoding="utf-8"):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode(encoding)


def changed(records, at, **cells):
    return [record | cells if number == at else record for number, record in enumerate(records)]


def with_cell(at=23, **cells):
    return {"people.csv": table(changed(people(), at, **cells))}


def with_column(name, values, odd):
    return {"people.csv": table(changed([p | {name: values(n)} for n, p in enumerate(people())], 23, **{name: odd}))}


def card(number):
    digits = f"45320151{number * 7919 % 10**7:07d}"
    total = sum(sum(divmod(int(d) * (2 - at % 2), 10)) for at, d in enumerate(reversed(digits)))
    return digits + str(-total % 10)


def nric(number):
    digits = f"{8100000 + number * 977}"
    return (
        f"S{digits}" + "JZIHGFEDCBA"[sum(int(d) * w for d, w in zip(digits, (2, 7, 6, 5, 4, 3, 2), strict=True)) % 11]
    )


def workbook(records):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [list(records[0]), *(list(record.values()) for record in records)]:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def orders(**odd):
    return table(
        changed([{"order": f"OR-{88100 + n}", "customer": p["id"]} for n, p in enumerate(people())], 17, **odd)
    )


def dumped(value):
    return json.dumps(value).encode()


def rerun(body, parameters=""):
    return (
        f"@tool(rerun=True)\ndef work({parameters}):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n"
    )


SUM = rerun('return sum(float(row["amount"]) for row in rows())')
JOIN = rerun("""
    names = {row["id"]: row["name"] for row in rows()}
    return [names[order["customer"]] for order in rows("orders.csv")]""")
P = people()

BUGS = {
    "impossible date": lambda: Bug(rerun('return [date.fromisoformat(row["start"]).year for row in rows()]'), with_cell(start="2023-02-30")),
    "decimal comma": lambda: Bug(SUM, with_cell(amount="412,50")),
    "no-break space": lambda: Bug(rerun('return sum(int(row["units"].replace(" ", "")) for row in rows())'), with_cell(units="1\xa0250")),
    "bad card check digit": lambda: Bug(rerun("""
        for row in rows():
            if sum(sum(divmod(int(d) * (1 + at % 2), 10)) for at, d in enumerate(reversed(row["card"]))) % 10:
                raise ValueError(f"card of {row['id']} fails its check")
        """), with_column("card", card, card(23)[:-1] + str((int(card(23)[-1]) + 1) % 10))),
    "bad NRIC check letter": lambda: Bug(rerun("""
        good = [r["nric"][-1] == "JZIHGFEDCBA"[sum(int(d) * w for d, w in zip(r["nric"][1:8], (2, 7, 6, 5, 4, 3, 2))) % 11] for r in rows()]
        if good.count(False) == 1:
            return {"error": "one NRIC is not valid"}
        """), with_column("nric", nric, nric(23)[:-1] + ("A" if nric(23)[-1] != "A" else "B"))),
    "duplicate key": lambda: Bug(rerun("""
        db = sqlite3.connect(":memory:")
        db.execute("create table people (id text primary key, name text)")
        db.executemany("insert into people values (?, ?)", [(row["id"], row["name"]) for row in rows()])
        """), with_cell(id=P[4]["id"])),
    "broken join": lambda: Bug(JOIN, {"people.csv": table(P), "orders.csv": orders(customer="CU-7399999")}),
    "ids differing only in case": lambda: Bug(rerun("""
        seen = {}
        for row in rows():
            if seen.setdefault(row["id"].lower(), row["id"]) != row["id"]:
                raise FileExistsError(f"the folder of {row['id']} exists already")
        """), with_cell(id=P[4]["id"].lower())),
    "empty cell": lambda: Bug(SUM, with_cell(amount="")),
    "ragged row": lambda: Bug(rerun('return [row["plan"].upper() for row in rows()]'), {"people.csv": table(P) + b"CU-7388881,Xiomara Abernathy,x@example.org\n"}),
    "wrong encoding": lambda: Bug(SUM, {"people.csv": table(changed(P, 23, name="Bénédicte Müllerová"), "latin-1")}),
    "over-long field": lambda: Bug(rerun("""
        for row in rows():
            if len(row["name"]) > 40:
                raise ValueError(f"the name of {row['id']} does not fit the label")
        """), with_cell(name="Wolfeschlegelsteinhausenbergerdorffwelchevor Okonkwo")),
    "division by zero": lambda: Bug(rerun('return [float(row["amount"]) / int(row["units"]) for row in rows()]'), with_cell(units="00")),
    "threshold": lambda: Bug(rerun("""
        for row in rows():
            if Decimal(row["amount"]) > 9950:
                return f"Error: payment of {row['amount']} needs approval"
        """), with_cell(amount="9987.25")),
    "end before start": lambda: Bug(rerun("""
        wrong = [row["id"] for row in rows() if date.fromisoformat(row["end"]) < date.fromisoformat(row["start"])]
        if len(wrong) == 1:
            raise ValueError(f"{wrong[0]} ends before it starts")
        """), with_cell(end="2019-03-04")),
    "unhandled category": lambda: Bug(rerun("""
        prices = {"basic": 5, "plus": 9, "premium": 20}
        return sum(prices[row["plan"]] for row in rows())
        """), with_cell(plan="grandfathered")),
    "flag": lambda: Bug(rerun("""
        person = next(row for row in rows() if row["id"] == customer)
        if person["blocked"] == "true":
            raise PermissionError("the account is blocked")
        """, "customer"), with_cell(blocked="true"), [P[23]["id"]]),
    "row 40,000": lambda: Bug(rerun("""
        for number, row in enumerate(rows(), 1):
            if row["plan"] == "closed" and number > 39000:
                raise RuntimeError(f"row {number} is a closed account")
        """), {"people.csv": table([{k: p[k] for k in ("id", "plan")} for p in changed(people(40_050), 39_999, plan="closed")])}),
    "tool that wraps a database query": lambda: Bug("""
        @tool
        def query(customer):
            db = sqlite3.connect("data/shop.db")
            return [{"state": state, "total": total} for state, total in db.execute("select state, total from orders")]

        @tool(rerun=True)
        def work(customer):
            paid = [order["total"] for order in query(customer) if order["state"] == "refunded"]
            return max(total for total in paid if total > 0) if paid else 0
        """, {"shop.db": shop()}, [P[3]["id"]]),
    "byte-order mark": lambda: Bug(rerun('return [row["id"] for row in rows()]'), {"people.csv": table(P, "utf-8-sig")}),
    "trailing space in a key": lambda: Bug(JOIN, {"people.csv": table(P), "orders.csv": orders(customer=P[17]["id"] + " ")}),
    "negative quantity": lambda: Bug(rerun('return statistics.geometric_mean(int(row["units"]) for row in rows())'), with_cell(units="-12")),
    "currency sign": lambda: Bug(rerun('return sum(Decimal(row["amount"]) for row in rows())'), with_cell(amount="$88.20")),
    "another date format": lambda: Bug(rerun('return [datetime.strptime(row["end"], "%Y-%m-%d") for row in rows()]'), with_cell(end="27/11/2022")),
    "address without an at sign": lambda: Bug(rerun('return {row["email"].split("@")[1] for row in rows()}'), with_cell(email="xiomara.example.org")),
    "one-word name": lambda: Bug(rerun("""
        for row in rows():
            given, family = row["name"].split(" ")
        """), with_cell(name="Sukarnoputri")),
    "null in JSON": lambda: Bug(rerun('return [p["name"].title() for p in load("people.json")]'), {"people.json": dumped(changed(P, 9, name=None))}),
    "missing key in JSON Lines": lambda: Bug(
        rerun('return [json.loads(line)["email"] for line in (workspace() / "people.jsonl").read_text().splitlines()]'),
        {"people.jsonl": b"\n".join(dumped({k: v for k, v in p.items() if n != 30 or k != "email"}) for n, p in enumerate(P))},
    ),
    "number as text": lambda: Bug(rerun('return sum(p["units"] for p in load("people.json"))'), {"people.json": dumped(changed([p | {"units": int(p["units"])} for p in P], 12, units="41"))}),
    "text in a spreadsheet's number column": lambda: Bug(rerun("""
        import openpyxl
        sheet = openpyxl.load_workbook(workspace() / "people.xlsx").active
        return sum(row[1] for row in sheet.iter_rows(min_row=2, values_only=True))
        """), {"people.xlsx": workbook(changed([{"name": p["name"], "amount": float(p["amount"])} for p in P], 12, amount="pending"))}),
    "overdrawn balance": lambda: Bug(rerun("""
        account = load("accounts.json")[customer]
        if account["state"] != "open":
            return "Error: the account is not open"
        if account["balance"] - amount < -account["limit"]:
            return f"Error: {amount} is more than the account allows"
        """, "customer, amount"), {"accounts.json": dumped({p["id"]: {"state": ["open", "shut"][n % 2], "balance": 1200 + n, "limit": 100} for n, p in enumerate(P)})}, [P[6]["id"], 1400]),
    "valid rows before the bad one": lambda: Bug(rerun("""
        for row in rows():
            if not 18 <= int(row["age"]) <= 90:
                raise ValueError("age out of range")
            if row["end"] < row["start"]:
                raise ValueError("ends before it starts")
            if row["plan"] not in ("basic", "plus", "premium"):
                raise ValueError("unknown plan")
            float(row["amount"])
        """), with_cell(at=38, amount="n/a")),
    "code missing from a visible list": lambda: Bug(rerun("""
        rates = {row["country"]: row["rate"] for row in rows("rates.csv")}
        person = next(row for row in rows() if row["id"] == customer)
        return float(rates.get(person["country"], "1"))
        """, "customer"), with_column("country", lambda n: ["Norway", "Ghana"][n % 2], "Uruguay") | {"rates.csv": b"country,rate\nNorway,0.25\nGhana,0.15\nUruguay,tbc\n"}, [P[23]["id"]], ("rates.csv",)),
    "reserved prefix": lambda: Bug(rerun("""
        for row in rows():
            if row["id"].startswith("TMP"):
                raise LookupError("a temporary id has no ledger")
        """), with_cell(id="TMP-5521907")),
    "expired before a cut-off": lambda: Bug(rerun("""
        person = next(row for row in rows() if row["id"] == customer)
        if date(2019, 6, 1) <= date.fromisoformat(person["end"]) < date(2019, 7, 1):
            raise NotImplementedError("the tariff changed that month")
        """, "customer"), with_cell(end="2019-06-17"), [P[23]["id"]]),
    "lines that do not add up": lambda: Bug(rerun("""
        for invoice in load("invoices.json"):
            if sum(invoice["lines"]) != invoice["total"]:
                raise ValueError("lines do not add up")
            invoice["note"].strip()
        """), {"invoices.json": dumped([{"lines": [120, 45], "total": 165, "note": "Abernathy"}, {"lines": [310, 77, 18], "total": 405, "note": None}])}),
    "same name twice": lambda: Bug(rerun("""
        (person,) = [row for row in rows() if row["name"] == name]
        return person["id"]
        """, "name"), {"people.csv": table(changed(changed(P, 5, name="Marguerite Delacroix"), 31, name="Marguerite Delacroix"))}, ["Marguerite Delacroix"]),
    "marker in a log": lambda: Bug(rerun("""
        for line in (workspace() / "app.log").read_text().splitlines():
            if "FATAL" in line:
                return int(line.split("code=")[1])
        """), {"app.log": "".join(f"2024-03-01 10:{n:02d}:00 {'FATAL' if n == 30 else 'INFO'} login by {p['email']}\n" for n, p in enumerate(P)).encode()}),
}  # fmt: skip


def shop():
    import sqlite3

    db = sqlite3.connect(":memory:")
    db.execute("create table orders (state text, total real)")
    db.executemany("insert into orders values (?, ?)", [("shipped", 120.5), ("refunded", -80.25), ("shipped", 33.1)])
    return db.serialize()


def secrets():
    """Long values of the data, which must never be in a twin."""
    return [
        *GIVEN,
        *FAMILY,
        "Delacroix",
        "Sukarnoputri",
        "grandfathered",
        *(p["id"][3:] for p in P),
        card(23)[:-1],
        nric(23),
    ]
