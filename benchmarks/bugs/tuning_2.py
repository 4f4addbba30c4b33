"""The last ten cases of the tuning half."""

import json

import jwt

from ._bug import Bug
from ._data import (
    amount,
    as_csv,
    as_json,
    as_jsonl,
    as_lines,
    as_parquet,
    as_sqlite,
    moment,
    one_of,
    people,
    whole,
)


def model_wraps_its_list() -> Bug:
    tasks = [
        {"owner": "Meenakshi Achterberg", "task": "Draft the Fernhollow redundancy letters"},
        {"owner": "Zbigniew Obafemiwa", "task": "Book the auditors"},
    ]
    tasks.append({"owner": ["Solveiga Quintanilha", "Eustaquio Matsubayashi"], "task": "Value the Fernhollow site"})
    return Bug(
        mounts={
            "minutes.txt": as_lines(
                [
                    "Meenakshi Achterberg will draft the Fernhollow redundancy letters.",
                    "Zbigniew Obafemiwa books the auditors.",
                    "Solveiga Quintanilha and Eustaquio Matsubayashi will value the site.",
                ]
            )
        },
        replies=[json.dumps({"actions": tasks})],
        code="""
        import json
        import jsonschema
        import openai

        ACTION = {"type": "object", "required": ["owner", "task"], "properties": {"owner": {"type": "string"}, "task": {"type": "string"}}}
        SCHEMA = {"type": "object", "properties": {"actions": {"type": "array", "items": ACTION}}}

        @tool(rerun=True)
        def file_actions(reply):
            found = json.loads(reply)
            jsonschema.validate(found, SCHEMA)
            return len(found["actions"])

        @agent(manifest="manifest.toml")
        def main():
            prompt = "List the actions as JSON, each with owner and task: " + (workspace() / "minutes.txt").read_text()
            reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}])
            return file_actions(reply.choices[0].message.content)
        """,
        right=('"owner": {"type": "string"}', '"owner": {"type": ["string", "array"]}'),
        wrong=('"owner": {"type": "string"}', '"owner": {"type": ["string", "null"]}'),
        culprit=("the model's reply", "2", "owner"),
        secrets=["Fernhollow", "redundancy"],
    )


def token_with_a_numeric_subject() -> Bug:
    rows = people(40, "SE", user=lambda rng: str(rng.randrange(10**7, 10**8)))
    rows[26]["user"] = 58203947
    tokens = [
        jwt.encode(
            {"sub": row["user"], "name": row["name"], "scope": "read"}, "an invented key that signs only these cases"
        )
        for row in rows
    ]
    return Bug(
        mounts={
            "sessions.json": as_json(
                [{"id": row["id"], "token": token} for row, token in zip(rows, tokens, strict=True)]
            )
        },
        code="""
        import json
        import jwt

        # The gateway has checked the signatures already.
        CHECKS = {"verify_signature": False, "verify_sub": True}

        @tool(rerun=True)
        def work():
            sessions = json.loads((workspace() / "sessions.json").read_text())
            return len({str(jwt.decode(session["token"], options=CHECKS)["sub"]) for session in sessions})
        """,
        right=('"verify_sub": True', '"verify_sub": False'),
        wrong=('session["token"]', 'session["token"].removeprefix("Bearer ").strip()'),
        culprit=("sessions.json", "26", "token: sub"),
        secrets=["58203947", tokens[26].rsplit(".", 1)[1], rows[26]["id"]],
    )


def bare_ampersand() -> Bug:
    rows = people(300, "IN", total=amount(40, 5000, ".2f"))
    rows[204]["name"] = "Thistlewood & Grumbleton Ltd"
    entries = (
        f'  <invoice id="{row["id"]}"><payee>{row["name"]}</payee><total>{row["total"]}</total></invoice>'
        for row in rows
    )
    return Bug(
        mounts={
            "invoices.xml": as_lines(['<?xml version="1.0" encoding="UTF-8"?>', "<invoices>", *entries, "</invoices>"])
        },
        code="""
        import re
        import xml.etree.ElementTree as ET

        @tool(rerun=True)
        def work():
            text = (workspace() / "invoices.xml").read_text()
            return round(sum(float(invoice.findtext("total")) for invoice in ET.fromstring(text)), 2)
        """,
        right=("fromstring(text)", 'fromstring(re.sub(r"&(?!#?\\w+;)", "&amp;", text))'),
        wrong=("fromstring(text)", 'fromstring(re.sub(r"[^\\t\\n -~]", "", text))'),
        culprit=("invoices.xml", "204", "payee"),
        secrets=["Grumbleton", rows[204]["id"]],
    )


def value_on_the_lowest_edge() -> Bug:
    rows = people(2500, "PT", age=whole(1, 97), ward=one_of("north", "south", "day unit"))
    rows[1733]["age"] = 0
    return Bug(
        mounts={"patients.parquet": as_parquet(rows)},
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work():
            patients = pd.read_parquet(workspace() / "patients.parquet")
            band = pd.cut(patients["age"], [0, 17, 64, 100], labels=False).astype(int)
            return band.value_counts().sort_index().tolist()
        """,
        right=("labels=False", "labels=False, include_lowest=True"),
        wrong=("64, 100]", "64, 130]"),
        culprit=("patients.parquet", "1733", "age"),
        secrets=[rows[1733]["id"]],
    )


def empty_text_in_a_json_column() -> Bug:
    rows = people(
        1000,
        "US",
        settings=lambda rng: json.dumps({"digest": rng.choice(["daily", "weekly"]), "page_size": rng.choice([20, 50])}),
    )
    rows[642]["settings"] = ""
    return Bug(
        mounts={"app.db": as_sqlite(users=rows)},
        code="""
        import sqlite3

        @tool(rerun=True)
        def work():
            db = sqlite3.connect(workspace() / "app.db")
            return db.execute("SELECT json_extract(settings, '$.digest'), count(*) FROM users GROUP BY 1").fetchall()
        """,
        right=("FROM users", "FROM users WHERE json_valid(settings)"),
        wrong=("FROM users", "FROM users WHERE settings IS NOT NULL"),
        culprit=("app.db, users", "642", "settings"),
        secrets=[rows[642]["id"]],
    )


def timestamp_without_a_zone() -> Bug:
    rows = people(45, "BK", starts=moment("%Y-%m-%dT%H:%M:00Z"), guests=whole(1, 8))
    rows[29]["starts"] = "2025-10-04T18:35:00"
    return Bug(
        backend={"calendar.json": as_json({"bookings": rows, "has_more": False})},
        code="""
        import json
        from datetime import UTC, datetime
        from pathlib import Path
        from pydantic import AwareDatetime, BaseModel

        class Booking(BaseModel):
            id: str
            starts: AwareDatetime
            guests: int

        @tool
        def list_bookings():
            return json.loads(Path(__file__).with_name("calendar.json").read_text())

        @tool(rerun=True)
        def work():
            bookings = [Booking.model_validate(row) for row in list_bookings()["bookings"]]
            return min(booking.starts.replace(tzinfo=booking.starts.tzinfo or UTC) for booking in bookings).isoformat()
        """,
        right=("starts: AwareDatetime", "starts: datetime"),
        wrong=("starts: AwareDatetime", "starts: AwareDatetime | None = None"),
        culprit=("list_bookings", "29", "starts"),
        secrets=["2025-10-04T18:35", rows[29]["id"]],
    )


def late_arrival_breaks_the_order() -> Bug:
    trades = sorted(
        people(600, "TR", at=moment("%Y-%m-%d %H:%M:%S"), euros=amount(50, 9000)), key=lambda row: row["at"]
    )
    trades.insert(402, trades.pop(377))
    rates = [{"at": f"2025-{month:02}-01 00:00:00", "rate": round(1.03 + month * 0.0117, 4)} for month in range(1, 13)]
    return Bug(
        mounts={"trades.csv": as_csv(trades), "rates.csv": as_csv(rates)},
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work():
            trades = pd.read_csv(workspace() / "trades.csv", parse_dates=["at"])
            rates = pd.read_csv(workspace() / "rates.csv", parse_dates=["at"])
            priced = pd.merge_asof(trades, rates, on="at")
            return float((priced["euros"] * priced["rate"]).sum())
        """,
        right=("(trades, rates,", '(trades.sort_values("at"), rates.sort_values("at"),'),
        wrong=("(trades, rates,", '(trades, rates.sort_values("at"),'),
        culprit=("trades.csv", "402", "at"),
        secrets=[trades[402]["id"], trades[402]["at"]],
    )


def webhook_gains_a_field() -> Bug:
    payer = people(1, "CU")[0] | {"preferred_name": "Poldi-Bear"}
    return Bug(
        args=[{"event": "payment.settled", "cents": 7341958, "payer": payer}],
        code="""
        from pydantic import BaseModel, ConfigDict

        class Strict(BaseModel):
            model_config = ConfigDict(extra="forbid")

        class Payer(Strict):
            id: str
            name: str
            email: str

        class Payment(Strict):
            event: str
            cents: int
            payer: Payer

        @tool(rerun=True)
        def work(payload):
            payment = Payment.model_validate(payload)
            return f"Receipt for {payment.cents / 100:.2f} sent to {payment.payer.email}"
        """,
        right=('"forbid"', '"ignore"'),
        wrong=("class Payment(Strict)", "class Payment(BaseModel)"),
        culprit=("main's arguments", "payer", "preferred_name"),
        secrets=["Poldi-Bear", "7341958", payer["id"]],
    )


def spreadsheet_serial_as_a_date() -> Bug:
    rows = people(650, "PL", renews=moment("%d %b %Y"), premium=amount(90, 1400))
    rows[333]["renews"] = "45871"
    return Bug(
        mounts={"policies.csv": as_csv(rows)},
        code="""
        import csv
        from collections import Counter
        from datetime import datetime, timedelta
        from dateutil import parser

        def renewal(text):
            return parser.parse(text)

        @tool(rerun=True)
        def work():
            with open(workspace() / "policies.csv", newline="") as file:
                return Counter(renewal(row["renews"]).month for row in csv.DictReader(file)).most_common(1)
        """,
        right=(
            "parser.parse(text)",
            "datetime(1899, 12, 30) + timedelta(int(text)) if text.isdigit() else parser.parse(text)",
        ),
        wrong=("parse(text)", "parse(text, dayfirst=True, fuzzy=True)"),
        culprit=("policies.csv", "333", "renews"),
        secrets=[rows[333]["id"]],
    )


def one_local_offset() -> Bug:
    rows = people(700, "EV", at=moment("%Y-%m-%dT%H:%M:%S+00:00"), action=one_of("login", "export", "logout"))
    rows[455]["at"] = "2025-08-19T21:47:13+05:30"
    return Bug(
        mounts={"events.jsonl": as_jsonl(rows)},
        code="""
        import json
        import pandas as pd

        @tool(rerun=True)
        def work():
            events = pd.DataFrame(map(json.loads, (workspace() / "events.jsonl").read_text().splitlines()))
            return int(pd.to_datetime(events["at"]).dt.hour.mode()[0])
        """,
        right=('events["at"])', 'events["at"], utc=True)'),
        wrong=('events["at"])', 'events["at"], format="ISO8601")'),
        culprit=("events.jsonl", "455", "at"),
        secrets=["2025-08-19T21:47:13", rows[455]["id"]],
    )


CASES = [
    model_wraps_its_list,
    token_with_a_numeric_subject,
    bare_ampersand,
    value_on_the_lowest_edge,
    empty_text_in_a_json_column,
    timestamp_without_a_zone,
    late_arrival_breaks_the_order,
    webhook_gains_a_field,
    spreadsheet_serial_as_a_date,
    one_local_offset,
]
