"""Shell, SQL, code and patches that a model wrote. Their keywords and well-known commands stay."""

import keyword
import re

from ._pen import Pen
from ._words import ALNUM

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
_SQL = """
all alter and as asc avg begin between by case cast coalesce column commit count create cross date delete desc distinct
drop else end except exists explain false from full group having if ilike in index inner insert integer intersect into
is join key left like limit lower max min not null offset on or order outer over partition pragma primary real
returning right round select set sum table text then true union update upper using values varchar view when where with
"""
KEYWORDS = frozenset([*_WORDS.split(), *_SQL.split(), *_SQL.upper().split(), *keyword.kwlist, "EOF"])
LABELS = frozenset(("command", "commands", "cmd", "argv", "script", "code", "sql", "patch", "diff", "statement"))
_STARTS = re.compile(
    r"(?is)\s*(?:select\b.*\bfrom\b|insert\s+into\b|update\s+\S+\s+set\b|delete\s+from\b|create\s+table\b"
    r"|with\s+\w+\s+as\s*\(|\*\*\* Begin Patch|diff --git |#!/)"
)
_PIECES = re.compile(
    r"(?P<kept>^\*\*\* (?:(?:Begin|End) Patch$|End of File$|(?:Add|Update|Delete) File:|Move to:)"
    rf"|(?<![^\s])-(?:[A-Za-z]|l[achts]|lah|al|r[fnil]|fr|[xc]z?v?f|s[Sf]|euo|name|type|exec|maxdepth)(?!\S)"
    rf"|(?<!{ALNUM})(?:os|sys|json|csv|re|pd|np|self|console)\.(?=[a-z])|(?<=\s)[12]>(?:&[12])?|<<-? ?['\"]?EOF['\"]?)"
    r"|(?P<run>(?<=\s-c )['\"]|(?<=\s-lc )['\"])"
    r"|(?P<data>'[^'\n]{0,2000}+'|\"[^\"\n]{0,2000}+\"|(?<![^\s])(?:#|//|-- ).*)",
    re.MULTILINE,
)


def looks_like_code(text: str) -> bool:
    return bool(_STARTS.match(text[:2000]))


def mask_code(text: str, pen: Pen) -> str:
    """What is in quotes or comments is data, whatever it spells."""

    def data(word: str) -> str:
        return pen.ids.word(word) if word.lower() in pen.linked else pen.filler(word)

    def code(word: str) -> str:
        return word if word in KEYWORDS or word in pen.shared.survey.headers else data(word)

    def token(match: re.Match[str]) -> str:
        whole = match[0]
        return whole if whole in KEYWORDS or whole in pen.shared.survey.headers else pen.token(match, code)

    text, pieces, at = pen.aliased(text), [], 0
    for match in _PIECES.finditer(text):
        pieces.append(pen.shared.tokens.sub(token, text[at : match.start()]))
        pieces.append(pen.prose(match[0], data) if match.lastgroup == "data" else match[0])
        at = match.end()
    return "".join(pieces) + pen.shared.tokens.sub(token, text[at:])
