"""A public set in one spelling, and the kind of set whose members can be listed."""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import NamedTuple

CASES: dict[str, Callable[[str], str]] = {
    "in capitals": str.upper,
    "in lower case": str.lower,
    "in title case": str.title,
}


class Vocabulary(ABC):
    """There is one instance for each set and spelling, so instances compare and hash by identity."""

    def __init__(self, name: str, topic: str, shape: str) -> None:
        self.name = name
        """Words that follow "is", such as "a country code"."""
        self.topic = topic
        """Shared by sets that name the same things in different ways, such as countries' codes and names."""
        self.shape = shape
        """A pattern that every member matches. No package is loaded for a value that does not."""

    @cached_property
    def fits(self) -> Callable[[str], object]:
        """Whether a text has the shape of a member."""
        return re.compile(self.shape).fullmatch

    @abstractmethod
    def has(self, text: str) -> bool:
        """Whether the text is a member, in exactly this spelling."""

    @abstractmethod
    def draw(self, rng: random.Random) -> str:
        """A member that ordinary libraries accept. It depends on `rng` alone."""

    def may_have_any(self, texts: Collection[str]) -> bool:
        """A quick test that is never wrong when it says no."""
        return any(map(self.fits, texts))

    def in_any_case(self, text: str) -> str | None:
        """The member that differs from the text only in case, if there is one."""
        return next(filter(self.has, (text, text.upper(), text.lower())), None)

    def __repr__(self) -> str:
        return f"<Vocabulary: {self.name}>"


class Members(NamedTuple):
    known: Iterable[str]
    usual: Iterable[str] | None = None
    """Those to draw from, where libraries disagree about the rest."""


class Listed(Vocabulary):
    """A set that is small enough to list. The list is loaded when a value first has the shape of a member."""

    def __init__(self, name: str, topic: str, shape: str, load: Callable[[], Members]) -> None:
        super().__init__(name, topic, shape)
        self._load = load

    def spelt(self, case: str) -> "Listed":
        """The same set in one of `CASES`."""
        spell = CASES[case]
        return Listed(
            f"{self.name} {case}",
            self.topic,
            f"(?i:{self.shape})",
            lambda: Members(map(spell, self.members), map(spell, self._usual)),
        )

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(filter(self.fits, self._load().known))

    @cached_property
    def _usual(self) -> list[str]:
        usual = self._load().usual
        return sorted(self.members if usual is None else self.members.intersection(usual))

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {member.lower(): member for member in sorted(self.members)}

    def has(self, text: str) -> bool:
        return bool(self.fits(text)) and text in self.members

    def draw(self, rng: random.Random) -> str:
        return rng.choice(self._usual)

    def may_have_any(self, texts: Collection[str]) -> bool:
        loaded = "members" in self.__dict__
        return (loaded or super().may_have_any(texts)) and not self.members.isdisjoint(texts)

    def in_any_case(self, text: str) -> str | None:
        return self._by_lower_case.get(text.lower())
