"""Every draw is checked by a library that a user's code would check it with."""

import calendar
import codecs
import io
import logging
import mimetypes
import os
import random
import subprocess
import sys
from datetime import datetime
from http import HTTPMethod, HTTPStatus
from zoneinfo import ZoneInfo

import pandas as pd
import phonenumbers
import pycountry
import pytest
import yaml
from babel import Locale
from babel.numbers import is_currency
from stdnum import bic, iban, isbn, isin, luhn
from stdnum.eu import vat

from tracemask.replay.mocks.vocabularies import vocabulary_of
from tracemask.replay.mocks.vocabularies._catalogue import CATALOGUE


def draws(value, hint="", count=300):
    vocabulary, rng = vocabulary_of([value], hint.split()), random.Random(1)
    return [vocabulary.draw(rng) for _ in range(count)]


def read_by_pandas(values):
    return pd.read_csv(io.StringIO("\n".join(["cell", *values])))["cell"]


def valid_phone(region=None):
    return lambda text: phonenumbers.is_valid_number(phonenumbers.parse(text, region))


@pytest.mark.parametrize(
    ("value", "hint", "accepts"),
    [
        ("SG", "country", lambda code: pycountry.countries.get(alpha_2=code) and yaml.safe_load(code) == code),
        ("SG", "country", phonenumbers.country_code_for_region),
        ("sg", "country", lambda code: code.islower() and pycountry.countries.get(alpha_2=code)),
        ("SGP", "country", lambda code: pycountry.countries.get(alpha_3=code)),
        ("Russia", "country", lambda name: pycountry.countries.get(name=name)),
        ("TX", "state", lambda code: pycountry.subdivisions.get(code=f"US-{code}").type == "State"),
        ("SGD", "currency", lambda code: pycountry.currencies.get(alpha_3=code) and is_currency(code)),
        ("de", "language", lambda code: pycountry.languages.get(alpha_2=code) and Locale.parse(code)),
        ("German", "language", lambda name: pycountry.languages.get(name=name)),
        ("en_GB", "", Locale.parse),
        ("pt-BR", "", lambda tag: Locale.parse(tag, sep="-")),
        ("Asia/Singapore", "", ZoneInfo),
        ("March", "month", lambda name: datetime.strptime(name, "%B")),
        ("SEP", "month", lambda name: name.isupper() and datetime.strptime(name, "%b")),
        ("Tue", "day of week", lambda name: name in calendar.day_abbr),
        ("+65", "dialling code", lambda code: phonenumbers.region_code_for_country_code(int(code)) != "ZZ"),
        ("+6591234567", "", lambda text: " " not in text and valid_phone()(text)),
        ("+44 20 7946 0958", "", lambda text: " " in text and valid_phone()(text)),
        ("020 7946 0958", "uk phone", valid_phone("GB")),
        ("(415) 555-2671", "", valid_phone("US")),
        ("POST", "method", HTTPMethod),
        ("404", "status", lambda code: HTTPStatus(int(code))),
        ("404 Not Found", "", lambda line: HTTPStatus(int(line[:3])).phrase == line[4:]),
        ("application/json", "", mimetypes.MimeTypes().guess_extension),
        ("WARN", "level", lambda name: name in logging.getLevelNamesMapping()),
        ("UTF-8", "", lambda name: name.isupper() and codecs.lookup(name)),
        ("DE136695976", "", vat.validate),
        ("US0378331005", "", isin.validate),
        ("GB82WEST12345698765432", "", iban.validate),
        ("0306406152", "isbn", lambda text: isbn.isbn_type(text) == "ISBN10"),
        ("DEUTDEFF", "bic", bic.validate),
        ("4111111111111111", "card number", luhn.validate),
    ],
)
def test_the_usual_library_accepts_every_draw(value, hint, accepts):
    drawn = draws(value, hint)
    assert [text for text in drawn if not accepts(text)] == []
    assert len(set(drawn)) >= 5
    assert not read_by_pandas(drawn).isna().any()


def test_what_pandas_reads_as_missing_is_mocked_by_what_it_reads_as_missing():
    for marker in sorted(pd._libs.parsers.STR_NA_VALUES - {""}):
        assert read_by_pandas(draws(marker, count=50)).isna().all()


def test_other_null_markers_stay_text_to_pandas():
    assert not read_by_pandas(draws("\\N")).isna().any()


def test_a_null_marker_stays_readable_or_unreadable_as_a_float():
    assert {str(float(text)) for text in draws("nan")} == {"nan"}
    for text in set(draws("N/A")):
        with pytest.raises(ValueError):
            float(text)


def test_every_set_has_its_own_draws_and_is_recognised_by_them():
    for entry in CATALOGUE:
        rng = random.Random(2)
        drawn = [entry.vocabulary.draw(rng) for _ in range(20)]
        assert all(map(entry.vocabulary.has, drawn)), entry.vocabulary
        assert vocabulary_of(drawn, entry.hints.split()[:1]).topic == entry.vocabulary.topic


def test_draws_do_not_depend_on_the_process():
    program = (
        "import random; from tracemask.replay.mocks.vocabularies._catalogue import CATALOGUE\n"
        "rng = random.Random(3); print([entry.vocabulary.draw(rng) for entry in CATALOGUE])"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
