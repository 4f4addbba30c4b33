"""The rules that a keyring carries."""

import re
from typing import Literal

from pydantic import Field, field_validator

from ._access import Access
from ._retention import retention_seconds
from ._section import Section
from ._tiers import DEFAULT_TIERS, tidy_tier

POLICY_FORMAT = 1


class TierRules(Section):
    """Rules for the runs of one tier."""

    retention: str | None = Field(default=None, description="For runs with no mount. By default, no limit.")
    lower_readers: Literal["twin", "skeleton"] = Field(default="twin", description="What readers below this tier get.")
    reasoning: Literal["outline", "intact", "none"] = Field(
        default="outline", description="How a twin shows model replies."
    )

    @field_validator("retention")
    @classmethod
    def _readable(cls, text: str | None) -> str | None:
        if text is not None:
            retention_seconds(text)
        return text


class Policy(Section):
    """The content of a keyring's policy.toml."""

    version: int = POLICY_FORMAT
    tiers: tuple[str, ...] = Field(default=DEFAULT_TIERS, description="Lowest first.")
    tier: dict[str, TierRules] = Field(default_factory=dict)
    viewer: Access = Field(default_factory=Access)

    @field_validator("tiers")
    @classmethod
    def _tidy_order(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(map(tidy_tier, names))
        if not names or len(set(names)) < len(names) or not all(re.fullmatch(r"\w[\w -]{0,39}", n) for n in names):
            raise ValueError("list each tier once, named with letters, digits, spaces and hyphens")
        return names

    @field_validator("tier")
    @classmethod
    def _tidy_rules(cls, rules: dict[str, TierRules]) -> dict[str, TierRules]:
        return {tidy_tier(name): rule for name, rule in rules.items()}

    def rules(self, tier: str) -> TierRules:
        return self.tier.get(tier) or TierRules()
