import random
import re

import pytest

from tracemask.replay.mocks.constraints import matches, text_matching

PATTERNS = [
    r"^ACC-\d{5}$",
    r"[^@\s]+@[^@\s]+\.[a-z]{2,}",
    r"(?P<quote>['\"])\w+(?P=quote)",
    r"(?=.*[A-Z])(?=.*\d)(?=.*[^\w\s]).{8,}",
    r"(?!000)\d{3}-\d{2}",
    r"(?x) (\d{1,3} \.){3} \d{1,3}  # an address",
    r"(?i)[a-f0-9]{8}(?:-[a-f0-9]{4}){3}",
    r"\s*(\S+)\s+\[(.+?)\]\s*",
    r"(<)?\w+(?(1)>)",
    r"[一-鿿]{2,4}",
    r"[(?:]\(?:x",
    r"(\w+\s?)+",
    r".*",
]


@pytest.mark.parametrize("source", PATTERNS)
def test_an_invented_text_is_short_printable_and_matches(source):
    pattern = re.compile(source)
    for seed in range(20):
        text = text_matching(pattern, random.Random(seed))
        assert pattern.fullmatch(text)
        assert text.isprintable()
        assert 0 < len(text) < 60
        assert text == text_matching(pattern, random.Random(seed))


@pytest.mark.parametrize("source", [r"a(?!b)b", r"\x00+", r"(a{1000}){1000}", r"[^\s\S]"])
def test_none_when_no_short_printable_text_matches(source):
    assert text_matching(re.compile(source), random.Random(0)) is None


def test_matching_agrees_with_fullmatch():
    patterns = [re.compile(source) for source in PATTERNS]
    texts = ["", "ACC-12345\n", "é ü", *(text_matching(pattern, random.Random(1))[:16] for pattern in patterns)]
    for pattern in patterns:
        assert [matches(pattern, text) for text in texts] == [bool(pattern.fullmatch(text)) for text in texts]


@pytest.mark.parametrize("source", [r"(a+)+", r"(a|aa)+", r"(a|a?)*", r"a*" * 12, r"(?=(a+)+b).*", r"(a*)*\1"])
def test_a_pattern_that_backtracks_for_ever_gives_an_answer(source):
    assert not matches(re.compile(source), "a" * 200 + "!")


def test_a_risky_pattern_keeps_its_flags_and_still_matches_after_a_timeout():
    pattern = re.compile(r"(a|aa)+", re.IGNORECASE)
    assert not matches(pattern, "a" * 200 + "!")
    assert matches(pattern, "A" * 200)
