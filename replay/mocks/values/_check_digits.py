"""Identifiers whose check digits must stay right, or stay wrong."""

import random
import re

from stdnum import ean, luhn

from ....schemas import nric_check_letter
from ._words import scrambled

NRIC = re.compile(r"[stfgm][0-9]{7}[a-z]")
IBAN = re.compile(r"[a-z]{2}[0-9]{2}[a-z0-9]{11,30}")
CARD_LENGTHS = range(13, 20)


def _nric_letter(body: str) -> str:
    return nric_check_letter(body).lower()


def has_wrong_check_letter(text: str) -> bool:
    return bool(NRIC.fullmatch(text.lower())) and _nric_letter(text[:-1].lower()) != text[-1].lower()


def mock_nric(original: str, series: str, number: int) -> str:
    body = f"{series}{number:07}"
    if _nric_letter(original[:-1]) == original[-1]:
        return body + _nric_letter(body)
    return body + _nric_letter(body[:-1] + str((int(body[-1]) + 1) % 10))


def _luhn_digit(body: str) -> int:
    return int(luhn.calc_check_digit(body))


def _ean_digit(body: str) -> int:
    return int(ean.calc_check_digit(body))


def with_check_digit(original: str, body: str) -> str:
    """Cards by Luhn's rule; at 13 digits also EAN and ISBN."""
    rules = (_ean_digit, _luhn_digit) if len(original) == 13 else (_luhn_digit,)
    for rule in rules:
        if rule(original[:-1]) == int(original[-1]):
            return body + str(rule(body))
    right = [rule(body) for rule in rules]
    return body + str(next(digit % 10 for digit in range(right[0] + 1, 13) if digit % 10 not in right))


def mock_iban(original: str, rng: random.Random) -> str | None:
    """None unless it has the layout of its country's IBANs. The country decides that layout, and so stays."""
    from stdnum import iban

    def repaired(number: str) -> str:
        return number[:2] + str(iban.calc_check_digits(number)) + number[4:]

    if not iban.is_valid(repaired(original), check_country=False):
        return None
    national = iban.is_valid(repaired(original))
    for _ in range(5000):
        mock = repaired(original[:4] + scrambled(original[4:], rng))
        # A few countries have check digits of their own inside.
        if iban.is_valid(mock) == national:
            break
    if iban.is_valid(original, check_country=False):
        return mock
    return f"{mock[:2]}{(int(mock[2:4]) - 2 + rng.randrange(1, 97)) % 97 + 2:02}{mock[4:]}"
