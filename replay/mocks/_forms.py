"""What kind of thing a piece of text is, told from its format."""

import functools
import re

from ...schemas import Value
from ._dates import MOMENT
from ._words import ALNUM, LETTER, RUN, SHAPE

EXTENSIONS = frozenset(
    """avro bak bat bin bmp c cfg conf cpp cs css csv dat db diff doc docx eml env gif go gz h htm html ini ipynb java
    jpeg jpg js json jsonl jsx lock log md mp3 mp4 ndjson parquet patch pdf php png ppt pptx psv py pyc rb rs rst rtf
    sh sql sqlite svg tab tar tex tgz tif tiff tmp toml ts tsv tsx txt wav webp
    xls xlsm xlsx xml yaml yml zip""".split()  # noqa: SIM905
)
BOOLEANS = {word: pair for pair in (("true", "false"), ("yes", "no")) for word in pair}
CHUNK = f"{ALNUM}++(?:[-_.@+]++{ALNUM}++)*+"
SPACED_IBAN = r"[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?"

_MONEY = r"(?:A{0,2}\$|[£¥\u20a0-\u20cf%])"
_SPACE = r"[ \xa0\u202f\u2009]"
_DIGITS = r"(?:9+|9{1,3}(?:(?:,99)*,999|[.' \xa0\u202f\u2009\u2019]999)+)(?:[.,]9*)?|[.,]9+"
_NUMBER = re.compile(rf"[-+\u2212(]?(?:{_MONEY}{_SPACE}?)?-?(?:{_DIGITS})(?:{_SPACE}?{_MONEY})?[-)]?")
SCIENTIFIC = re.compile(r"([-+]?(?:[0-9]+\.[0-9]*|[0-9]+(?=[eE][-+])|[0-9]))([eE][-+]?[0-9]{1,3})")
_GROUPED = re.compile(r"[+(]*9[-9 ().\xa0/]*9")
_MAIL = re.compile(f"{CHUNK}")
_WORD = re.compile(f"{LETTER}+")
_PLAIN_WORDS = re.compile(r"[Aa]+(?: [Aa]+){1,5}")
_IBAN = re.compile(r"AA99(?: [A9]{4}){2,7}(?: [A9]{1,3})?")
_DATE_FIELDS = re.compile(r"9{4}-99|99/9{4}|9+([-/.])9+\1(?:9{1,2}|9{4})|.*9:99.*|.*[Aa]{3}.*", re.DOTALL)
_SHORT = 80
_ASCII_SHAPE = bytes(SHAPE.get(code, code) for code in range(256))


@functools.lru_cache(maxsize=1 << 14)
def _form_of_shape(shape: str) -> tuple[str, bool]:
    """The form, and whether the text may yet turn out to be a date or a number with an exponent."""
    if not RUN.search(shape):
        return "empty", False
    if shape != shape.strip():
        return "padded", False
    if not shape.strip("9"):
        return "integer", False
    if shape in ("9999-99-99", "99:99:99"):
        return "moment", False
    if _WORD.fullmatch(shape):
        return "word", False
    if _PLAIN_WORDS.fullmatch(shape):
        return "names", False
    unsure = (
        "9" in shape and "@" not in shape and bool(_DATE_FIELDS.fullmatch(shape) or re.search("9[Aa][-+]?9+$", shape))
    )
    if shape.count("9") < 20 + 20 * (" " not in shape) and _NUMBER.fullmatch(shape) and not re.match(r"\+9{8}", shape):
        return ("grouped" if re.fullmatch(r"999(\.999){3}", shape) else "number"), unsure
    if _GROUPED.fullmatch(shape):
        return "grouped", unsure
    if _IBAN.fullmatch(shape):
        return "iban", False
    if _MAIL.fullmatch(shape) and ("@" in shape or "9" in shape):
        return "mail" if "@" in shape else "dotted" if "." in shape else "token", unsure
    return "phrase" if len(shape.split()) <= 6 and "\n" not in shape and "\r" not in shape else "text", unsure


@functools.lru_cache(maxsize=1 << 14)
def _form_of_ascii(shape: bytes) -> tuple[str, bool]:
    return _form_of_shape(shape.decode())


def form_of(text: str) -> str:
    if len(text) <= _SHORT and text.isascii():
        if text.isalpha():
            return "word"
        if text.isdigit():
            return "integer"
        # Several times quicker than translating the string.
        form, unsure = _form_of_ascii(text.encode().translate(_ASCII_SHAPE))
    elif len(text) > _SHORT:
        if text.isascii() and text.isdigit():
            return "integer"
        return "empty" if not RUN.search(text) else "text" if len(text.split(None, 6)) > 6 or "\n" in text else "phrase"
    else:
        form, unsure = _form_of_shape(text.translate(SHAPE))
    if unsure:
        if MOMENT.fullmatch(text):
            return "moment"
        if SCIENTIFIC.fullmatch(text):
            return "number"
    return form


def survey_forms(texts: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The form and the kind of each. Most follow from the shape alone, and all shapes are made in one go."""
    shapes = "\0".join(texts).encode("ascii", "replace").translate(_ASCII_SHAPE).split(b"\0")
    forms, kinds = {}, {}
    for text, shape in zip(texts, shapes if len(shapes) == len(texts) else [b"?"] * len(texts), strict=True):
        form, kind = _certain(shape) if len(shape) <= _SHORT else ("", "")
        forms[text] = form = form or form_of(text)
        kinds[text] = kind or kind_of(text, form)
    return forms, kinds


@functools.lru_cache(maxsize=1 << 14)
def _certain(shape: bytes) -> tuple[str, str]:
    """The form and kind of all text of this shape. Empty where they depend on the text."""
    # A question mark may stand for a character outside ASCII, and a short word may be a boolean.
    form, unsure = ("", True) if b"?" in shape else _form_of_ascii(shape)
    if unsure:
        return "", ""
    return form, "" if form == "padded" or (form == "word" and len(shape) < 6) else kind_of(shape.decode(), form)


def kind_of(text: str, form: str | None = None) -> str:
    """As in `Cell.kind`, before anything is known of its column."""
    form = form or form_of(text)
    if form == "padded":
        return kind_of(text.strip())
    if form == "moment":
        return "time" if ":" in text[:3] else "date"
    if form == "word" and text.lower() in BOOLEANS:
        return "boolean"
    return _KINDS.get(form, "identifier")


_KINDS = {"empty": "empty", "integer": "number", "number": "number", "text": "text"}
_KINDS |= dict.fromkeys(("word", "names", "phrase"), "words")


def shape_of(value: Value) -> str:
    """Says what a value is like, with none of its content."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float):
        return (
            f"a number like {str(value).translate(SHAPE)}" if abs(value) < 1e30 else "a number out of the usual range"
        )
    if isinstance(value, dict | list | tuple | set | frozenset):
        return f"a {type(value).__name__} of {len(value)} item{'s' * (len(value) != 1)}"
    if not isinstance(value, str):
        return f"a value of type {type(value).__name__}"
    kind = kind_of(value)
    if kind == "empty":
        return "text with no letters or digits" if value else "empty text"
    if kind in ("boolean", "text"):
        return "a boolean as text" if kind == "boolean" else "free text"
    if "@" in value and kind == "identifier":
        return "a mail address"
    if kind == "words":
        count = len(value.split())
        return f"{count} word{'s' * (count != 1)}" + ("" if value.isascii() else " with characters outside ASCII")
    pattern = re.sub(LETTER, lambda letter: "A" if letter[0].isupper() else "a", value).translate(SHAPE)
    if kind == "date":
        pattern = re.sub("Aa+", "Month", pattern)
    return f"{'an' if kind == 'identifier' else 'a'} {kind} like {ascii(pattern)[1:-1]}"
