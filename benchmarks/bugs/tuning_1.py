"""The first ten cases of the tuning half."""

from ._bug import Bug
from ._data import (
    amount,
    as_csv,
    as_json,
    as_jsonl,
    as_lines,
    as_sqlite,
    as_xlsx,
    full_name,
    id_in,
    moment,
    one_of,
    people,
    records,
    street,
    whole,
)


def template_needs_an_absent_key() -> Bug:
    rows = people(
        210,
        "OR",
        shipping=lambda rng: {
            "line": street(rng),
            "carrier": rng.choice(["DHL", "UPS"]),
            "tracking": f"JD{rng.randrange(10**11, 10**12)}",
        },
    )
    del rows[146]["shipping"]["tracking"]
    return Bug(
        mounts={"orders.jsonl": as_jsonl(rows)},
        code="""
        import json
        import jinja2

        LETTER = "Dear {{ name }}, {{ shipping.carrier }} is on its way to {{ shipping.line }}. Track it: {{ shipping.tracking }}"

        @tool(rerun=True)
        def work():
            template = jinja2.Environment(undefined=jinja2.StrictUndefined).from_string(LETTER)
            return len([template.render(json.loads(line)) for line in (workspace() / "orders.jsonl").read_text().splitlines()])
        """,
        right=("shipping.tracking }}", "shipping.tracking | default('to follow') }}"),
        wrong=("shipping.carrier }}", "shipping.carrier | default('our courier') }}"),
        culprit=("orders.jsonl", "146", "shipping.tracking"),
        secrets=[rows[146]["id"]],
    )


def unquoted_comma() -> Bug:
    rows = people(1200, "DL", parcels=whole(1, 6), address=street)
    rows[871]["address"] = "Flat 9, 14 Pennywhistle Close"
    return Bug(
        mounts={"deliveries.csv": as_csv(rows).replace(b'"', b"")},
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work():
            stops = pd.read_csv(workspace() / "deliveries.csv")
            return int(stops.groupby("address")["parcels"].sum().max())
        """,
        right=('.csv")', '.csv", engine="python", on_bad_lines=lambda cells: [*cells[:4], ",".join(cells[4:])])'),
        wrong=('.csv")', '.csv", skipinitialspace=True, escapechar="\\\\")'),
        culprit=("deliveries.csv", "871", "address"),
        secrets=["Pennywhistle", rows[871]["id"]],
    )


def band_entered_backwards() -> Bug:
    rows = records(60, "JOB", recruiter=full_name, pay_from=whole(31000, 58000), pay_to=whole(60000, 99000))
    rows[37] |= {"pay_from": 83417, "pay_to": 52963}
    return Bug(
        mounts={"openings.xlsx": as_xlsx(Openings=rows)},
        args=[61250],
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work(wanted):
            pay = pd.read_excel(workspace() / "openings.xlsx")[["pay_from", "pay_to"]]
            bands = pd.IntervalIndex.from_arrays(pay["pay_from"], pay["pay_to"])
            return int(bands.contains(wanted).sum())
        """,
        right=('(pay["pay_from"], pay["pay_to"])', "(pay.min(axis=1), pay.max(axis=1))"),
        wrong=('pay["pay_to"])', 'pay["pay_to"], closed="both")'),
        culprit=("openings.xlsx", "37", "pay_from, pay_to"),
        secrets=[rows[37]["id"]],
    )


def credit_in_parentheses() -> Bug:
    rows = people(280, "LG", balance=amount(300, 24000, ",.2f"))
    rows[171]["balance"] = "(13,874.29)"
    return Bug(
        mounts={"ledger.xlsx": as_xlsx(Ledger=rows)},
        code="""
        import openpyxl
        from babel.numbers import parse_decimal

        @tool(rerun=True)
        def work():
            sheet = openpyxl.load_workbook(workspace() / "ledger.xlsx").active
            return str(sum(parse_decimal(row[3], locale="en_US") for row in sheet.iter_rows(min_row=2, values_only=True)))
        """,
        right=("row[3]", 'row[3].replace("(", "-").replace(")", "")'),
        wrong=("row[3]", 'row[3].strip("$ ")'),
        culprit=("ledger.xlsx", "171", "balance"),
        secrets=["13,874.29", rows[171]["id"]],
    )


def model_answers_in_percent() -> Bug:
    return Bug(
        args=["Tamatoa Thistlewood says that the stairlift fitted at 3 Cobblewick Rise stops half way up."],
        replies=['{"customer": "Tamatoa Thistlewood", "queue": "repairs", "confidence": 85}'],
        code="""
        import openai
        from pydantic import BaseModel, Field, field_validator

        class Triage(BaseModel):
            customer: str
            queue: str
            confidence: float = Field(ge=0, le=1)

        @tool(rerun=True)
        def route(reply):
            triage = Triage.model_validate_json(reply)
            return triage.queue if triage.confidence > 0.6 else "human"

        @agent(manifest="manifest.toml")
        def main(ticket):
            prompt = "Reply in JSON with customer, queue and confidence: " + ticket
            reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}])
            return route(reply.choices[0].message.content)
        """,
        right=(
            "le=1)",
            'le=1)\n    _scale = field_validator("confidence", mode="before")(lambda v: v / 100 if v > 1 else v)',
        ),
        wrong=("validate_json(reply)", 'validate_json(reply[reply.index("{") : reply.rindex("}") + 1])'),
        culprit=("the model's reply", "0", "confidence"),
        secrets=["Cobblewick", "stairlift"],
    )


def enum_in_capitals() -> Bug:
    rows = people(800, "CL", state=one_of("filed", "assessed", "settled"), claimed=amount(80, 7000))
    rows[519]["state"] = "ASSESSED"
    return Bug(
        mounts={"claims.sqlite": as_sqlite(claims=rows)},
        code="""
        import sqlalchemy as sa

        STATE = sa.Enum("filed", "assessed", "settled")
        claims = sa.Table("claims", sa.MetaData(), sa.Column("state", STATE), sa.Column("claimed", sa.Float))

        @tool(rerun=True)
        def work():
            with sa.create_engine(f"sqlite:///{workspace() / 'claims.sqlite'}").connect() as db:
                rows = db.execute(sa.select(claims.c.state, claims.c.claimed)).all()
            return round(sum(claimed for state, claimed in rows if state != "settled"), 2)
        """,
        right=("select(claims.c.state,", "select(sa.func.lower(claims.c.state, type_=STATE),"),
        wrong=("select(claims.c.state,", "select(sa.func.trim(claims.c.state, type_=STATE),"),
        culprit=("claims.sqlite, claims", "519", "state"),
        secrets=[rows[519]["id"]],
    )


def address_with_a_port() -> Bug:
    rows = people(
        2000,
        "RQ",
        at=moment("%Y-%m-%dT%H:%M:%SZ"),
        client=lambda rng: f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randint(1, 254)}",
    )
    rows.sort(key=lambda row: row["at"])
    rows[1412]["client"] = "10.183.247.119:50344"
    return Bug(
        mounts={
            "gateway.log": as_lines(
                f"{row['at']} INFO request={row['id']} user={row['email']} client={row['client']}" for row in rows
            )
        },
        code="""
        import ipaddress

        OFFICE = ipaddress.ip_network("10.0.0.0/9")

        @tool(rerun=True)
        def work():
            lines = (workspace() / "gateway.log").read_text().splitlines()
            entries = [dict(pair.split("=", 1) for pair in line.split()[2:]) for line in lines]
            return sum(ipaddress.ip_address(entry["client"]) not in OFFICE for entry in entries)
        """,
        right=(
            'entry["client"]',
            'entry["client"].split(":")[0] if entry["client"].count(":") == 1 else entry["client"]',
        ),
        wrong=('entry["client"]', 'entry["client"].split(",")[0]'),
        culprit=("gateway.log", "1412", "client"),
        secrets=["10.183.247.119", rows[1412]["id"]],
    )


def manager_who_has_left() -> Bug:
    heads = people(14, "HD")
    teams = records(25, "TM", head=id_in(heads))
    expenses = people(500, "EX", team=id_in(teams), cost=amount(8, 900))
    teams[19]["head"] = "HD-60417725"
    return Bug(
        mounts={"finance.xlsx": as_xlsx(Heads=heads, Teams=teams, Expenses=expenses)},
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work():
            book = pd.read_excel(workspace() / "finance.xlsx", sheet_name=None, index_col="id")
            spent = book["Expenses"].groupby("team")["cost"].sum()
            teams = book["Teams"].loc[spent.index]
            approvers = book["Heads"].loc[teams["head"]]
            return int(approvers["email"].nunique())
        """,
        right=('.loc[teams["head"]]', '.reindex(teams["head"])'),
        wrong=('.loc[teams["head"]]', '.loc[teams["head"].dropna().str.strip()]'),
        culprit=("finance.xlsx, Teams", "19", "head"),
        secrets=["60417725", teams[19]["id"]],
    )


def locale_with_a_hyphen() -> Bug:
    profile = people(1, "PF")[0] | {"locale": "pt-BR", "currency": "BRL", "owed": 28461.77}
    return Bug(
        backend={"profiles.json": as_json({profile["id"]: profile})},
        args=[profile["id"]],
        code="""
        import json
        from pathlib import Path
        from babel.numbers import format_currency

        @tool
        def get_profile(customer):
            return json.loads(Path(__file__).with_name("profiles.json").read_text())[customer]

        @tool(rerun=True)
        def work(customer):
            profile = get_profile(customer)
            return f"{profile['name']}: " + format_currency(profile["owed"], profile["currency"], locale=profile["locale"])
        """,
        right=('profile["locale"]', 'profile["locale"].replace("-", "_")'),
        wrong=('profile["locale"]', 'profile["locale"].lower() or "en_US"'),
        culprit=("get_profile", "0", "locale"),
        secrets=["28461.77", profile["id"]],
    )


def two_entries_on_one_day() -> Bug:
    staff = people(30, "EM")
    rows = [
        {"employee": p["id"], "name": p["name"], "day": f"2025-06-{day:02}", "hours": 4 + (n * day) % 9 / 2}
        for day in range(2, 14)
        for n, p in enumerate(staff)
    ]
    rows.insert(209, rows[192] | {"hours": 1.5})
    return Bug(
        mounts={"timesheet.xlsx": as_xlsx(June=rows)},
        code="""
        import pandas as pd

        @tool(rerun=True)
        def work():
            hours = pd.read_excel(workspace() / "timesheet.xlsx")
            grid = hours.pivot(index="employee", columns="day", values="hours")
            return int((grid.sum(axis=1) > 70).sum())
        """,
        right=("hours.pivot(", 'hours.pivot_table(aggfunc="sum", '),
        wrong=("hours.pivot(", 'hours.dropna(subset=["employee", "day"]).pivot('),
        culprit=("timesheet.xlsx", "192 and 209", "employee, day"),
        secrets=[rows[192]["employee"]],
    )


CASES = [
    template_needs_an_absent_key,
    unquoted_comma,
    band_entered_backwards,
    credit_in_parentheses,
    model_answers_in_percent,
    enum_in_capitals,
    address_with_a_port,
    manager_who_has_left,
    locale_with_a_hyphen,
    two_entries_on_one_day,
]
