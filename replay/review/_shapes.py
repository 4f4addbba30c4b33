"""Tells, by its look or by its field's name, text that is someone's data from text that could be a program's."""

import re

_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?|\d\d?[/.]\d\d?[/.]\d{2,4}")
_TOKEN = re.compile(r"[\w@.+-]+")
_FULL_NAME = re.compile(r"\w+(?:[ '’-]\w+){1,3}")
_FIELD = re.compile(r"[A-Za-z_][A-Za-z_]*(?:-[A-Za-z]+)*(?:\d{1,2}|256)?(?:_[A-Za-z_]+)?")
_MEMBER = re.compile(r"[a-z]+(?:[_ -][a-z]+){0,2}|[A-Z]+(?:_[A-Z]+){1,2}|[A-Z]{5,}")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")

_IDENTIFYING = frozenset(
    """id ids uid uuid name names firstname lastname surname username nickname email mail phone mobile login handle
    who user customer client patient person employee member passenger owner author sender recipient subject""".split()  # noqa: SIM905
)
_SENSITIVE = frozenset(
    """diagnosis diagnoses condition conditions disease diseases symptom symptoms allergy allergies medication
    medications drug drugs treatment treatments procedure procedures lab labs icd blood disability religion
    ethnicity race gender sex orientation pregnancy nationality citizenship marital party union offence offense
    offences offenses conviction convictions""".split()  # noqa: SIM905
)
_PERSONAL = frozenset(
    """address street city town province country zip postcode birth dob occupation employer password secret
    token""".split()  # noqa: SIM905
)


def _words_of(field: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(field)]


def names_someone(field: str) -> bool:
    """Whether a field's values pick out a person or a record, as those of `user_id` and `name` do."""
    return not _IDENTIFYING.isdisjoint(_words_of(field)[-1:])


def is_part_of_name(field: str) -> bool:
    """Many people share a first or a last name, so only the two together pick out one."""
    return re.fullmatch("(?:first|given|middle|last|family|sur)name", "".join(_words_of(field))) is not None


def is_sensitive(field: str) -> bool:
    """Whether all that is under a field, keys too, is data however often it recurs, as under `diagnoses`."""
    return not _SENSITIVE.isdisjoint(_words_of(field))


def is_personal(field: str) -> bool:
    return is_sensitive(field) or not _PERSONAL.isdisjoint(_words_of(field))


def could_be_field(key: str) -> bool:
    """Keys that are ids, dates or people's names are data."""
    return len(key) <= 60 and _FIELD.fullmatch(key) is not None


def could_be_member(value: str) -> bool:
    """A capitalised word may be a name, and a short one in capitals a code such as HIV, so neither counts."""
    return 1 < len(value) <= 30 and _MEMBER.fullmatch(value) is not None


def is_full_name(value: str) -> bool:
    return value.istitle() and _FULL_NAME.fullmatch(value) is not None


def identifiers_in(text: str) -> set[str]:
    """Mail addresses, long numbers, and tokens of letters and digits. Dates and amounts pick out nobody."""
    tokens = {token.strip(".+-").lower() for token in _TOKEN.findall(_DATE.sub(" ", text))}
    return set(filter(_is_identifier, tokens))


def _is_identifier(token: str) -> bool:
    digits = sum(map(str.isdigit, token))
    if "@" in token or (digits >= 5 and "." not in token):
        return True
    return digits > 0 and len(token) >= 4 and any(map(str.isalpha, token)) and not re.fullmatch(r"\d\d?[a-z]+", token)
