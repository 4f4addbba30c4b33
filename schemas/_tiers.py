"""Clearance, inheritance and export decisions.

Invariants:
- A tier only rises: whatever combines labels takes the highest.
- No label means the top tier, and so does a stored label that is not in the order.
- A clearance can be lowered on request and never raised.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ._errors import BadInput, Refused

DEFAULT_TIERS = ("public", "internal", "confidential", "restricted")


def tidy_tier(name: str) -> str:
    return " ".join(name.split()).lower()


@dataclass(frozen=True)
class Tiers:
    """The tiers of one store, lowest first."""

    names: tuple[str, ...] = DEFAULT_TIERS

    @property
    def lowest(self) -> str:
        return self.names[0]

    @property
    def top(self) -> str:
        return self.names[-1]

    @property
    def upper_half(self) -> tuple[str, ...]:
        """With the middle one, and never the lowest."""
        return self.names[max(1, len(self.names) // 2) :]

    def parse(self, name: str) -> str:
        """The tier that a user typed."""
        tier = tidy_tier(name)
        if tier not in self.names:
            raise BadInput(f"There is no tier named {name!r}. Use one of: {', '.join(self.names)}.")
        return tier

    def rank(self, tier: str | None) -> int:
        return self.names.index(tier) if tier in self.names else len(self.names) - 1

    def highest(self, labels: Iterable[str | None]) -> str:
        """The tier inherited from these labels. None stands for a label that was not given."""
        return self.names[max((self.rank(label) for label in labels if label is not None), default=-1)]

    def covers(self, clearance: str | None, tier: str | None) -> bool:
        """Whether a reader or destination with this clearance may have data of this tier."""
        return clearance in self.names and self.rank(clearance) >= self.rank(tier)

    def lowered(self, held: str | None, asked: str | None) -> str | None:
        """The clearance to act with, given what a keyring holds and what `--as` asks for."""
        if asked is None:
            return held
        tier = self.parse(asked)
        if not self.covers(held, tier):
            has = f"is cleared for {held}" if held else "can only record"
            raise Refused(f"This keyring {has}, so it cannot read as {tier}. Ask its issuer for a {tier} keyring.")
        return tier
