"""Invented people, healthy columns, and the file formats that they arrive in."""

import csv
import datetime as dt
import io
import json
import random
import sqlite3
import zipfile
from collections.abc import Callable, Iterable
from contextlib import closing

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

Row = dict[str, object]
Column = Callable[[random.Random], object]

# Rare names, so that a mock does not equal one by chance.
GIVEN = ["Ngozichukwu", "Leopoldine", "Tamatoa", "Zbigniew", "Meenakshi", "Eustaquio", "Solveiga", "Yevgeniya"]
FAMILY = ["Achterberg", "Wickremesinghe", "Obafemiwa", "Quintanilha", "Thistlewood", "Haraldsdottir", "Matsubayashi"]
DOMAIN = "larkspurpost"


def records(count: int, prefix: str, /, **columns: Column) -> list[Row]:
    """Each has a unique `id`, in rising order. The same call gives the same records."""
    rng = random.Random(f"{prefix}{count}")
    numbers = sorted(rng.sample(range(10_000_000, 100_000_000), count))
    return [{"id": f"{prefix}-{n}"} | {name: draw(rng) for name, draw in columns.items()} for n in numbers]


def people(count: int, prefix: str, /, **columns: Column) -> list[Row]:
    made = []
    for number, row in enumerate(records(count, prefix, name=full_name, **columns)):
        email = f"{str(row['name']).lower().replace(' ', '.')}{number}@{DOMAIN}.example"
        made.append({"id": row["id"], "name": row["name"], "email": email} | row)
    return made


def full_name(rng: random.Random) -> str:
    return f"{rng.choice(GIVEN)} {rng.choice(FAMILY)}"


def one_of(*values: object) -> Column:
    return lambda rng: rng.choice(values)


def id_in(rows: list[Row]) -> Column:
    return one_of(*(row["id"] for row in rows))


def whole(low: int, high: int) -> Column:
    return lambda rng: rng.randint(low, high)


def amount(low: float, high: float, form: str | None = None) -> Column:
    """A number with two decimals, or its text in the format `form`."""
    return lambda rng: format(rng.uniform(low, high), form) if form else round(rng.uniform(low, high), 2)


def moment(form: str = "%Y-%m-%d") -> Column:
    return lambda rng: (dt.datetime(2025, 1, 1) + dt.timedelta(seconds=rng.randrange(364 * 86400))).strftime(form)


def street(rng: random.Random) -> str:
    return f"{rng.randint(1, 240)} {rng.choice(['Alder', 'Quarry', 'Harbour', 'Mill'])} {rng.choice(['Road', 'Lane'])}"


remark = one_of(
    "Asked for a copy of the last invoice",
    "Would like a call back in the morning",
    "The replacement arrived and works well",
    "Moving house at the end of the month",
    "Cannot sign in since the update",
)


def as_csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode()


def as_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def as_jsonl(rows: list[Row]) -> bytes:
    return as_lines(map(json.dumps, rows))


def as_yaml(value: object) -> bytes:
    return yaml.safe_dump(value, sort_keys=False).encode()


def as_xlsx(**sheets: list[Row]) -> bytes:
    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for cells in [rows[0], *(row.values() for row in rows)]:
            sheet.append(list(cells))
    book.save(data)
    return data.getvalue()


def as_parquet(rows: list[Row]) -> bytes:
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), data)
    return data.getvalue()


def as_sqlite(**tables: list[Row]) -> bytes:
    """The first column of each table is its primary key."""
    types = {str: "TEXT", int: "INTEGER", float: "REAL"}
    with closing(sqlite3.connect(":memory:")) as db:
        for name, rows in tables.items():
            key, *others = (f"{column} {types[type(value)]}" for column, value in rows[0].items())
            db.execute(f"CREATE TABLE {name} ({key} PRIMARY KEY, {', '.join(others)})")
            db.executemany(f"INSERT INTO {name} VALUES ({', '.join(f':{column}' for column in rows[0])})", rows)
        db.commit()
        return db.serialize()


def as_zip(members: dict[str, bytes]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()
