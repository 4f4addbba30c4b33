import json
import re
import textwrap
from datetime import datetime
from decimal import Decimal

import pytest

from tracemask.replay.mocks.constraints import Constraints


def of(code, path="agent.py"):
    return Constraints({path: textwrap.dedent(code).encode()})


def numbers(text):
    return set(map(Decimal, text.split()))


def test_texts_are_literals_members_and_split_items_but_never_docstrings():
    found = of(f'''
        """Module words."""
        class Plan(StrEnum):
            """Class words."""
            FREE = auto()
            TEAM = "team plan"
        Colour = Enum("Colour", "red, green")
        STATES = "new open".split()
        LONG = "{"x" * 81}"
        greeting = f"Dear {{someone}}"
    ''')
    assert found.texts == {
        "FREE",
        "free",
        "TEAM",
        "team plan",
        "Colour",
        "red, green",
        "red",
        "green",
        "new open",
        "new",
        "open",
    }


@pytest.mark.parametrize(
    ("pattern", "texts", "fragments"),
    [
        (r"(GET|PUT) (\S+) HTTP/1\.[01]", "GET,PUT", "HTTP/1.0,HTTP/1.1,GET,PUT"),
        (r"Sum owed: \$([\d,.]+)", "", "Sum owed"),
        (r"^(?:paid|pending)$", "paid,pending", "pending,paid"),
        (r"\d+ (?:paid|pending \d+)", "paid", "pending,paid"),
        (r"colou?r", "color,colour", "colour,color"),
        (r"(Mon|Fri)day \d", "Mon,Fri", "Friday,Monday"),
        (r"(GET|PUT) /api/\w+", "GET,PUT", "GET,PUT,api"),
        (r"(?<=ref )\d+(?: units)+", "", "units,ref"),
        (r"[A-Z]{2}[0-9]", "", ""),
    ],
)
def test_what_a_regular_expression_spells(pattern, texts, fragments):
    found = of(f"import re\nre.compile({pattern!r})")
    assert found.texts - {pattern} == set(filter(None, texts.split(",")))
    assert found.fragments == tuple(filter(None, fragments.split(",")))


@pytest.mark.parametrize(
    ("code", "fragments"),
    [
        ('s.startswith(("INV-", "CN-"))', "INV,CN"),
        ('MARKS = ["urgent", "asap"]\nany(mark in s for mark in MARKS)', "urgent,asap"),
        ('"paid" in ("paid", "open")', ""),
        ('text = ""\ntext = read()\n"urgent" in text', "urgent"),
        ('s.split(" and "); s.split(","); s.replace("kg", "other")', "and,kg"),
        ('s.startswith(f"ORD-{year}")', "ORD"),
        ('for unit, size in {"KiB": 1, "MiB": 2}.items(): s.endswith(unit)', "KiB,MiB"),
        ('datetime.strptime(s, "%d of %B at %H:%MZ")', "at,of,Z"),
        ('folder.glob("report_*.csv")', "report,csv"),
        ('f["a"].str.contains("a.b", regex=False); pl.col("a").str.strip_prefix("id:")', "a.b,id"),
        ("db.execute(f\"SELECT a FROM {table} WHERE b LIKE '%refund_due%'\")", "refund,due"),
        ('import re\nre.search(rf"Account {number}: (\\d+) left", s)', "Account,left"),
    ],
)
def test_fragments(code, fragments):
    assert of(code).fragments == tuple(filter(None, fragments.split(",")))


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        ('import re as r\nr.sub("a+", "", s, flags=r.I | r.M)', re.compile("a+", re.I | re.M)),
        ('from re import match\nmatch("a+", s)', re.compile("a+")),
        ('import re\nN = r"\\d+"\nre.compile(f"{N}-" + N, re.X)', re.compile(r"\d+-\d+", re.X)),
        ('import re\nW = ["a.", "b"]\nre.compile("|".join(map(re.escape, W)))', re.compile(r"a\.|b")),
        ('import re\nRULES = {"zip": "[0-9]{5}"}\nre.match(RULES[key], s)', re.compile("[0-9]{5}")),
        ('x: str = Field(pattern="^a+$")', re.compile("^a+$")),
        ('schema = {"type": "string", "pattern": "^a+$"}', re.compile("^a+$")),
        ('f["a"].str.contains("a|b", case=False)', re.compile("a|b", re.I)),
        ('f["a"].replace("^a+$", 0, regex=True)', re.compile("^a+$")),
        ('pl.col("a").str.extract(r"(\\d+)")', re.compile(r"(\d+)")),
    ],
)
def test_patterns(code, pattern):
    assert of(code).patterns == (pattern,)


def test_a_variable_of_one_function_is_not_taken_for_that_of_another():
    found = of("""
        import re
        def label():
            rule = "no pattern"
        def check(text, rule="a+"):
            return re.match(rule, text)
    """)
    assert found.patterns == (re.compile("a+"),)


def test_a_pattern_is_followed_into_another_module():
    sources = {"rules.py": b'SKU = "[A-Z]{3}"', "agent.py": b"import re, rules\nre.fullmatch(rules.SKU, s)"}
    assert Constraints(sources).patterns == (re.compile("[A-Z]{3}"),)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x < -40 or x > 0.1 or x is True", "-40 0.1"),
        ("HOUR = 60 * 60\nx > 2 * HOUR", "2 60 3600 7200"),
        ("x < 2**31", "2 31 2147483648"),
        ('Decimal("9.99")', "9.99"),
        ('f.astype("int8"); pl.UInt16', "-128 127 0 65535"),
        ("Column(Numeric(5, 2))", "2 5 999.99 -999.99"),
        ("condecimal(max_digits=3, decimal_places=1)", "1 3 99.9 -99.9"),
        ("x: PositiveInt", "0 1"),
        ('f.query("amount > 250")', "250"),
        ("9**9**9; 1 / 0; 1e999", "0 1 9 387420489"),
    ],
)
def test_numbers(code, expected):
    assert of(code).numbers == tuple(sorted(numbers(expected)))


def test_moments_and_zones():
    found = of("""
        date(2019, 6, 1); dt.datetime(year=2020, month=1, day=2, hour=3); date(2019, 13, 1)
        "2021-03-04T05:06:07+08:00"; x = "2022-05-06T07:08:09+08:00"; y = "7 March 2023"
        ZoneInfo("Asia/Tokyo"); z = "Input/Output"
    """)
    assert found.moments == (
        datetime(2019, 6, 1),
        datetime(2020, 1, 2, 3),
        datetime(2022, 5, 6, 7, 8, 9),
        datetime(2023, 3, 7),
    )
    assert found.zones == ("Asia/Tokyo",)


def test_sql_from_a_file_or_a_mounted_database():
    statement = """
        -- it's 'not' 77
        CREATE TABLE t2 (a VARCHAR(20) CHECK (a IN ('open', 'won''t')), b NUMERIC(4, 1) CHECK (b - 3 > -5),
            c TINYINT UNSIGNED, d TEXT CHECK (d ~ '^x[0-9]+' AND d GLOB 'INV-*' AND e > '2020-02-03'))
    """
    mounted = Constraints({})
    mounted.add_sql(statement)
    for found in (of(statement, "schema.sql"), mounted):
        assert found.texts == {"open", "won't", "^x[0-9]+", "INV-*", "2020-02-03"}
        assert set(found.numbers) == numbers("20 4 1 999.9 -999.9 3 -5 0 255")
        assert found.fragments == ("INV", "x")
        assert found.patterns == (re.compile("^x[0-9]+"),)
        assert found.moments == (datetime(2020, 2, 3),)


@pytest.mark.parametrize("path", ["order.schema.json", "order.yaml"])
def test_json_schema(path):
    properties = {
        "title": {"enum": ["Dr", "Ms"], "description": "Prose"},
        "n": {"maximum": 9.5},
        "id": {"pattern": "^A"},
    }
    found = of(json.dumps({"type": "object", "title": "Heading", "properties": properties}), path)
    assert {"Dr", "Ms", "title"} <= found.texts
    assert not {"Prose", "Heading"} & found.texts
    assert found.numbers == (Decimal("9.5"),)
    assert found.patterns == (re.compile("^A"),)


def test_a_template_gives_what_it_tests_and_not_its_prose():
    found = of('Dear "friend" 7 {% if plan == "gold" and owed > -20 or "late" in note %}x{% endif %}', "mail.j2")
    assert (found.texts, found.fragments, found.numbers) == ({"gold", "late"}, ("late",), (Decimal(-20),))


def test_broken_files_are_passed_over_and_nothing_is_executed(tmp_path):
    marker = tmp_path / "ran"
    found = Constraints(
        {
            "a.py": b"def (",
            "b.json": b"{",
            "c.yaml": f"!!python/object/apply:os.mkdir ['{marker}']".encode(),
            "d.j2": b"{{ ' }}",
            "e.sql": b"\xff\x00 1.2.3 '",
            "f.yaml": b"&a [*a]",
            "g.py": f"import os, re\nos.mkdir({str(marker)!r})\nre.compile('(')\nx = x + 'good'".encode(),
        }
    )
    assert "good" in found.texts
    assert found.patterns == ()
    assert not marker.exists()
