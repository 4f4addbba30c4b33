import datetime as dt
import ipaddress
import json
import random
import re
import unicodedata
import uuid
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from stdnum import iban, isbn, luhn

from support.mocks import as_culprit, draw, masked, tool
from tracemask.replay.mocks.values import SHAPE, own_form
from tracemask.schemas._values import Instance

SEEDS = range(12)


def mocks_of(value):
    return [as_culprit(value, seed) for seed in SEEDS]


def parses(text, form):
    try:
        dt.datetime.strptime(text, form)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(
    "text",
    [
        "C-10042",
        "1,234.50",
        "1.234,50",
        "12,50",
        "1\xa0234",
        "-0.75",
        "S$19.99",
        "(12.00)",
        "15 %",
        "+65 9123 4567",
        "SW1A",
    ],
)
def test_format_stays_and_content_goes(text):
    mocks = mocks_of(text)
    assert text == "SW1A" or len(set(mocks)) > 6
    assert {mock.translate(SHAPE) for mock in mocks} == {text.translate(SHAPE)}


@pytest.mark.parametrize(
    ("form", "possible", "impossible"),
    [
        ("%Y-%m-%d", "2024-02-29", "2023-02-29"),
        ("%Y-%m-%d", "2024-12-31", "2024-13-01"),
        ("%Y-%m-%d", "1999-01-01", "0000-00-00"),
        ("%d/%m/%Y", "25/12/2020", "31/04/2020"),
        ("%d/%m/%Y", "03/04/2020", "12/25/2020"),
        ("%m/%d/%Y", "3/4/2020", "25/12/2020"),
        ("%m/%d/%y", "12/25/20", "02/30/20"),
        ("%d.%m.%Y", "31.01.2020", "32.01.2020"),
        ("%d-%b-%Y", "05-May-2021", "31-Jun-2021"),
        ("%B %d, %Y", "March 15, 2021", "February 30, 2021"),
        ("%Y-%m-%dT%H:%M:%S%z", "2024-05-01T06:26:00+08:00", "2024-05-01T24:26:00+08:00"),
        ("%I:%M %p", "11:05 PM", "13:05 PM"),
        ("%H:%M", "23:59", "10:75"),
        ("%Y-%m", "2024-05", "2024-14"),
    ],
)
def test_dates_stay_possible_or_impossible(form, possible, impossible):
    assert all(parses(mock, form) for mock in mocks_of(possible))
    assert not any(parses(mock, form) for mock in mocks_of(impossible))
    assert len(set(mocks_of(possible))) > 6


def is_nric(text):
    total = sum(int(d) * w for d, w in zip(text[1:8], (2, 7, 6, 5, 4, 3, 2), strict=True)) + 4 * (text[0] in "TG")
    return text[8] == ("JZIHGFEDCBA" if text[0] in "ST" else "XWUTRQPNMLK")[total % 11]


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (is_nric, "S1234567D", "S1234567A"),
        (is_nric, "G1234567X", "G1234567K"),
        (luhn.is_valid, "4111111111111111", "4111111111111112"),
        (lambda text: luhn.is_valid(text.replace(" ", "")), "4111 1111 1111 1111", "4111 1111 1111 1112"),
        (lambda text: isbn.ean.is_valid(text), "9780306406157", "9780306406158"),
        (iban.is_valid, "GB82WEST12345698765432", "GB83WEST12345698765432"),
        (iban.is_valid, "DE89 3704 0044 0532 0130 00", "DE88 3704 0044 0532 0130 00"),
        (iban.is_valid, "ES9121000418450200051332", "ES9221000418450200051332"),
    ],
)
def test_check_digits_stay_right_or_wrong(check, right, wrong):
    assert check(right) and not check(wrong)
    assert all(check(mock) and mock != right for mock in mocks_of(right))
    assert not any(check(mock) for mock in mocks_of(wrong))


@pytest.mark.parametrize(
    "value",
    [
        123456,
        -1234.5,
        1e-7,
        2**70,
        Decimal("1234.50"),
        Fraction(1234, 4567),
        complex(12, 345),
        dt.date(2024, 5, 1),
        dt.datetime(2024, 5, 1, 6, 7, 8, 9, dt.UTC),
        dt.time(6, 7),
        dt.timedelta(days=3),
        uuid.UUID(int=12345 << 90, version=4),
        Path("clinic/visits.csv"),
        b"some bytes",
        ("Wilhelmina", 4711),
        {"Wilhelmina", "Bartholomew"},
        frozenset([("a", 4711)]),
        {("Wilhelmina", 1): 2},
    ],
    ids=lambda value: type(value).__name__,
)
def test_types_stay(value):
    mocks = [masked(value, seed=seed) for seed in SEEDS]
    assert {type(mock) for mock in mocks} == {type(value)}
    assert sum(mock == value for mock in mocks) < 4


def test_an_integer_too_long_to_print_is_masked():
    assert masked(7**9000).bit_length() > 9000


def test_addresses_stay_valid():
    value = {"email": "ana.lim84@clinic.sg", "url": "https://www.clinic.sg/patients/4711?q=lim", "ip": "10.0.12.254"}
    mock = masked(value)
    assert re.fullmatch(r"[a-z]+\.[a-z]+\d\d@[a-z]+\.com", mock["email"])
    assert re.fullmatch(r"https://[a-z.]+/[a-z]+/\d{4}\?[a-z]+=[a-z]+", mock["url"])
    assert ipaddress.ip_address(mock["ip"]) and not re.search("clinic|patients|10.0.12", json.dumps(mock))


@pytest.mark.parametrize("word", ["Иванов", "ΑΘΗΝΑ", "陈伟明", "김민준", "محمد", "สมชาย", "प्रिया", "さくら", "Ախմեդ"])
def test_words_keep_their_script_and_case(word):
    mock = as_culprit(word)
    assert {unicodedata.name(c).split()[0] for c in mock} == {unicodedata.name(word[0]).split()[0]}
    assert (mock.isupper(), mock.istitle()) == (word.isupper(), word.istitle())
    assert word not in mock


def test_spacing_and_odd_characters_stay():
    assert re.fullmatch(r" [A-Z]\w+\xa0[A-Z]\w+'[A-Z]\w+\u200b\x00", as_culprit(" Zoë\xa0O'Neil\u200b\x00"))
    assert not as_culprit("Zoë").isascii()


def test_keys_stay_distinct_and_references_point_at_them():
    ids = [f"{letter}{digit}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ" for digit in range(10)]
    mock = masked({"items": [{"id": id} for id in ids], "orders": [{"item": id} for id in ids[::5] * 3]})
    keys = [item["id"] for item in mock["items"]]
    assert keys != ids and len(set(keys)) == len(ids)
    assert {order["item"] for order in mock["orders"]} <= set(keys)


def test_a_category_is_drawn_anew_for_each_cell():
    states = ["in remission"] * 270 + ["ill"] * 30
    mock = masked([{"status": state, "flag": state == "ill", "level": int(state == "ill")} for state in states])
    for field in ("status", "flag", "level"):
        counts = Counter(row[field] for row in mock)
        assert min(counts.values()) > 220 / len(counts) > 50
        assert len({row[field] for row in mock[270:]}) == len(counts)


def test_counts_that_equal_an_id_are_still_drawn_for_each_cell():
    stock = [{"id": n, "left": {"north": n % 20}} for n in range(200)]
    mocks = draw(tool(input={"id": 7}, output=stock), tool("other", output=stock))
    assert len({str(row["left"]) for row in mocks.twin().steps[0].output[7::20]}) > 3


def test_a_name_that_is_looked_up_has_its_usual_mock_in_free_text():
    step = (
        draw(tool(input={"name": "Priya Raman"}, output="We could not find any file at all on Priya Raman."))
        .twin()
        .steps[0]
    )
    assert step.input["name"] in step.output and "Priya" not in step.output


def test_a_category_in_arguments_is_drawn_anew_too():
    steps = draw(*(tool(input={"status": "ill" if n < 4 else "in remission"}) for n in range(40))).twin().steps
    assert min(Counter(step.input["status"] for step in steps).values()) > 10


def test_a_background_record_has_its_columns_type_and_not_its_own():
    value = json.dumps([{"status": True}, *[{"status": "on hold"}] * 5])
    assert {type(json.loads(masked(value, seed=seed))[0]["status"]) for seed in SEEDS} == {str}


@pytest.mark.parametrize("number", ["1.25e10", "12E3", "-1e-7", "-0", "0.0", "1" * 90, "123.456"])
def test_a_json_number_stays_one(number):
    mocks = [masked(f'{{"id": {number}}}', seed=seed) for seed in SEEDS]
    assert {type(json.loads(mock)["id"]) for mock in mocks} == {type(json.loads(number))}


def test_short_values_match_no_more_often_than_chance():
    rng = random.Random(1)
    values = [{"amount": rng.randint(1, 9), "id": 1000 + number} for number in range(3000)]
    pairs = list(zip(values, masked(values), strict=True))
    assert 0.08 < sum(a["amount"] == b["amount"] for a, b in pairs) / 3000 < 0.14
    for position in (1, 2, 3):
        assert 0.07 < sum(str(a["id"])[position] == str(b["id"])[position] for a, b in pairs) / 3000 < 0.13


def test_free_text_keeps_its_rounded_size_and_the_identifiers_that_it_mentions():
    text = "The patient told the nurse about order A-7731 again. " * 40
    twin = draw(tool(input={"order": "A-7731"}, output=text)).twin().steps[0]
    assert len(twin.output.split()) == 360 and "." not in twin.output
    assert twin.output.count(twin.input["order"]) == 1 and "patient" not in twin.output


def test_keys_stay_if_they_are_neutral_or_the_code_names_them():
    code = """
        def f(row):
            if row["hba1c"] and row.get("ward") == "oncology":
                return "dialysis"
    """
    value = {"created_at": 1, "hba1c": 2, "ward": 3, "oncology": 4, "dialysis": 5, "user_7": 6}
    assert [key for key in masked(value, code=code) if key in value] == ["created_at", "hba1c", "ward"]
    assert masked({"ward": "oncology"}, code=code)["ward"] != "oncology"
    assert list(masked(Instance("dataclass", "m", "Visit", {"hba1c": 1})).fields) == ["hba1c"]


def test_a_python_enum_gets_one_of_its_members():
    code = "class Ward(Enum):\n    A = 'north'\n    B = 'south'\n"
    value = Instance("enum", "agent", "Ward", {"value": "north"})
    assert {masked(value, code=code, seed=seed).fields["value"] for seed in SEEDS} == {"north", "south"}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("2024-02-30", "an impossible date like YYYY-MM-DD (its month has no such day)"),
        ("S1234567D", "an identifier like A9999999A"),
        ("S1234567A", "an identifier like A9999999A with a wrong check letter"),
        ("Ana Lim", "2 words"),
        (12.5, "a number like 99.9"),
        (None, "null"),
    ],
)
def test_the_words_for_a_form_hold_no_content(value, words):
    assert own_form(value).words == words


def test_a_uuid_inside_an_identifier_stays_one():
    assert uuid.UUID(as_culprit(f"usr_{uuid.UUID(int=2**100 + 7, version=4)}")[4:]).version == 4
