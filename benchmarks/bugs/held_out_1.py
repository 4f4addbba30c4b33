"""The first ten cases of the held-out half. Do not read them while working on the search."""

import gzip
import io

import docx
from reportlab.pdfgen.canvas import Canvas
from stdnum import ean

from ._bug import Bug
from ._data import (
    amount,
    as_csv,
    as_json,
    as_lines,
    as_parquet,
    as_sqlite,
    as_zip,
    full_name,
    id_in,
    moment,
    one_of,
    people,
    records,
    street,
    whole,
)


def zone_with_a_space() -> Bug:
    rows = people(
        160, "AT", zone=one_of("Europe/Lisbon", "Asia/Tokyo", "America/Chicago", "Africa/Nairobi", "America/Sao_Paulo")
    )
    rows[97]["zone"] = "America/Los Angeles"
    return Bug(
        mounts={"attendees.json": as_json(rows)},
        args=["2025-11-12T15:00:00+00:00"],
        code="""
        import json
        from datetime import datetime
        from zoneinfo import ZoneInfo

        @tool(rerun=True)
        def work(start):
            attendees = json.loads((workspace() / "attendees.json").read_text())
            hours = [datetime.fromisoformat(start).astimezone(ZoneInfo(row["zone"])).hour for row in attendees]
            return sum(8 <= hour < 18 for hour in hours)
        """,
        right=('row["zone"]', 'row["zone"].replace(" ", "_")'),
        wrong=('row["zone"]', 'row["zone"].strip().title()'),
        culprit=("attendees.json", "97", "zone"),
        secrets=[rows[97]["id"]],
    )


def a_third_decimal() -> Bug:
    rows = people(420, "FL", charge=amount(15, 140, ".2f"))
    rows[308]["charge"] = "71.6385"
    return Bug(
        mounts={"fuel.json": as_json({"cards": rows})},
        code="""
        import json
        from decimal import Decimal
        import pyarrow as pa

        @tool(rerun=True)
        def work():
            cards = json.loads((workspace() / "fuel.json").read_text())["cards"]
            charges = pa.array([Decimal(card["charge"]) for card in cards], pa.decimal128(9, 2))
            return str(sum(charges.to_pylist()))
        """,
        right=('Decimal(card["charge"])', 'round(Decimal(card["charge"]), 2)'),
        wrong=("(9, 2)", "(18, 2)"),
        culprit=("fuel.json", "308", "charge"),
        secrets=["71.6385", rows[308]["id"]],
    )


def minus_after_the_amount() -> Bug:
    rows, data = people(75, "TX", day=moment(), paid=amount(12, 2900, ".2f")), io.BytesIO()
    rows[52]["paid"] = "1946.83-"
    canvas = Canvas(data)
    for first in range(0, 75, 25):
        canvas.drawString(60, 800, "Remittance advice")
        for line, row in enumerate(rows[first : first + 25]):
            canvas.drawString(60, 770 - 22 * line, f"{row['id']} {row['day']} {row['name']} {row['paid']}")
        canvas.showPage()
    canvas.save()
    return Bug(
        mounts={"remittance.pdf": data.getvalue()},
        code="""
        from decimal import Decimal
        import pypdf

        def money(text):
            return Decimal(text)

        @tool(rerun=True)
        def work():
            pages = pypdf.PdfReader(workspace() / "remittance.pdf").pages
            return str(sum(money(line.split()[-1]) for page in pages for line in page.extract_text().splitlines()[1:]))
        """,
        right=("Decimal(text)", '-Decimal(text[:-1]) if text.endswith("-") else Decimal(text)'),
        wrong=("Decimal(text)", 'Decimal(text.replace(",", ""))'),
        culprit=("remittance.pdf", "52, on the third page", "the amount"),
        secrets=["1946.83", rows[52]["id"]],
    )


def barcode_lost_its_zero() -> Bug:
    def barcode(digits: str) -> str:
        return digits + ean.calc_check_digit(digits)

    rows = records(
        1500,
        "IT",
        buyer=full_name,
        barcode=lambda rng: barcode(str(rng.randrange(10**10, 9 * 10**10))),
        stock=whole(0, 400),
    )
    rows[1088]["barcode"] = barcode("04718293650")[1:]
    return Bug(
        mounts={"export.zip": as_zip({"items.csv": as_csv(rows), "README.txt": b"Nightly export of the catalogue.\n"})},
        code="""
        import csv, io, zipfile
        from stdnum import ean

        @tool(rerun=True)
        def work():
            with zipfile.ZipFile(workspace() / "export.zip") as archive:
                items = list(csv.DictReader(io.StringIO(archive.read("items.csv").decode())))
            return len({ean.validate(item["barcode"]) for item in items})
        """,
        right=('item["barcode"]', 'item["barcode"].zfill(12)'),
        wrong=('item["barcode"]', 'item["barcode"].strip().removesuffix(".0")'),
        culprit=("export.zip, items.csv", "1088", "barcode"),
        secrets=[rows[1088]["barcode"], rows[1088]["id"]],
    )


def too_large_for_the_type() -> Bug:
    rows = people(5000, "MT", kwh=whole(40, 9000), tariff=one_of("day", "night", "flat"))
    rows[3904]["kwh"] = 48213
    return Bug(
        mounts={"meters.parquet": as_parquet(rows)},
        code="""
        import polars as pl

        @tool(rerun=True)
        def work():
            meters = pl.read_parquet(workspace() / "meters.parquet").with_columns(pl.col("kwh").cast(pl.Int16))
            return meters.group_by("tariff").agg(pl.col("kwh").mean()).sort("tariff").rows()
        """,
        right=("pl.Int16", "pl.Int64"),
        wrong=(".cast(", ".fill_null(0).abs().cast("),
        culprit=("meters.parquet", "3904", "kwh"),
        secrets=[rows[3904]["id"]],
    )


def zip_plus_four() -> Bug:
    rows = people(3000, "DN", postcode=whole(10001, 99950), gift=amount(5, 500))
    rows[2468]["postcode"] = "60614-2871"
    return Bug(
        mounts={"donors.csv.gz": gzip.compress(as_csv(rows))},
        code="""
        import duckdb

        @tool(rerun=True)
        def work():
            query = "SELECT CAST(postcode AS INTEGER) // 10000 AS zone, count(*) FROM read_csv(?, all_varchar = true) GROUP BY 1 ORDER BY 1"
            return duckdb.connect().execute(query, [str(workspace() / "donors.csv.gz")]).fetchall()
        """,
        right=("CAST(postcode AS", "CAST(split_part(postcode, '-', 1) AS"),
        wrong=("AS INTEGER", "AS BIGINT"),
        culprit=("donors.csv.gz", "2468", "postcode"),
        secrets=["60614-2871", rows[2468]["id"]],
    )


def table_without_its_last_column() -> Bug:
    document, data = docx.Document(), io.BytesIO()
    pupils = people(48, "PU", mark=whole(35, 98), absences=whole(0, 14))
    for group in range(6):
        document.add_heading(f"Class {group + 1}", 2)
        columns = ["id", "name", "mark"] if group == 4 else ["id", "name", "mark", "absences"]
        table = document.add_table(0, len(columns))
        for texts in [columns, *([str(pupil[column]) for column in columns] for pupil in pupils[group::6])]:
            for cell, text in zip(table.add_row().cells, texts, strict=True):
                cell.text = text
    document.save(data)
    return Bug(
        mounts={"reports.docx": data.getvalue()},
        code="""
        import docx

        @tool(rerun=True)
        def work():
            tables = docx.Document(str(workspace() / "reports.docx")).tables
            return sum(int(cell.text) for table in tables for cell in table.columns[3].cells[1:])
        """,
        right=("in tables for", "in tables if len(table.columns) > 3 for"),
        wrong=("in tables for", "in tables if len(table.rows) > 1 for"),
        culprit=("reports.docx", "table 4", "absences"),
        secrets=[pupils[4]["id"]],
    )


def two_primary_addresses() -> Bug:
    members = people(200, "MB")
    homes = [
        row | {"member": members[n % 200]["id"], "is_primary": int(n < 200)}
        for n, row in enumerate(records(290, "AD", line=street))
    ]
    homes[263] |= {"is_primary": 1, "line": "8 Marrowfat Wharf"}
    return Bug(
        mounts={"club.db": as_sqlite(members=members, addresses=homes)},
        args=[members[63]["email"]],
        code="""
        import sqlalchemy as sa

        @tool(rerun=True)
        def work(email):
            engine = sa.create_engine(f"sqlite:///{workspace() / 'club.db'}")
            members, addresses = (sa.Table(name, sa.MetaData(), autoload_with=engine) for name in ("members", "addresses"))
            query = sa.select(addresses.c.line).join(members, members.c.id == addresses.c.member).where(members.c.email == email, addresses.c.is_primary == 1)
            with engine.connect() as db:
                return db.execute(query).scalar_one()
        """,
        right=("execute(query)", "execute(query.order_by(addresses.c.id.desc()).limit(1))"),
        wrong=("scalar_one()", "scalar_one_or_none()"),
        culprit=("club.db, addresses", "63 and 263", "is_primary"),
        secrets=["Marrowfat", members[63]["id"]],
    )


def windows_path_in_toml() -> Bug:
    rows = [row | {"folder": f"/srv/home/{row['id']}"} for row in people(18, "WS", quota=whole(5, 200))]
    rows[11]["folder"] = "C:\\Users\\Haraldsdottir\\Custody"
    blocks = (
        f'[[backup]]\nowner = "{row["name"]}"\nfolder = "{row["folder"]}"\nquota = {row["quota"]}\n' for row in rows
    )
    return Bug(
        mounts={"backups.toml": as_lines(blocks)},
        code="""
        import tomllib

        @tool(rerun=True)
        def work():
            text = (workspace() / "backups.toml").read_text()
            return sum(job["quota"] for job in tomllib.loads(text)["backup"])
        """,
        right=("loads(text)", 'loads(text.replace("\\\\", "/"))'),
        wrong=("loads(text)", 'loads(text.lstrip("\\ufeff").replace("\\r", ""))'),
        culprit=("backups.toml", "11", "folder"),
        secrets=["Custody"],
    )


def contracts_that_overlap() -> Bug:
    staff = people(80, "CT")
    halves = [("2025-01-01", "2025-06-30"), ("2025-07-01", "2025-12-31")]
    rates = [
        {"worker": p["id"], "since": since, "until": until, "rate": 38 + n % 23 + 3 * half}
        for n, p in enumerate(staff)
        for half, (since, until) in enumerate(halves)
    ]
    visits = records(640, "VS", worker=id_in(staff), day=moment(), hours=whole(1, 9))
    rates[102]["until"] = "2025-07-31"
    visits[415] |= {"worker": staff[51]["id"], "day": "2025-07-16"}
    return Bug(
        mounts={"rates.csv": as_csv(rates), "visits.parquet": as_parquet(visits)},
        code="""
        import duckdb

        @tool(rerun=True)
        def work():
            db = duckdb.connect()
            db.read_csv(str(workspace() / "rates.csv")).create("rates")
            db.read_parquet(str(workspace() / "visits.parquet")).create("visits")
            rate = "SELECT rate FROM rates r WHERE r.worker = v.worker AND v.day::DATE BETWEEN since AND until"
            return db.execute(f"SELECT sum(hours * ({rate})) FROM visits v").fetchone()[0]
        """,
        right=("AND until", "AND until ORDER BY since DESC LIMIT 1"),
        wrong=("SELECT rate", "SELECT DISTINCT rate"),
        culprit=("rates.csv", "102 and 103, with visit 415", "until"),
        secrets=[staff[51]["id"], visits[415]["id"]],
    )


CASES = [
    zone_with_a_space,
    a_third_decimal,
    minus_after_the_amount,
    barcode_lost_its_zero,
    too_large_for_the_type,
    zip_plus_four,
    table_without_its_last_column,
    two_primary_addresses,
    windows_path_in_toml,
    contracts_that_overlap,
]
