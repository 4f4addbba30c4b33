"""A regular expression as a small typed tree. Only this module knows the parser inside `re`."""

import re
import string
import warnings
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeAlias

_PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " "
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_LONGEST_RANGE = 256
# The parser dissolves "(?:...)" into its surroundings, but keeps a group that sets a flag.
_PLAIN_GROUP = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^]\\])*\])|\(\?:", re.DOTALL)


@dataclass(frozen=True)
class Character:
    options: str
    listed: bool
    """Whether the pattern spells the options out. If not, as with `.` or `\\d`, these are the printable ASCII ones."""


@dataclass(frozen=True)
class Group:
    """Also the whole pattern. Without a `|` it has one branch."""

    branches: tuple[tuple["Node", ...], ...]
    number: int | None = None


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None


@dataclass(frozen=True)
class Reference:
    number: int


@dataclass(frozen=True)
class Assertion:
    """Matches no characters: an anchor, or a look ahead or behind for `body`."""

    body: Group | None = None


Node: TypeAlias = Character | Group | Repeat | Reference | Assertion


@lru_cache(maxsize=1024)
def tree_of(pattern: re.Pattern[str]) -> Group:
    source = _PLAIN_GROUP.sub(lambda found: found[1] or "(?s:", pattern.pattern)
    with warnings.catch_warnings(action="ignore"):
        return _group(import_module("re._parser").parse(source, pattern.flags & ~re.DEBUG))


# The parser's output is untyped: lists of (operation, argument), where each operation has its own kind of argument.
def _group(items: Any, number: int | None = None) -> Group:
    if len(items) and items[-1][0].name == "BRANCH":
        # The parser moves what all branches start with out in front: "paid|pending" becomes "p(aid|ending)".
        start = tuple(_node(*item) for item in items[:-1])
        return Group(tuple(start + _sequence(branch) for branch in items[-1][1][1]), number)
    return Group((tuple(_node(*item) for item in items),), number)


def _sequence(items: Any) -> tuple[Node, ...]:
    return tuple(_node(*item) for item in items)


def _node(operation: Any, argument: Any) -> Node:
    match operation.name:
        case "LITERAL":
            return Character(chr(argument), listed=True)
        case "NOT_LITERAL":
            return Character(_PRINTABLE.replace(chr(argument), ""), listed=False)
        case "ANY":
            return Character(_PRINTABLE, listed=False)
        case "IN":
            return _character_class(argument)
        case "CATEGORY" | "RANGE":
            return _character_class([(operation, argument)])
        case "BRANCH":
            return Group(tuple(map(_sequence, argument[1])))
        case "SUBPATTERN":
            return _group(argument[3], argument[0])
        case "ATOMIC_GROUP":
            return _group(argument)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = argument
            # No upper limit is a named constant, and any other limit a plain number.
            return Repeat(
                _node(*body[0]) if len(body) == 1 else _group(body), least, most if type(most) is int else None
            )
        case "GROUPREF":
            return Reference(argument)
        case "GROUPREF_EXISTS":
            return Group((_sequence(argument[1]), _sequence(argument[2] or ())))
        case "ASSERT" | "ASSERT_NOT":
            return Assertion(_group(argument[1]))
    return Assertion()


def _character_class(items: Any) -> Character:
    options, listed, negated = "", True, False
    for operation, argument in items:
        match operation.name:
            case "NEGATE":
                negated = True
            case "LITERAL":
                options += chr(argument)
            case "RANGE":
                options += "".join(map(chr, range(argument[0], argument[1] + 1)[:_LONGEST_RANGE]))
            case _:
                options += "".join(re.findall(_CATEGORIES[argument.name.removeprefix("CATEGORY_")], _PRINTABLE))
                listed = False
    if negated:
        return Character("".join(character for character in _PRINTABLE if character not in options), listed=False)
    return Character("".join(dict.fromkeys(options)), listed)
