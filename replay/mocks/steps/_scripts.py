"""Shell, SQL, code and patches that a model wrote. Their keywords and well-known commands stay."""

import keyword
import re

from ....schemas import Value
from ..values import ALNUM, TOKENS
from ..vocabularies import is_sql_word
from ._masks import Masks

_WORDS = """
apt awk basename bash cargo cat cd chmod chown cmp cp curl cut date df diff dirname do docker done du echo elif env esac
exit export fi file find git go grep gunzip gzip head jq kill kubectl less ln ls make mkdir mv mypy node npm npx paste
pip printf ps psql pwd pytest python python3 rg rm rmdir ruff sed set sh sha256sum sleep sort source sqlite3 ssh stat
sudo tail tar tee test then touch tr tree true false uname uniq unittest unzip uv wc wget which whoami xargs yarn zip
zsh bin dev etc null tmp usr add apply branch checkout clone commit init install log pull push run show status
abs all any append bool bytes dict dump dumps enumerate filter float format get getattr int isinstance items join json
keys len list load loads lower map max min next open os pandas pathlib print range re read readlines replace round self
sorted split str strip sum super sys tuple type upper values write csv numpy pd np df read_csv main init
case catch const console default export extends func function let new package public return static switch this throw
typeof var void eof
"""
_KEYWORDS = frozenset([*_WORDS.split(), *keyword.kwlist, "EOF"])
_LABELS = frozenset(("command", "commands", "cmd", "argv", "script", "code", "sql", "patch", "diff", "statement"))
_SQL = re.compile(
    r"(?is)\s*(?:--[^\n]*\n\s*)*(?:select\s.*\bfrom\s|insert\s+(?:or\s+\w+\s+)?into\s|update\s+\S+\s+set\s"
    r"|delete\s+from\s|(?:create|alter|drop)\s+(?:table|view|index)\s|with\s+(?:recursive\s+)?\w+\s+as\s*\()"
)
_SCRIPT = re.compile(r"\s*(?:\*\*\* Begin Patch|diff --git |#!/)")
_SQL_PIECES = re.compile(
    r"(?P<string>'(?:[^']|'')*+'?)|(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))"
    r'|(?P<quoted>"[^"]*"|`[^`]*`|\[[^\]\d][^\]]*\])'
    rf"|(?P<number>[0-9]+(?:\.[0-9]+)?)(?!{ALNUM})|(?:{ALNUM}|_)+",
    re.DOTALL,
)
# Strings that are arguments of date functions.
_SQL_SETTING = re.compile(
    r"(?i)'(?:(?:%[a-z]|YYYY|MM|DD|[-/: ])+|now|localtime|(?:start of )?(?:year|month|week|day|hour))'"
)
_PIECES = re.compile(
    r"(?P<kept>^\*\*\* (?:(?:Begin|End) Patch$|End of File$|(?:Add|Update|Delete) File:|Move to:)"
    rf"|(?<![^\s])-(?:[A-Za-z]|l[achts]|lah|al|r[fnil]|fr|[xc]z?v?f|s[Sf]|euo|name|type|exec|maxdepth)(?!\S)"
    rf"|(?<!{ALNUM})(?:os|sys|json|csv|re|pd|np|self|console)\.(?=[a-z])|(?<=\s)[12]>(?:&[12])?|<<-? ?['\"]?EOF['\"]?)"
    r"|(?P<run>(?<=\s-c )['\"]|(?<=\s-lc )['\"])"
    r"|(?P<data>'[^'\n]{0,2000}+'|\"[^\"\n]{0,2000}+\"|(?<![^\s])(?:#|//|-- ).*)",
    re.MULTILINE,
)


def is_sql(text: str) -> bool:
    """Not a sentence such as "Select one from the list."."""
    start = text[:2000]
    return bool(_SQL.match(start)) and (start.lstrip()[:4].isupper() or bool(re.search(r"[*=(;_]", start)))


def is_script(label: str | None, text: str) -> bool:
    """Shell, code or a patch. A `code` is more often a product's or a country's."""
    sure = label in ("command", "commands", "cmd", "argv") or bool(re.search(r"[(=\n]", text))
    return not is_sql(text) and (bool(_SCRIPT.match(text)) or (label in _LABELS and sure))


def scripts_in(value: Value, label: str | None = None, depth: int = 0) -> list[str]:
    if isinstance(value, str):
        return [value] if is_script(label, value) else []
    if depth > 20 or not isinstance(value, dict | list | tuple):
        return []
    parts = value.items() if isinstance(value, dict) else [(label, item) for item in value]
    return [script for key, item in parts for script in scripts_in(item, key, depth + 1)]


def mask_sql(text: str, masks: Masks, *, schema: bool = False) -> str:
    """A statement that the twin's tables can answer. In a `schema`, the numbers are constraints, and stay."""
    pen = masks.pen

    def piece(match: re.Match[str]) -> str:
        found = match[0]
        match match.lastgroup:
            case "string":
                return found if _SQL_SETTING.fullmatch(found) else pen.prose(found, pen.ids.word, keyed=True)
            case "comment":
                return pen.prose(found)
            case "quoted":
                return found[0] + masks.shown_name(found[1:-1]) + found[-1]
            case "number":
                # One digit is a position, as in ORDER BY 2, or a count of decimals.
                return found if schema or len(found) == 1 else pen.value(found, keyed=True)
        is_call = text[match.end() : match.end() + 1] == "(" and found.lower() in _KEYWORDS
        return found if is_call or (is_sql_word(found) and not masks.is_hidden(found)) else masks.shown_name(found)

    return _SQL_PIECES.sub(piece, pen.aliased(text))


def mask_code(text: str, masks: Masks) -> str:
    """What is in quotes or comments is data, whatever it spells."""
    pen = masks.pen

    def token(match: re.Match[str]) -> str:
        return match[0] if match[0] in _KEYWORDS or masks.is_shown(match[0]) else pen.token(match, pen.filler)

    text, pieces, at = pen.aliased(text), [], 0
    for match in _PIECES.finditer(text):
        pieces.append(TOKENS.sub(token, text[at : match.start()]))
        pieces.append(pen.prose(match[0]) if match.lastgroup == "data" else match[0])
        at = match.end()
    return "".join(pieces) + TOKENS.sub(token, text[at:])
