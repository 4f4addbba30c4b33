"""The rules that a keyring carries."""

import re
import string
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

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
    release: Literal["shape", "all", "none"] = Field(
        default="all", description="Which twins reach lower readers without an approval."
    )
    confirmations: int = Field(default=5, ge=0, description="How many confirmations of a fix one run allows.")
    trusted_branches: tuple[str, ...] = Field(
        default=(), description="Git refs whose commits may be confirmed without an approval."
    )

    @field_validator("retention")
    @classmethod
    def _readable(cls, text: str | None) -> str | None:
        if text is not None:
            retention_seconds(text)
        return text


class Destination(Section):
    """A place that exports may go to."""

    tier: str = Field(description="The highest tier that it accepts.")
    folder: str | None = Field(default=None, description="An absolute path.")
    s3: str | None = Field(default=None, description="s3://bucket or s3://bucket/prefix.")
    otlp: str | None = Field(default=None, description="The URL of an OTLP/HTTP endpoint.")

    @field_validator("tier")
    @classmethod
    def _tidy(cls, name: str) -> str:
        return tidy_tier(name)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [self.folder, self.s3, self.otlp].count(None) != 2:
            raise ValueError("give exactly one of folder, s3 and otlp")
        # A relative folder would be another place from each working folder.
        if self.folder is not None and not self.folder.startswith(("/", "~/")):
            raise ValueError("write the folder as an absolute path")
        if self.s3 is not None and not re.match(r"s3://[^/]", self.s3):
            raise ValueError("write s3 as s3://bucket/prefix")
        if self.otlp is not None and not re.match(r"https?://[^/]", self.otlp):
            raise ValueError("write otlp as an http:// or https:// URL")
        return self


class ApprovedWording(Section):
    """Text that the owner has read and found to be the program's own, so that a twin may show it."""

    errors: tuple[str, ...] = Field(default=(), description="Templates, with {} for each gap and {{ or }} for a brace.")
    fields: tuple[str, ...] = Field(default=(), description="Field names.")
    values: tuple[str, ...] = Field(default=(), description="Enum members.")
    prompts: tuple[str, ...] = Field(default=(), description="The SHA-256 of each system prompt's text.")

    @field_validator("errors")
    @classmethod
    def _templates(cls, templates: tuple[str, ...]) -> tuple[str, ...]:
        for number, template in enumerate(templates, 1):
            try:
                _fixed_pieces(template)
            except ValueError:
                raise ValueError(f"in template {number}, write a gap as {{}} and a brace as {{{{ or }}}}") from None
        return templates

    @field_validator("prompts")
    @classmethod
    def _digests(cls, digests: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[0-9a-fA-F]{64}", digest) for digest in digests):
            raise ValueError("write each prompt as its SHA-256, the 64 hex digits that `tracemask review` gives")
        return tuple(digest.lower() for digest in digests)

    @property
    def error_templates(self) -> list[tuple[str, ...]]:
        """The fixed pieces of each template. There is a gap between each two."""
        return [_fixed_pieces(template) for template in self.errors]


def _fixed_pieces(template: str) -> tuple[str, ...]:
    pieces = [""]
    for fixed, name, layout, conversion in string.Formatter().parse(template):
        if name or layout or conversion:
            raise ValueError("a gap must be empty")
        pieces[-1] += fixed
        if name is not None:
            pieces.append("")
    return tuple(pieces)


class Policy(Section):
    """The content of a keyring's policy.toml."""

    version: int = POLICY_FORMAT
    tiers: tuple[str, ...] = Field(default=DEFAULT_TIERS, description="Lowest first.")
    tier: dict[str, TierRules] = Field(default_factory=dict)
    people: tuple[str, ...] = Field(default=(), description="Who may own a mount. By default, any named person.")
    unlabelled_sources: Literal["allow", "refuse"] = Field(
        default="allow", description="Whether a run may use a database or host that its manifest does not label."
    )
    destinations: dict[str, Destination] = Field(default_factory=dict)
    sandbox_minimum_minutes: float = Field(default=5, ge=0, description="The least time that a sandbox is billed for.")
    viewer: Access = Field(default_factory=Access)
    wording: ApprovedWording = Field(default_factory=ApprovedWording)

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

    @model_validator(mode="after")
    def _known_tiers(self) -> Self:
        for name, destination in self.destinations.items():
            if not re.fullmatch(r"\w[\w -]{0,59}", name):
                raise ValueError("name each destination with letters, digits, spaces and hyphens")
            if destination.tier not in self.tiers:
                raise ValueError(f"the tier of destination {name} must be one of {', '.join(self.tiers)}")
        return self

    def rules(self, tier: str) -> TierRules:
        return self.tier.get(tier) or TierRules()
