"""Made-up words, in the case and script of the words that they replace."""

import functools
import itertools
import random
import re
import string
import unicodedata

# Any character counts as a letter, and so is replaced, unless it is an ASCII digit or is listed here as punctuation.
_PUNCTUATION = (
    r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xa9\xab-\xb1\xb4\xb6-\xb8\xbb\xbf\xd7\xf7\u2000-\u206f\u20a0-\u20cf"
    r"\u2190-\u22ff\u2500-\u257f\u3000-\u3003\u3008-\u3011\ufeff\ufffd\uff01-\uff0f\uff1a-\uff20"
)
LETTER = f"[^0-9{_PUNCTUATION}]"
ALNUM = f"[^{_PUNCTUATION}]"
WORD = re.compile(f"{LETTER}+")
RUN = re.compile(f"{LETTER}+|[0-9]+")
SHAPE = str.maketrans(string.digits + string.ascii_letters, "9" * 10 + "a" * 26 + "A" * 26)

_CONSONANTS, _VOWELS = "bdfgklmnprstvz", "aeiou"


def _spelled(*alphabets: str) -> list[str]:
    return ["".join(letters) for letters in itertools.product(*alphabets)]


# The third letter keeps these from spelling real words and names.
_HEADS = _spelled(_CONSONANTS, _VOWELS, "vzxq")
_TAILS = [
    *_spelled(_VOWELS, _CONSONANTS),
    *_spelled(_VOWELS, _CONSONANTS, _VOWELS),
    *_spelled(_VOWELS, "lmnr", _VOWELS, _CONSONANTS),
    *_spelled(_VOWELS, "lnr", _VOWELS, "dkmst", _VOWELS),
]
_HEAD_COUNT = len(_HEADS)
WORDS = _HEAD_COUNT * len(_TAILS)
FILLER = [
    *_spelled(_VOWELS, "q") * 100,
    *_spelled(_VOWELS, "qxz", "uo") * 25,
    *(head + tail for head in _HEADS for tail in ("u", "o", "uk", "om", "el", "uno", "olu", "umek", "orul")),
]

# Letters that the script's legacy encodings all have.
_ALPHABETS = {
    "CYRILLIC": "абцдефгшижклмнопщрстувюхяз",
    "GREEK": "αβψδεφγηιξκλμνοπθρστυωάχέζ",
    "CJK": "山川日月木水火土田上下天中大小石竹米花草林森雨雪空海",
    "HANGUL": "가나다라마바사아자차카타파하고노도로모보소오조초코토",
    "HIRAGANA": "あいうえおかきくけこさしすせそたちつてとなにぬねのは",
    "KATAKANA": "アイウエオカキクケコサシスセソタチツテトナニヌネノハ",
    "ARABIC": "ابتثجحخدذرزسشصضطظعغفقكلمنه",
    "HEBREW": "אבגדהוזחטיכלמנסעפצקרשתךםןף",
}
_SYMBOLS = "".join(map(chr, range(0x1F311, 0x1F32B)))


def made_up(number: int) -> str:
    """A different word for each number."""
    if number < WORDS:
        return _HEADS[number % _HEAD_COUNT] + _TAILS[number // _HEAD_COUNT]
    rounds, number = divmod(number, WORDS)
    tail, head = divmod(number, len(_HEADS))
    word = _HEADS[head] + _TAILS[tail]
    while rounds:
        rounds, head = divmod(rounds, len(_HEADS))
        word += _HEADS[head]
    return word


@functools.lru_cache(maxsize=4096)
def alphabet_of(char: str) -> str:
    """The letters that may stand for this one. They say which script it is from and no more."""
    if char.isascii():
        return string.digits if char.isdigit() else string.ascii_lowercase
    category, script = unicodedata.category(char), unicodedata.name(char, "?").split()[0]
    if category == "Cs":
        # An undecodable byte stays one, and half of a surrogate pair too.
        return "\udce9\udce1\udcf3" if "\udc80" <= char <= "\udcff" else "\ud83d"
    if category == "Nd":
        zero = ord(char) - unicodedata.digit(char)
        return "".join(map(chr, range(zero, zero + 10)))
    if script == "COMBINING":
        return "\u0301"
    if script == "LATIN" or char <= "\xff":
        return "éáóúüöä" if char <= "\xff" else "šž" if char in "ŠšŽžŒœŸƒ" else "čřěň"
    if script in _ALPHABETS:
        return _ALPHABETS[script]
    block = map(chr, range(ord(char) & ~0x7F, (ord(char) | 0x7F) + 1))
    letters = [
        c for c in block if unicodedata.category(c) in ("Ll", "Lo") and unicodedata.name(c, "").startswith(script)
    ]
    return "".join(letters[:26]) if len(letters) >= 10 and category[0] in "LM" else _SYMBOLS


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
