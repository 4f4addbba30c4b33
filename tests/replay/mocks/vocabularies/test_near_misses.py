import random

import pytest

from tracemask.replay.mocks.vocabularies import near_miss, vocabulary_of

CASES = [
    ("SG", "country", "UK", "two capitals that are no country code"),
    ("SG", "country", "de", "a country code in lower case"),
    ("sg", "country", "DE", "a country code in capitals"),
    ("SG", "country", "DEU", "a three-letter country code instead of a country code"),
    ("SG", "country", " de", "a country code in lower case, with a space before it"),
    ("SG", "country", "U.S.", "a country code with a full stop in it, with a full stop after it"),
    ("France", "country", "Russia", "a country under another name"),
    ("France", "country", "Germny", "a country's ISO name with a letter missing"),
    ("France", "country", "Germnay", "a country's ISO name with two letters swapped"),
    ("USD", "currency", "EUR ", "a currency code with a space after it"),
    ("USD", "currency", "\ufeffEUR", "a currency code with a byte order mark before it"),
    ("USD", "currency", "RMB", "three capitals that are no currency code"),
    ("UTC", "", "europe/london", "a time zone in lower case"),
    ("UTC", "", "America/New York", "a time zone with a space for its underscore"),
    ("UTC", "", "Europe/Munich", "something written like a time zone that is not one"),
    ("UTC", "", "PST", "three capitals that are no time zone"),
    ("en_US", "", "en-GB", "a locale with a hyphen for its underscore"),
    ("en_US", "", "en_UK", "something written like a locale that is not one"),
    ("Jan", "month", "Sept", "the first four letters of a month"),
    ("200", "status", "499", "three digits that are no HTTP status"),
    ("text/html", "", "text/csv; header=present", "a MIME type with a parameter"),
    ("+6591234567", "", "+659123456", "a telephone number with a digit too few"),
    ("+6591234567", "", "+65912345678", "a telephone number with a digit too many"),
    ("+6591234567", "", "6591234567", "a telephone number without its plus"),
    ("+6591234567", "", "+65 9123 4567", "a telephone number in groups"),
    ("+65 9123 4567", "", "+1 (415) 555-2671", "a telephone number with unusual punctuation"),
    ("USD", "currency", "EUR\r\n", "a currency code with a carriage return and a line break after it"),
    ("US0378331005", "", "US0378331006", "an ISIN with a wrong check digit"),
    ("GB82WEST12345698765432", "", "GB82WEST12345698765433", "an IBAN with a wrong check digit"),
    ("0306406152", "isbn", "306406152", "an ISBN-10 without its leading zero"),
]


@pytest.mark.parametrize(("member", "hint", "text", "words"), CASES)
def test_a_near_miss_is_described_and_drawn_in_kind(member, hint, text, words):
    vocabulary, rng = vocabulary_of([member], hint.split()), random.Random(4)
    miss = near_miss(text, vocabulary)
    assert miss.words == words
    drawn = [miss.draw(rng) for _ in range(20)]
    assert not any(map(vocabulary.has, drawn))
    assert len(set(drawn)) > 2
    assert [getattr(near_miss(other, vocabulary), "words", None) for other in drawn] == [words] * len(drawn)


@pytest.mark.parametrize("texts", [("UK", "EU"), ("de", "jp"), ("FR  ", "US     "), ("Germany", "Japan")])
def test_draws_depend_on_the_kind_alone(texts):
    vocabulary = vocabulary_of(["SG"], ["country"])
    first, second = (near_miss(text, vocabulary) for text in texts)
    assert first == second
    assert first.draw(random.Random(5)) == second.draw(random.Random(5))


@pytest.mark.parametrize("member", ["UTC", "+6591234567", "en_US", "US0378331005", "text/html"])
@pytest.mark.parametrize("text", ["", " ", "see the note", "Wilhelmina", "12.5", "N/A", "x" * 5000])
def test_nothing_like_a_member_is_no_near_miss(member, text):
    vocabulary = vocabulary_of([member])
    assert near_miss(text, vocabulary) is None
    assert near_miss(member, vocabulary) is None
