"""Made-up words, in the case and script of the words that they replace."""

import random
import re
import string

from ...wording import LETTER, alphabet_of

RUN = re.compile(f"{LETTER}+|[0-9]+")
SHAPE = str.maketrans(string.digits + string.ascii_letters, "9" * 10 + "a" * 26 + "A" * 26)


def styled(word: str, original: str) -> str:
    """A made-up word in the case and script of the original."""
    if not original.isascii():
        alphabet = alphabet_of(next(char for char in original if not char.isascii()))
        if len(alphabet) < 10 or any(char.isascii() for char in original):
            word = word[:2] + alphabet[ord(word[0]) % len(alphabet)] + word[2:]
        else:
            word = "".join(alphabet[(ord(char) - 97) % len(alphabet)] for char in word)
    if original.istitle():
        return word.capitalize()
    if original.isupper():
        return word.upper()
    if original == original.lower():
        return word
    return (word[:-1].capitalize() if original[0].isupper() else word[:-1]) + word[-1].upper()


def cased_like(mock: str, original: str) -> str:
    """Lower-case text in the original's case, letter by letter."""
    if original.isupper():
        return mock.upper()
    if original.islower() or len(mock) != len(original):
        return mock
    return "".join([new.upper() if old.isupper() else new for new, old in zip(mock, original, strict=True)])


def scrambled(text: str, rng: random.Random) -> str:
    """Each letter and digit drawn anew, so the length stays."""

    def run(match: re.Match[str]) -> str:
        old = match[0]
        if old.isascii():
            return cased_like("".join(rng.choices(alphabet_of(old[0]), k=len(old))), old)
        return cased_like("".join(rng.choice(alphabet_of(char)) for char in old), old)

    return RUN.sub(run, text)


def rough(size: int) -> int:
    """A size to its three leading bits."""
    shift = max(size.bit_length() - 3, 0)
    return size >> shift << shift


def rounded(count: int) -> int:
    """A count of records or words, to two significant digits."""
    return round(count, min(0, 2 - len(str(count))))
