"""Says how a value just fails to be a member of a set, and makes the same slip in a random member.

Each finder takes the text and yields the slips that could explain it. A slip draws from nothing but what its words
say, so two texts with the same words get the same mock.
"""

import random
import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from ._catalogue import CATALOGUE
from ._identifiers import Identifiers
from ._lists import NULLS
from ._phones import Phones, Style
from ._vocabulary import CASES, Listed, Vocabulary

_Make = Callable[[random.Random], str]
_Slips = Iterator[tuple[str, _Make]]

_LONGEST = 100
_TRIES = 300
_SHORTEST_TO_MISSPELL = 5
_COUNTS = {2: "two", 3: "three"}
_MARKS = {
    " ": "space",
    "_": "underscore",
    "-": "hyphen",
    "/": "slash",
    "\\": "backslash",
    ".": "full stop",
    ",": "comma",
    ";": "semicolon",
    "+": "plus",
    "\t": "tab",
    "\n": "line break",
    "\r": "carriage return",
    "\xa0": "no-break space",
    "\u200b": "zero-width space",
    "\ufeff": "byte order mark",
    '"': "quotation mark",
    "'": "apostrophe",
}
_PADDING = "".join(_MARKS)
_PHONE_STYLES: dict[Style, str] = {"compact": "without punctuation", "standard": "in groups", "dashed": "with hyphens"}


@dataclass(frozen=True)
class NearMiss:
    words: str
    """What the value is, without giving it away: "two capitals that are no country code"."""
    _vocabulary: Vocabulary = field(repr=False)
    _make: _Make = field(repr=False, compare=False)
    _example: str = field(repr=False, compare=False)

    def draw(self, rng: random.Random) -> str:
        """The same kind of near miss of a random member. It is never a member."""
        return _first_miss(self._make, self._vocabulary, rng) or self._example


def near_miss(text: str, vocabulary: Vocabulary) -> NearMiss | None:
    """None for a member, for a null marker, and for a text that is nothing like a member."""
    if len(text) > _LONGEST or text in NULLS or vocabulary.has(text):
        return None
    for finder in _FINDERS:
        for words, make in finder(text, vocabulary):
            # A slip may be impossible in the members that are drawn, such as a hyphen for an underscore in none.
            if example := _first_miss(make, vocabulary, random.Random(0)):
                return NearMiss(words, vocabulary, make, example)
    return None


def _first_miss(make: _Make, vocabulary: Vocabulary, rng: random.Random) -> str | None:
    texts = (make(rng) for _ in range(_TRIES))
    return next((text for text in texts if text and text not in NULLS and not vocabulary.has(text)), None)


def _changed(vocabulary: Vocabulary, change: Callable[[str], str]) -> _Make:
    return lambda rng: change(vocabulary.draw(rng))


def _a(mark: str) -> str:
    return f"{'an' if _MARKS[mark][0] in 'aeiou' else 'a'} {_MARKS[mark]}"


def _noun(vocabulary: Vocabulary) -> str:
    return vocabulary.name.partition(" ")[2]


def _marks_in(padding: str) -> tuple[str, str]:
    """The padding with each run of a mark cut to two, and the words for it."""
    runs = [(mark, len(list(run)) > 1) for mark, run in groupby(padding)]
    words = (f"more than one {_MARKS[mark]}" if several else _a(mark) for mark, several in runs)
    return "".join(mark * (1 + several) for mark, several in runs), " and ".join(words)


def _padded(text: str, vocabulary: Vocabulary) -> _Slips:
    core = text.lstrip(_PADDING.replace("+", "")).rstrip(_PADDING)
    if not core or core == text:
        return
    start, _, end = text.partition(core)
    (before, words_before), (after, words_after) = _marks_in(start), _marks_in(end)
    sides = [f"{words} {side} it" for words, side in ((words_before, "before"), (words_after, "after")) if words]

    def pad(make: _Make) -> _Make:
        return lambda rng: before + make(rng) + after

    if vocabulary.has(core):
        yield f"{vocabulary.name} with {' and '.join(sides)}", pad(vocabulary.draw)
    elif inner := near_miss(core, vocabulary):
        yield f"{inner.words}, with {' and '.join(sides)}", pad(inner.draw)


def _in_another_case(text: str, vocabulary: Vocabulary) -> _Slips:
    if vocabulary.in_any_case(text) is None:
        return
    name = vocabulary.name
    for case in CASES:
        name = name.removesuffix(f" {case}")
    for case, spell in CASES.items():
        if spell(text) == text:
            yield f"{name} {case}", _changed(vocabulary, spell)
    yield f"{name} in mixed case", _changed(vocabulary, lambda member: member[0].lower() + member[1:].upper())


def _with_another_separator(text: str, vocabulary: Vocabulary) -> _Slips:
    def swapped(right: str, wrong: str) -> _Make:
        return _changed(vocabulary, lambda member: member.replace(right, wrong))

    for wrong in " _-/\\.":
        if wrong not in text:
            continue
        for right in "_ -/":
            if vocabulary.has(text.replace(wrong, right)):
                yield f"{vocabulary.name} with {_a(wrong)} for its {_MARKS[right]}", swapped(right, wrong)
        if vocabulary.has(text.replace(wrong, "")):
            split = partial(re.sub, "(?<=.)(?=.{4}$)|(?<=^.)(?=.{1,2}$)", wrong.replace("\\", "\\\\"))
            yield f"{vocabulary.name} with {_a(wrong)} in it", _changed(vocabulary, split)
    if vocabulary.has(f"+{text}"):
        yield f"{vocabulary.name} without its plus", swapped("+", "")
    if text.startswith("00") and vocabulary.has(f"+{text[2:]}"):
        yield f"{vocabulary.name} with 00 for its plus", swapped("+", "00")
    if vocabulary.topic == "mime" and ";" in text and vocabulary.has(text.partition(";")[0]):
        yield f"{vocabulary.name} with a parameter", _changed(vocabulary, "{}; charset=utf-8".format)


def _punctuated_otherwise(text: str, vocabulary: Vocabulary) -> _Slips:
    if isinstance(vocabulary, Phones):
        for style, words in _PHONE_STYLES.items():
            if vocabulary.in_style(style).has(text):
                yield f"{vocabulary.name} {words}", vocabulary.in_style(style).draw
        if vocabulary.in_style("any").has(text):
            dotted = _changed(vocabulary.in_style("dashed"), lambda member: member.replace("-", "."))
            yield f"{vocabulary.name} with unusual punctuation", dotted


def _of_a_related_set(text: str, vocabulary: Vocabulary) -> _Slips:
    """Such as a country's name among codes."""
    for entry in CATALOGUE:
        other = entry.vocabulary
        if other.topic != vocabulary.topic:
            continue
        if other.has(text) and other.name != vocabulary.name:
            if entry.lenient and vocabulary.shape == other.shape:
                yield f"{other.name} under another name", partial(_any_member, other)
            else:
                yield f"{other.name} instead of {vocabulary.name}", other.draw


def _cut_short(text: str, vocabulary: Vocabulary) -> _Slips:
    """Such as "Sept", "Tues" and "Thurs", among full names or short ones."""
    count = {4: "four", 5: "five"}.get(len(text))
    if not count or vocabulary.topic not in ("month", "weekday"):
        return
    for other in (entry.vocabulary for entry in CATALOGUE if entry.vocabulary.topic == vocabulary.topic):
        if isinstance(other, Listed) and any(_start(len(text), member) == text for member in other.members):
            yield f"the first {count} letters of {other.name}", _changed(other, partial(_start, len(text)))


def _start(length: int, member: str) -> str:
    return member[:length] if len(member) > length else ""


def _any_member(vocabulary: Vocabulary, rng: random.Random) -> str:
    return rng.choice(sorted(vocabulary.members)) if isinstance(vocabulary, Listed) else vocabulary.draw(rng)


def _with_wrong_digits(text: str, vocabulary: Vocabulary) -> _Slips:
    if not isinstance(vocabulary, Phones | Identifiers) or not re.search("[0-9]{2}", text):
        return
    name = vocabulary.name
    if isinstance(vocabulary, Identifiers) and _has_wrong_check_digit(text, vocabulary):
        yield f"{name} with a wrong check digit", partial(_with_another_last_digit, vocabulary)
    if vocabulary.has(f"0{text}"):
        yield f"{name} without its leading zero", partial(_without_leading_zero, vocabulary)
    if any(vocabulary.has(text + digit) for digit in string.digits) or _is_short(text, vocabulary):
        yield f"{name} with a digit too few", _changed(vocabulary, lambda member: member[:-1])
    if text[-1].isdigit() and any(vocabulary.has(text[:at] + text[at + 1 :]) for at in _digit_places(text)):
        yield f"{name} with a digit too many", lambda rng: vocabulary.draw(rng) + rng.choice(string.digits)
    if vocabulary.fits(text):
        yield f"something written like {name} that is not a valid one", partial(_with_other_digits, vocabulary)


def _without_leading_zero(vocabulary: Vocabulary, rng: random.Random) -> str:
    body = vocabulary.draw(rng)[1:-1]
    return next((body + digit for digit in string.digits if vocabulary.has(f"0{body}{digit}")), "")


def _digit_places(text: str) -> list[int]:
    return [at for at, character in enumerate(text) if character in string.digits]


def _has_wrong_check_digit(text: str, vocabulary: Vocabulary) -> bool:
    """Whether other check digits make it valid. They come last, but for an IBAN's two after the country."""
    mended = [text[:-1] + last for last in string.digits + string.ascii_uppercase]
    mended += [f"{text[:2]}{pair:02}{text[4:]}" for pair in range(100)] + [
        f"{text[:-2]}{pair:02}" for pair in range(100)
    ]
    return bool(vocabulary.fits(text)) and any(map(vocabulary.has, mended))


def _is_short(text: str, vocabulary: Vocabulary) -> bool:
    """Whether one more digit inside makes the check digit right."""
    longer = (text[:at] + digit + text[at:] for at in _digit_places(text) for digit in string.digits)
    return isinstance(vocabulary, Identifiers) and any(map(vocabulary.has, longer))


def _with_another_last_digit(vocabulary: Vocabulary, rng: random.Random) -> str:
    member = vocabulary.draw(rng)
    return member[:-1] + rng.choice(string.digits if member[-1].isdigit() else string.ascii_uppercase)


def _with_other_digits(vocabulary: Vocabulary, rng: random.Random) -> str:
    """Keeps the start, so that a library gets as far with it as with a member of the same country."""
    member = vocabulary.draw(rng)
    kept = 4 if member.startswith("+") else 1
    return member[:kept] + re.sub("[0-9]", lambda _: rng.choice(string.digits), member[kept:])


def _misspelt(text: str, vocabulary: Vocabulary) -> _Slips:
    if not isinstance(vocabulary, Listed) or len(text) < _SHORTEST_TO_MISSPELL - 1:
        return
    members = {member for member in vocabulary.members if len(member) >= _SHORTEST_TO_MISSPELL}
    cuts = [(text[:at], text[at:]) for at in range(1, len(text) + 1)]
    letters = string.ascii_letters

    def edited(edit: Callable[[str], str]) -> _Make:
        def make(rng: random.Random) -> str:
            member = vocabulary.draw(rng)
            places = [found.start() for found in re.finditer(r"(?<=[^\W\d_])(?=[^\W\d_]{2})", member)]
            if len(member) < _SHORTEST_TO_MISSPELL or not places:
                return ""
            at = rng.choice(places)
            return member[:at] + edit(member[at:])

        return make

    name = vocabulary.name
    if any(start + letter + end in members for start, end in cuts for letter in letters):
        yield f"{name} with a letter missing", edited(lambda end: end[1:])
    if any(start + end[1:] in members for start, end in cuts if end[:1].isalpha()):
        yield f"{name} with a letter too many", edited(lambda end: end[0] + end)
    if any(start + end[1::-1] + end[2:] in members for start, end in cuts):
        yield f"{name} with two letters swapped", edited(lambda end: end[1::-1] + end[2:])
    if any(start + letter + end[1:] in members for start, end in cuts if end[:1].isalpha() for letter in letters):
        yield f"{name} with a wrong letter", edited(lambda end: ("X" if end[0].isupper() else "x") + end[1:])


def _of_the_same_shape(text: str, vocabulary: Vocabulary) -> _Slips:
    if not vocabulary.fits(text):
        return
    sample = vocabulary.draw(random.Random(0))
    if len(text) in _COUNTS and (len(text) == len(sample) or vocabulary.topic == "zone"):
        for kind, alphabet in (
            ("capitals", string.ascii_uppercase),
            ("small letters", string.ascii_lowercase),
            ("digits", string.digits),
        ):
            if all(character in alphabet for character in text):
                words = f"{_COUNTS[len(text)]} {kind} that are no {_noun(vocabulary)}"
                yield words, partial(_code, vocabulary, alphabet, len(text))
    if re.search("[/_+-]", text) and re.search("[/_+-]", sample):
        yield f"something written like {vocabulary.name} that is not one", partial(_with_another_ending, vocabulary)


def _code(vocabulary: Vocabulary, alphabet: str, length: int, rng: random.Random) -> str:
    code = "".join(rng.choices(alphabet, k=length))
    return code if vocabulary.fits(code) else ""


def _with_another_ending(vocabulary: Vocabulary, rng: random.Random) -> str:
    def another(found: re.Match[str]) -> str:
        alphabets = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
        return rng.choice(next(alphabet for alphabet in alphabets if found[0] in alphabet))

    return re.sub("[0-9A-Za-z](?=[0-9A-Za-z]*$)", another, vocabulary.draw(rng))


# From the most exact explanation to the loosest.
_FINDERS = (
    _padded,
    _in_another_case,
    _punctuated_otherwise,
    _with_another_separator,
    _of_a_related_set,
    _cut_short,
    _with_wrong_digits,
    _misspelt,
    _of_the_same_shape,
)
