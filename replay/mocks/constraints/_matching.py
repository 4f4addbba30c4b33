"""Tests a text against one of the code's patterns without hanging, and invents a text that passes."""

import random
import re
import string
from functools import lru_cache
from math import inf, prod

from ._regex_tree import Assertion, Character, Group, Node, Reference, Repeat, tree_of

# `re` cannot be interrupted, so it gets only matches that are sure to take fewer steps than this.
_MOST_STEPS = 5_000_000
_SECONDS = 0.1
# Once a pattern has run out of time, a column of such values must not cost `_SECONDS` each.
_SECONDS_AFTER_A_TIMEOUT = 0.005
_timed_out: set[re.Pattern[str]] = set()

_TRIES = 200
_PLAIN_TRIES = 20
_LONGEST_DRAW = 2000


def matches(pattern: re.Pattern[str], text: str) -> bool:
    """`pattern.fullmatch(text)`, except that a match that backtracks for too long counts as none."""
    # Rounded up to a power of two, so that the estimate is worked out for only a few lengths.
    if _is_quick(pattern, 1 << len(text).bit_length()):
        return pattern.fullmatch(text) is not None
    if _shortest(tree_of(pattern)) > len(text):
        return False
    import regex

    names = ("ASCII", "DOTALL", "IGNORECASE", "MULTILINE", "VERBOSE")
    flags = sum(getattr(regex, name) for name in names if pattern.flags & getattr(re, name))
    seconds = _SECONDS_AFTER_A_TIMEOUT if pattern in _timed_out else _SECONDS
    try:
        return regex.compile(pattern.pattern, flags | regex.VERSION0).fullmatch(text, timeout=seconds) is not None
    except TimeoutError:
        _timed_out.add(pattern)
    except (regex.error, MemoryError):
        pass
    return False


@lru_cache(maxsize=4096)
def _is_quick(pattern: re.Pattern[str], length: int) -> bool:
    return _ways(tree_of(pattern), length) * length <= _MOST_STEPS


def _ways(node: Node, length: int) -> float:
    """An upper bound on the ways in which the node can be tried on a text of this length."""
    match node:
        case Group(branches):
            return sum(prod(_ways(child, length) for child in branch) for branch in branches)
        case Assertion(Group() as body):
            return _ways(body, length)
        case Repeat(body, least, most):
            times = max(least, length if most is None else min(most, length))
            each = _ways(body, length)
            if times > _MOST_STEPS or (each > 1 and (times > 32 or each > _MOST_STEPS)):
                return inf
            return float((times - least + 1) * each**times)
    return 1.0


def _shortest(node: Node) -> int:
    match node:
        case Character():
            return 1
        case Group(branches):
            return min(sum(map(_shortest, branch)) for branch in branches)
        case Repeat(body, least):
            return least * _shortest(body)
    return 0


def text_matching(pattern: re.Pattern[str], rng: random.Random) -> str | None:
    """A short, printable text that the pattern matches in full, or None if none is found.

    The libraries for this fill `.` and `\\s` with control characters, and draw from sets, whose order varies.
    """
    tree = tree_of(pattern)
    blank = None
    for attempt in range(_TRIES):
        # Lookarounds are met by luck, so later attempts use every character that is allowed, and longer runs.
        writer = _Writer(rng, plain=attempt < _PLAIN_TRIES)
        try:
            text = writer.write(tree)
        except _Unwritable:
            continue
        if text.replace("\t", "").isprintable() and matches(pattern, text):
            if text.strip():
                return text
            blank = text
    return blank


class _Unwritable(Exception):
    """This attempt grew too long, or met a class with no printable character."""


class _Writer:
    def __init__(self, rng: random.Random, *, plain: bool) -> None:
        self._rng = rng
        self._plain = plain
        self._groups: dict[int, str] = {}
        self._steps = 0

    def write(self, node: Node) -> str:
        self._steps += 1
        if self._steps > _LONGEST_DRAW:
            raise _Unwritable
        match node:
            case Character():
                return self._rng.choice(self._alphabet(node))
            case Group(branches, number):
                text = "".join(map(self.write, self._rng.choice(branches)))
                if number is not None:
                    self._groups[number] = text
                return text
            case Repeat(body):
                return "".join(self.write(body) for _ in range(self._times(node)))
            case Reference(number):
                return self._groups.get(number, "")
        return ""

    def _alphabet(self, character: Character) -> str:
        options = "".join(filter(str.isprintable, character.options)) or character.options
        if not options:
            raise _Unwritable
        if self._plain:
            letters = string.ascii_letters + string.digits if character.listed else string.ascii_lowercase
            for preferred in (letters, string.digits, string.ascii_uppercase, " "):
                if plain := "".join(option for option in options if option in preferred):
                    return plain
        return options

    def _times(self, repeat: Repeat) -> int:
        if not self._plain:
            low, high = 0, 16
        elif not isinstance(repeat.body, Character):
            low, high = 0, 2
        elif len(self._alphabet(repeat.body)) == 1:
            low, high = (0, 1) if repeat.most == 1 else (1, 1)
        else:
            low, high = (2, 4) if self._alphabet(repeat.body).isdigit() else (3, 7)
        most = repeat.least + high if repeat.most is None else repeat.most
        low = min(max(low, repeat.least), most)
        return self._rng.randint(low, min(max(high, low), most))
