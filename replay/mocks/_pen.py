"""Masks one piece of text, whatever it holds. Nothing passes through but punctuation and the names in `Shared`."""

import functools
import itertools
import random
import re
from collections.abc import Callable
from typing import Any

from ...schemas import ROOT_ALIAS
from ._columns import Survey, folded
from ._dates import MOMENT, is_timestamp, mock_date, mock_moment, mock_timestamp
from ._escapes import ESCAPED, mask_escaped
from ._forms import CHUNK, EXTENSIONS, SCIENTIFIC, SPACED_IBAN, form_of
from ._identifiers import Identifiers
from ._ledger import Ledger, shuffled
from ._words import ALNUM, FILLER, LETTER, RUN, WORDS, made_up, rough, scrambled, styled

Words = Callable[[str], str]
"""Gives the mock of one word."""

_DIGITS = re.compile("[0-9]+")
_CHUNK = re.compile(CHUNK)
_HOST = re.compile(r"(?i)www\..+\..+|.+\.(?:com|org|net|edu|gov|io)")
_LONG_WORD = 32


class Shared:
    """What all the passes over one run have in common."""

    def __init__(self, seed: bytes, survey: Survey, names: set[str], root: str | None = None) -> None:
        self.seed, self.survey, self.names, self.root = seed, survey, names, root
        self.identifiers = Identifiers(Ledger(seed), survey)
        self.files: set[str] = set()
        """The parts of the paths of files that the run made."""
        self.parsed: dict[object, list[Any]] = {}
        """JSON that the survey has parsed, until it is masked."""
        self.keys: dict[str, str] = {}
        """The mocks of the first so many keys, which tend to repeat."""
        self.records = itertools.count()
        self.folders: set[str] = set()
        """Folder names that stay in paths."""

    @functools.cached_property
    def tokens(self) -> re.Pattern[str]:
        # Most names are one token, which `Pen.token` looks up. So most runs share one compiled pattern.
        names = sorted((name for name in self.names if not _CHUNK.fullmatch(name)), key=lambda name: (-len(name), name))
        kept = "|".join(map(re.escape, names)) or "(?!)"
        return re.compile(
            # Trying each alternative at each space would take as long again.
            rf"(?=[^ ]|{kept})(?:(?P<kept>{ROOT_ALIAS}(?:/workspace|/outputs)?(?!{ALNUM})|(?:{kept})(?![-_.@+]*{ALNUM})"
            rf"|(?:https?|s?ftp|s3|gs|file|wss?)://|\\[nrt](?![a-z]))"
            rf"|(?P<escaped>{ESCAPED})"
            rf"|(?P<moment>{MOMENT.pattern})(?![-_.]?{ALNUM})"
            rf"|(?P<spaced>{SPACED_IBAN}|[0-9]{{4}}(?: [0-9]{{4}}){{3}}|\+[0-9]{{1,3}}(?: [0-9]{{2,5}}){{2,4}}"
            rf"|[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,6}}+(?:\.[0-9]+)?)(?!{ALNUM})"
            rf"|(?P<word>{LETTER}++(?:['’](?:s|t|d|m|ll|re|ve))?+)(?![-_.@+]*+{ALNUM})"
            rf"|{CHUNK})"
        )


class Pen:
    """One pass over a source. What it draws depends on the formats that it meets, and not on their content."""

    def __init__(self, shared: Shared, rng: random.Random) -> None:
        self.shared, self.rng, self.random = shared, rng, rng.random
        self.ids, self.linked = shared.identifiers, shared.survey.linked
        self._fresh = shuffled(WORDS // 2, rng)

    def word(self, text: str) -> str:
        """A new word. Two of them are not equal, as two names in a column seldom are."""
        if len(text) > _LONG_WORD or text.isdigit():
            return self._sized(text)
        word = made_up(2 * next(self._fresh) + 1)
        return word.capitalize() if text.isascii() and text.istitle() else styled(word, text)

    def filler(self, text: str) -> str:
        if len(text) > _LONG_WORD or text.isdigit():
            return self._sized(text)
        return styled(FILLER[int(self.random() * len(FILLER))], text.replace("’", "").replace("'", ""))

    def _sized(self, text: str) -> str:
        if text.isdigit():
            return scrambled(text, self.rng)
        size = rough(len(text))
        return styled("".join(self.rng.choices(FILLER, k=size // 2))[:size], text[:_LONG_WORD])

    def integer(self, text: str) -> str:
        """Never zero unless it starts with one, so that a mock does not bring a division by zero of its own."""
        size = len(text)
        if size == 1:
            return "123456789"[int(self.random() * 9)]
        if size > 15:
            return self.rng.choice("123456789") + "".join(self.rng.choices("0123456789", k=size - 1))
        low = 10 ** (size - 1)
        if text[0] == "0":
            return str(int(self.random() * low)).zfill(size)
        return str(low + int(self.random() * 9 * low))

    def number(self, text: str) -> str:
        whole, point, fraction = text.partition(".")
        if whole.isdigit() and fraction.isdigit() and len(fraction) < 16:
            fraction = str(int(self.random() * 10 ** len(fraction))).zfill(len(fraction))
            return f"{whole if whole == '0' else self.integer(whole)}{point}{fraction}"
        if scientific := SCIENTIFIC.fullmatch(text):
            return self.number(scientific[1]) + scientific[2]
        runs = _DIGITS.findall(text)
        lead = "0" if runs[0] == "0" and runs[1:] else self.integer(runs[0])
        mocks = iter([lead, *(scrambled(run, self.rng) for run in runs[1:])])
        return _DIGITS.sub(lambda _: next(mocks), text)

    def moment(self, text: str, keyed: bool) -> str:
        if not keyed and len(text) == 10 and text[4] == text[7] == "-":
            return mock_date(text, self.random)
        if not keyed and is_timestamp(text):
            return mock_timestamp(text, self.random)
        return self.ids.drawn(text, functools.partial(mock_moment, text)) if keyed else mock_moment(text, self.random)

    def value(self, text: str, keyed: bool = False) -> str:
        """A whole value. If `keyed`, or if it is linked, it gets the mock that it has everywhere else."""
        return self.formed(text, form_of(text), keyed)

    def formed(self, text: str, form: str, keyed: bool) -> str:
        if form == "empty" or text in self.shared.names:
            return text
        if form == "token":
            return self.ids.token(text)
        if form == "integer":
            return self.ids.digits(text) if keyed or len(text) > 8 or text in self.linked else self.integer(text)
        if form == "number":
            if keyed and text.endswith(".0") and text[:-2].isdigit():
                return self.ids.digits(text[:-2]) + ".0"
            return self.ids.drawn(text, lambda _: self._keyed_number(text)) if keyed else self.number(text)
        if form == "mail":
            return self.ids.address(text)
        if form == "moment":
            return self.moment(text, keyed or text.lower() in self.linked)
        if form == "word":
            return self.ids.word(text) if keyed or text.lower() in self.linked else self.word(text)
        if form == "names":
            return " ".join(map(self.ids.word if keyed or text.lower() in self.linked else self.word, text.split(" ")))
        if form == "grouped":
            return self.ids.grouped(text)
        if form == "iban":
            return self.ids.iban(text)
        if form == "padded":
            core = text.strip()
            return text.replace(core, self.value(core, keyed), 1)
        if form == "text":
            return self.prose(text) if not keyed else self.ids.drawn(text, lambda _: self._keyed_prose(text))
        if keyed or folded(text) in self.linked or ("/" in text and " " not in text and len(text) > 8):
            return self.prose(text, self.ids.word, keyed=True)
        return self.prose(text, self.word)

    def _aside(self) -> "Pen":
        """Draws what is remembered, so that this pen's own draws are the same when a file is read again."""
        return Pen(self.shared, self.ids.rng)

    def _keyed_number(self, text: str) -> str:
        return self._aside().number(text)

    def _keyed_prose(self, text: str) -> str:
        return self._aside().prose(text)

    def prose(self, text: str, words: Words | None = None, keyed: bool = False) -> str:
        """Text with its words replaced by `words`, or by filler. Identifiers in it get their usual mocks."""
        words = words or self.filler
        return self.shared.tokens.sub(lambda match: self.token(match, words, keyed), self.aliased(text))

    def aliased(self, text: str) -> str:
        return text.replace(self.shared.root, ROOT_ALIAS) if self.shared.root else text

    def token(self, match: re.Match[str], words: Words, keyed: bool = False) -> str:
        text, group, survey = match[0], match.lastgroup, self.shared.survey
        if group == "kept" or text in self.shared.names:
            return text
        if group == "escaped":
            return mask_escaped(text, lambda spelled: RUN.sub(lambda run: words(run[0]), spelled))
        if group == "word":
            if text in survey.mentioned or (text.isupper() and text.lower() in survey.codes):
                return self.ids.word(text)
            if text not in self.shared.files and text not in self.shared.folders:
                return words(text)
        if "/" in match.string[max(match.start() - 1, 0) : match.end() + 1]:
            if text in self.shared.folders:
                return text
            words = self.ids.word if text in self.shared.files else words
        if group == "word":
            return words(text)
        if group == "moment":
            return self.moment(text, keyed or ":" not in text or text.lower() in self.linked)
        form = form_of(text)
        if form == "integer":
            return self.formed(text, form, keyed or len(text) > 3 or text in survey.mentioned)
        if form in ("number", "grouped", "iban", "mail", "token", "moment"):
            return self.formed(text, form, keyed)
        stem, _, extension = text.rpartition(".")
        if stem and extension.lower() in EXTENSIONS:
            stem = self.prose(stem, self.ids.word, keyed=True) if stem.count(".") < 8 else self.ids.token(stem)
            return f"{stem}.{extension}"
        if _HOST.fullmatch(text):
            return self.ids.address(text)
        if _DIGITS.search(text):
            return self.ids.token(text)
        return RUN.sub(lambda run: words(run[0]), text)
