"""Every public set, with the evidence that it takes to call some values its members."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from . import _lists as lists
from ._identifiers import Identifiers
from ._phones import INTERNATIONAL, NORTH_AMERICAN, STYLES, phones
from ._vocabulary import CASES, Listed, Members, Vocabulary


@dataclass(frozen=True, eq=False)
class Entry:
    vocabulary: Vocabulary
    hints: str = ""
    """Words for the set. In a column that is named for it, one member is enough."""
    enough: int | None = None
    """How many different members need no hint. None where many prove nothing: statuses look like room numbers."""
    loose_hints: str = ""
    """Words that such a column often has in its name, as do many others."""
    unmistakable: str | None = None
    """The pattern of members that can be nothing else, and so need neither a hint nor company."""
    doubtful: str | None = None
    """The pattern of members that are no evidence, because they more often mean something else in such a column."""
    respelt: bool = False
    """Whether this is not the set's own case. It loses a tie: "de" and "fr" are languages before they are countries."""
    lenient: bool = False
    """Whether this takes in a stricter set. That one wins where it fits, so that its odd value stays a near miss."""


def _cases(entry: Entry, *cases: str) -> Iterator[Entry]:
    """The entry, then the same set in other cases."""
    yield entry
    assert isinstance(entry.vocabulary, Listed)
    for case in cases:
        # In title case, short codes are names: Al, Jo, Mo, Ben.
        is_code = case == _TITLE and entry.vocabulary.shape in (_TWO, _THREE, _TWO.lower(), _THREE.lower())
        yield replace(
            entry, vocabulary=entry.vocabulary.spelt(case), respelt=True, enough=None if is_code else entry.enough
        )


def _listed(name: str, topic: str, shape: str, load: Callable[..., Members], *arguments: object) -> Listed:
    return Listed(name, topic, shape, partial(load, *arguments))


def _nulls(name: str, markers: tuple[str, ...], load: Callable[[], Members]) -> Entry:
    shape = "|".join(map(re.escape, markers))
    return Entry(Listed(name, "null", shape, load), unmistakable=shape)


def _identifier(name: str, module: str, shape: str, layouts: str, hints: str, *, alone: bool = False) -> Entry:
    # One number in ten passes a check digit by luck, so six different ones do once in a million.
    return Entry(Identifiers(name, module, shape, layouts), hints, 6, unmistakable=shape if alone else None)


_UPPER, _LOWER, _TITLE = CASES
_TWO, _THREE = "[A-Z]{2}", "[A-Z]{3}"
_NAME = r"[A-ZÅ][^0-9@_/]{2,59}"
_AREAS = (
    "Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US"
)
_ZONE = rf"(?:{_AREAS})/[\w/+-]+"
_OLD_ZONE = "[A-Z][A-Za-z]{1,8}|GMT[+-]?0|[A-Z]ST[0-9][A-Z]DT|GB-Eire|NZ-CHAT|W-SU"
_MIME = r"(?:application|audio|font|image|message|model|multipart|text|video)/[\w.+-]+"
_HTTP_VERSION = r"HTTP/[0-9](?:\.[0-9])?"
_STATUS_LINE = r"[1-5][0-9]{2} [A-Z][A-Za-z' -]+"
_LOCALE = "[a-z]{{2,3}}{0}(?:[A-Z][a-z]{{3}}{0})?[A-Z]{{2}}"
_EU = "AT|BE|BG|CY|CZ|DE|DK|EE|EL|ES|FI|FR|HR|HU|IE|IT|LT|LU|LV|MT|NL|PL|PT|RO|SE|SI|SK|XI"

_COUNTRY = "country countries nation nationality citizenship"
_PLACE = "origin destination region market territory residence iso cc"
_LANGUAGE = "language languages lang locale"
_DIALLING = "dial dialing dialling calling idd country"
_WEEKDAY = "weekday day dow dayofweek"
PHONE_HINTS = "phone telephone tel mobile cell cellphone fax msisdn whatsapp landline"


def _names_and_codes() -> Iterator[Entry]:
    for name, topic, shape, load, arguments, hints, enough, loose in (
        ("a month", "month", "[JFMASOND][a-z]{2,8}", lists.months, ["wide"], "month mon mth", 5, "period"),
        (
            "a month's short name",
            "month",
            "[JFMASOND][a-z]{2}",
            lists.months,
            ["abbreviated"],
            "month mon mth",
            5,
            "period",
        ),
        ("a weekday", "weekday", "[MTWFS][a-z]{2,5}day", lists.weekdays, ["wide"], _WEEKDAY, 2, ""),
        ("a weekday's short name", "weekday", "[MTWFS][a-z]{2}", lists.weekdays, ["abbreviated"], _WEEKDAY, 4, ""),
        ("a US state", "state", _NAME, lists.us_states, ["name"], "state", 6, "province region"),
        ("a country's ISO name", "country", _NAME, lists.iso_country_names, [], _COUNTRY, 5, _PLACE),
    ):
        yield from _cases(Entry(_listed(name, topic, shape, load, *arguments), hints, enough, loose), _UPPER, _LOWER)
    countries = _listed("a country", "country", _NAME, lists.country_names)
    yield from _cases(Entry(countries, _COUNTRY, 5, _PLACE, lenient=True), _UPPER, _LOWER)
    # Without a hint, "French", "German" and "Chinese" may be nationalities, school subjects or cuisines.
    yield from _cases(
        Entry(_listed("a language", "language", _NAME, lists.languages, "name"), _LANGUAGE), _UPPER, _LOWER
    )

    # Where two sets fit equally, the earlier wins: five codes that are all states are unlikely to be countries.
    states = _listed("a US state's code", "state", _TWO, lists.us_states, "code")
    yield from _cases(Entry(states, "state", 5, "province region", doubtful="(?i:ok)"), _LOWER, _TITLE)
    for name, shape, field in (("a country code", _TWO, "alpha_2"), ("a three-letter country code", _THREE, "alpha_3")):
        yield from _cases(
            Entry(_listed(name, "country", shape, lists.country_codes, field), _COUNTRY, 5, _PLACE), _LOWER, _TITLE
        )
    currencies = _listed("a currency code", "currency", _THREE, lists.currencies)
    yield from _cases(Entry(currencies, "currency currencies ccy curr cur", 3, "base quote unit"), _LOWER, _TITLE)
    for name, shape, field in (
        ("a language code", _TWO, "alpha_2"),
        ("a three-letter language code", _THREE, "alpha_3"),
    ):
        yield from _cases(
            Entry(_listed(name, "language", shape.lower(), lists.languages, field), _LANGUAGE, 5), _UPPER, _TITLE
        )
    for name, separator in (("a locale", "_"), ("a language tag", "-")):
        shape = _LOCALE.format(separator)
        entry = Entry(_listed(name, "language", shape, lists.locales, separator), f"{_LANGUAGE} culture", 3)
        own, *others = _cases(entry, _LOWER, _UPPER)
        yield from (replace(own, unmistakable=shape), *others)
    yield Entry(
        _listed("a dialling code", "dialling", r"\+[0-9]{1,3}", lists.dialling_codes, "+"),
        f"{_DIALLING} prefix {PHONE_HINTS}",
        6,
    )
    yield Entry(
        _listed("a dialling code without its plus", "dialling", "[0-9]{1,3}", lists.dialling_codes, ""), _DIALLING
    )


def _computing() -> Iterator[Entry]:
    zones = _listed("a time zone", "zone", rf"{_ZONE}|{_OLD_ZONE}", lists.zones)
    # Some old zones are plain names, such as "Japan" and "Turkey".
    entry = Entry(zones, "timezone tz tzid tzname", 3, "zone", f"(?i:{_ZONE})|UTC", doubtful="[A-Za-z]{4,}")
    yield from _cases(entry, _LOWER, _UPPER)
    methods = _listed("an HTTP method", "method", "[A-Z]{3,7}", lists.http_methods)
    # A parcel goes by post, and a medicine by patch.
    yield from _cases(Entry(methods, "method verb http", 3, doubtful="[Pp]ost|[Pp]atch|[Hh]ead"), _LOWER, _TITLE)
    yield Entry(
        _listed("an HTTP status", "status", "[1-5][0-9]{2}", lists.http_statuses, "{code}"),
        "status statuscode http",
        None,
        "response",
    )
    lines = _listed("an HTTP status with its phrase", "status", _STATUS_LINE, lists.http_statuses, "{code} {phrase}")
    yield Entry(lines, unmistakable=_STATUS_LINE)
    versions = _listed("an HTTP version", "version", _HTTP_VERSION, lists.http_versions)
    yield from _cases(Entry(versions, unmistakable=f"(?i:{_HTTP_VERSION})"), _LOWER)
    yield from _cases(
        Entry(_listed("a MIME type", "mime", _MIME, lists.mime_types), unmistakable=f"(?i:{_MIME})"), _UPPER, _TITLE
    )
    levels = _listed("a log level", "level", "[A-Z]{4,8}", lists.log_levels)
    # A patient's state and an accident have a severity too.
    entry = Entry(levels, "level loglevel levelname log severity", 3, doubtful="(?i:critical|fatal|trace)")
    yield from _cases(entry, _LOWER, _TITLE)
    encodings = _listed("a character encoding", "encoding", "[a-z][a-z0-9_-]{2,24}", lists.encodings)
    unmistakable = "(?i:utf-?(?:8|16|32)[a-z-]{0,4}|iso-8859-[0-9]{1,2}|windows-125[0-9])"
    yield from _cases(Entry(encodings, "encoding charset codec", None, "", unmistakable), _UPPER)


def _identifiers() -> Iterator[Entry]:
    vat = "DE#########|ATU########|DK########|FI########|PL##########|PT#########|IT#######0###"
    yield _identifier(
        "an EU VAT number", "eu.vat", f"(?:{_EU})[0-9A-Z]{{2}}[0-9]{{5}}[0-9A-Z]{{1,5}}", vat, "vat", alone=True
    )
    yield _identifier("a British VAT number", "gb.vat", "GB[0-9]{9}", "GB#########", "vat")
    ibans = ("DE00##################", "GB00@@@@##############", "NL00@@@@##########", "CH00#################")
    yield _identifier("an IBAN", "iban", "[A-Z]{2}[0-9]{2}[0-9A-Z]{11,30}", "|".join(ibans), "iban", alone=True)
    grouped = "|".join(" ".join(re.findall(".{1,4}", layout)) for layout in ibans)
    shape = "[A-Z]{2}[0-9]{2}(?: [0-9A-Z]{4}){2,7} [0-9A-Z]{1,4}"
    yield _identifier("an IBAN in groups of four", "iban", shape, grouped, "iban", alone=True)
    isins = "US##########|GB00########|DE000#######|FR00########|JP3#########"
    yield _identifier("an ISIN", "isin", "[A-Z]{2}[0-9A-Z]{9}[0-9]", isins, "isin", alone=True)
    # A BIC has no check digit, and many words of eight capitals pass for one.
    bics = Identifiers("a BIC", "bic", "[A-Z]{6}[0-9A-Z]{2}(?:[0-9A-Z]{3})?", "@@@@DE2@|@@@@GB2@|@@@@FR2@|@@@@US3@")
    yield Entry(bics, "bic swift", 12)
    for row in (
        ("an LEI", "lei", "[0-9A-Z]{18}[0-9]{2}", "####00@@##@@##@@##00", "lei"),
        ("a CUSIP", "cusip", "[0-9]{3}[0-9A-Z]{5}[0-9]", "#########", "cusip"),
        ("a SEDOL", "gb.sedol", "[0-9B-Z][0-9B-Z]{5}[0-9]", "B######", "sedol"),
        ("an ISBN-10", "isbn", "[0-9]{9}[0-9X]", "1#########", "isbn"),
        ("an ISBN-10 with hyphens", "isbn", "(?=.{13}$)[0-9]+-[0-9]+-[0-9]+-[0-9X]", "0-3##-#####-#", "isbn"),
        ("an ISBN-13", "isbn", "97[89][0-9]{10}", "9781#########", "isbn"),
        ("an ISBN-13 with hyphens", "isbn", "97[89](?:-[0-9]+){1,4}", "978-0-3##-#####-#", "isbn"),
        ("an ISSN", "issn", "[0-9]{4}-[0-9]{3}[0-9X]", "####-####", "issn"),
        ("an EAN", "ean", "[0-9]{13}", "4############|5############", "ean gtin barcode"),
        ("a UPC", "ean", "[0-9]{12}", "7###########|8###########", "upc gtin barcode"),
        ("a card number", "luhn", "[2-6][0-9]{15}|3[47][0-9]{13}", "4###############|51##############", "card pan"),
        ("a card number in groups of four", "luhn", "[2-6][0-9]{3}(?: [0-9]{4}){3}", "4### #### #### ####", "card pan"),
        ("an IMEI", "imei", "[0-9]{15}", "35#############", "imei"),
        ("a US routing number", "us.rtn", "[0-9]{9}", "11#######|12#######", "routing aba rtn"),
        ("an NHS number", "gb.nhs", "[0-9]{10}", "999#######", "nhs"),
        ("a Canadian SIN", "ca.sin", "[0-9]{9}", "1########|4########", "sin"),
        ("a Dutch BSN", "nl.bsn", "[0-9]{9}", "1########|2########", "bsn"),
        ("a Spanish DNI", "es.dni", "[0-9]{8}[A-Z]", "########@", "dni nif"),
        ("an ABN", "au.abn", "[0-9]{11}", "5##########", "abn"),
        ("a CPF", "br.cpf", r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}", "###.###.###-##", "cpf"),
        ("a CNPJ", "br.cnpj", r"[0-9]{2}\.[0-9]{3}\.[0-9]{3}/[0-9]{4}-[0-9]{2}", "##.###.###/0001-##", "cnpj"),
        ("an Aadhaar number", "in_.aadhaar", "[2-9][0-9]{11}", "############", "aadhaar"),
    ):
        yield _identifier(*row)


CATALOGUE = (
    # `float` reads these four and no other marker, so one of them must be mocked by another of them.
    _nulls("a spelling of NaN", lists.NOT_A_NUMBER, lambda: Members(lists.NOT_A_NUMBER, ("NaN", "nan"))),
    _nulls("a null marker", lists.NULLS, lists.nulls),
    _nulls("a null marker that pandas reads as text", lists.OTHER_NULLS, lambda: Members(lists.OTHER_NULLS)),
    *_names_and_codes(),
    *_computing(),
    *(Entry(phones(None, style), unmistakable=INTERNATIONAL, lenient=style == "any") for style in STYLES),
    Entry(phones("US", "standard"), unmistakable=NORTH_AMERICAN),
    *_identifiers(),
)
