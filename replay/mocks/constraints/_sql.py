"""Reads the strings, numbers, patterns and column types of SQL, in any dialect and even in pieces."""

# Lists of words read best as sentences.
# ruff: noqa: SIM905
import re
from decimal import Decimal

from ._findings import Findings

_STATEMENT = re.compile(
    r"""\s*(?:--[^\n]*\n\s*)*\(?(?:
        select\s.*?(?:\bfrom\b|\() | with\s.*?\bas\s*\( | (?:insert|replace|merge)\s+(?:or\s+\w+\s+)?into\s
      | update\s+\S+\s+set\s | delete\s+from\s
      | (?:create|alter)\s+(?:\w+\s+){0,3}(?:table|view|index|type|domain|trigger)\s
      | pragma\s | begin\s*; | drop\s+table\s | (?-i:WHERE|AND|OR|HAVING|CHECK|CASE)\s
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/
      | (?P<token> '(?:[^']|'')*' | "[^"]*" | `[^`]*` | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?(?!\w)
                 | [$?:@]?\w+ | !?~\*? | \S )""",
    re.DOTALL | re.VERBOSE,
)
_NUMBER = re.compile(r"[0-9.]*[0-9][0-9.]*(?:[eE][-+]?[0-9]+)?")
_INTEGER_BITS = {
    "tinyint": 8,
    "smallint": 16,
    "int2": 16,
    "mediumint": 24,
    "int": 32,
    "integer": 32,
    "int4": 32,
    "bigint": 64,
    "int8": 64,
}
# After one of these, as after an operator, a minus is a sign.
_BEFORE_A_VALUE = frozenset(
    "select where and or not between when then else default values in by having set limit".split()
)
_REGEX_OPERATORS = ("regexp", "rlike", "~", "!~", "~*", "!~*")
_SEARCHING_FUNCTIONS = frozenset(
    "instr strpos position locate charindex replace starts_with ends_with prefix suffix contains split_part "
    "string_split".split()
)
_DATE_FUNCTIONS = frozenset("strftime strptime try_strptime date_format str_to_date".split())


def is_sql(text: str) -> bool:
    return _STATEMENT.match(text) is not None


def read_sql(statement: str, found: Findings) -> None:
    tokens = [token for token in _TOKEN.findall(statement) if token]
    words = [token.lower() for token in tokens]
    # The function of each open bracket, with the number of strings that it has had.
    calls: list[tuple[str, int]] = [("", 0)]
    for at, token in enumerate(tokens):
        before = ["", "", *words[max(0, at - 2) : at]][-2:]
        if token == "(":
            calls.append((before[1], 0))
        elif token == ")" and len(calls) > 1:
            calls.pop()
        elif len(token) > 1 and token[0] in "'\"":
            # Double quotes hold a string in MySQL, in pandas' queries and often in SQLite.
            function, strings = calls[-1]
            _read_string(token[1:-1].replace("''", "'"), before, function if strings == 0 else "", found)
            calls[-1] = (function, strings + (token[0] == "'"))
        elif _NUMBER.fullmatch(token):
            found.add_number(Decimal(f"-{token}" if _ends_in_a_sign(before) else token))
        else:
            _read_type(words[at : at + 6], found)


def _ends_in_a_sign(before: list[str]) -> bool:
    return before[1] == "-" and (before[0] in _BEFORE_A_VALUE or before[0] in "(,=<>+-*/[")


def _read_string(text: str, before: list[str], function: str, found: Findings) -> None:
    found.add_text(text)
    if before[1] in ("like", "ilike"):
        found.add_like(text)
    elif before[1] == "glob":
        found.add_glob(text)
    elif before == ["similar", "to"]:
        found.add_pattern(text.replace(".", r"\.").replace("%", ".*").replace("_", "."))
    elif before[1] in _REGEX_OPERATORS or function.startswith("regexp"):
        found.add_pattern(text, re.IGNORECASE if before[1].endswith("*") else 0)
    elif function in _SEARCHING_FUNCTIONS:
        found.add_fragment(text)
    elif function in _DATE_FUNCTIONS and "%" in text:
        found.add_date_format(text)


def _read_type(words: list[str], found: Findings) -> None:
    """Lengths, as in VARCHAR(20), need nothing here: they are read as numbers."""
    match words:
        case ["numeric" | "decimal" | "number", "(", precision, ",", scale, ")"] if _is_size(precision + scale):
            found.add_decimal_range(int(precision), int(scale))
        case ["numeric" | "decimal" | "number", "(", precision, ")", *_] if _is_size(precision):
            found.add_decimal_range(int(precision), 0)
        case [name, *rest] if name in _INTEGER_BITS:
            found.add_integer_range(
                _INTEGER_BITS[name], signed="unsigned" not in (rest[:1] + rest[3:4] * (rest[:1] == ["("]))
            )
        case [name, *_] if name.removeprefix("u") in _INTEGER_BITS:
            found.add_integer_range(_INTEGER_BITS[name[1:]], signed=False)


def _is_size(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 6
