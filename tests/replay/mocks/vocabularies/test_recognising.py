import subprocess
import sys

import pytest

from tracemask.replay.mocks.vocabularies import is_sql_word, vocabulary_of

COUNTRIES = ["SG", "DE", "FR", "US", "GB", "JP"]


@pytest.mark.parametrize(
    ("values", "hint", "name"),
    [
        ("SG,DE,FR,US,GB,JP", "", "a country code"),
        ("sg,de,fr,us,gb,jp", "", "a country code in lower case"),
        ("de,fr,es,it,pt,nl", "", "a language code"),
        ("de,fr,es,it,pt,nl", "country", "a country code in lower case"),
        ("CA,TX,NY,WA,IL,GA", "", "a US state's code"),
        ("CA", "billing state", "a US state's code"),
        ("CA", "country iso code", "a country code"),
        ("NA", "country", "a country code"),
        ("NA", "seats", "a null marker"),
        ("N/A,nan,NULL", "", "a null marker"),
        ("Jordan", "country of birth", "a country's ISO name"),
        ("Russia,Vietnam,South Korea,France,Spain", "", "a country"),
        ("May", "month", "a month"),
        ("May,Jun", "month", "a month's short name"),
        ("MONDAY,FRIDAY", "", "a weekday in capitals"),
        ("usd", "currency", "a currency code in lower case"),
        ("USD,EUR,GBP", "", "a currency code"),
        ("UTC", "", "a time zone"),
        ("Japan", "country", "a country's ISO name"),
        ("europe/london", "", "a time zone in lower case"),
        ("GET,POST,DELETE", "", "an HTTP method"),
        ("200,404", "status code", "an HTTP status"),
        ("HTTP/1.1", "", "an HTTP version"),
        ("info", "log level", "a log level in lower case"),
        ("latin-1", "encoding", "a character encoding"),
        ("+1 (415) 555-2671", "", "a telephone number"),
        (
            "07911 123456,020 7946 0958,0161 496 0123,07400 654321,0113 496 0999",
            "phone",
            "a telephone number in national form",
        ),
    ],
)
def test_members_are_recognised(values, hint, name):
    assert vocabulary_of(values.split(","), hint.split()).name == name


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        *((value, "") for value in ("May", "Jordan", "Chad", "MS", "ALL", "200", "-", "+", "none", "Nan", "+65", "")),
        ("April,May,June,August", "first name"),
        ("Jordan,Chad,Georgia,India,Kenya,Israel", "name"),
        ("Jordan", "country manager"),
        ("MS,TB,CF,PE,AS,MM", "diagnosis"),
        ("ALL,AML,CML", "diagnosis"),
        ("Al,Jo,Mo,Li,Bo,Si", ""),
        ("AA,BB,CC", "grade"),
        ("101,102,103,200,201,202,301,302,303,401,402,403,404", "room"),
        ("200,201,300", "status count"),
        ("OK", "state"),
        ("post", "delivery method"),
        ("critical", "severity"),
        ("French,German,Chinese,Thai,Italian,Korean", "cuisine"),
        ("PASSWORD,PREGNANT,DIABETES", ""),
        ("0306406152", "order id"),
        ("91234567", "phone"),
        ("65", "country count"),
    ],
)
def test_lookalikes_are_not_taken_for_members(values, hint):
    assert vocabulary_of(values.split(",") * 20, hint.split()) is None


def test_nine_in_ten_is_the_line_wherever_the_others_stand():
    members = COUNTRIES * 15
    assert vocabulary_of(["UK"] * 10 + members) is vocabulary_of(COUNTRIES) is vocabulary_of(members + ["UK"] * 10)
    assert vocabulary_of(["UK"] * 11 + members) is None
    assert vocabulary_of([]) is None


def test_one_odd_spelling_does_not_widen_the_set():
    assert not vocabulary_of(["France"] * 20 + ["Russia"], ["country"]).has("Russia")
    assert not vocabulary_of(["+6591234567"] * 20 + ["+65 9123 4567"]).has("+65 9123 4567")


def test_ordinary_values_load_no_package():
    program = (
        "import sys; from tracemask.replay.mocks.vocabularies import vocabulary_of\n"
        "before = set(sys.modules)\n"
        "for value in ('Wilhelmina', 'CUS-48200', 'paid', '418.27', 'US', '2024-01-01'): vocabulary_of([value])\n"
        "vocabulary_of([f'CUS-{n}' for n in range(500)], ['customer', 'id'])\n"
        "print(sorted(set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_sql_words_of_each_dialect():
    words = "select ILIKE TOP DATE_TRUNC strftime julianday GETDATE Nvarchar jsonb to_char QUALIFY group_concat pragma"
    assert [word for word in words.split() if not is_sql_word(word)] == []


def test_words_that_could_tell_of_a_person_are_no_sql_words():
    words = "terminated Inactive condition owner salary pregnant hiv Ada secret locked family x ſelect"
    assert [word for word in words.split() if is_sql_word(word)] == []
