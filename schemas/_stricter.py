"""What it means for one policy to be stricter than another.

Invariants:
- `stricter(base, other)` never allows what `base` forbids.
- A setting with no rule here keeps the value of `base`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ._access import Access, Oidc
from ._owners import owner_problem, same_person
from ._policy import ApprovedWording, Destination, Policy, TierRules
from ._retention import retention_seconds
from ._section import Section

S = TypeVar("S", bound=Section)
T = TypeVar("T")
_OIDC_GRANTS = {"users", "groups"}


def stricter(base: Policy, other: Policy, *, whole: bool = False) -> Policy:
    """`base`, tightened by the settings that the file of `other` spells out.

    With `whole`, what `other` leaves out counts too, with its default, and the result is as strict as both.
    """
    return _Tightening(base.tiers, whole).policy(base, other)


def closed(policy: Policy) -> Policy:
    """The policy with nothing let out: no twin, no confirmation, no wording and no export above the lowest tier."""
    shut = TierRules(lower_readers="skeleton", reasoning="none", release="none", confirmations=0)
    nothing = policy.model_copy(
        update={"tier": dict.fromkeys(policy.tiers, shut), "destinations": {}, "wording": ApprovedWording()}
    )
    return stricter(policy, nothing, whole=True)


def settings(policy: Policy, *, spelt_out: bool = False) -> dict[str, object]:
    """Each setting by its dotted name: all of them, or only those that the policy's file spells out."""
    if not spelt_out:
        policy = policy.model_copy(update={"tier": {name: policy.rules(name) for name in policy.tiers}})
    return _flat(policy.model_dump(mode="json", exclude_unset=spelt_out, exclude={"version"}))


def changed_settings(before: Policy, after: Policy) -> dict[str, list[object]]:
    """The old and the new value of each setting that differs."""
    old, new = settings(before), settings(after)
    return {name: [old.get(name), new.get(name)] for name in old | new if old.get(name) != new.get(name)}


def _flat(table: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in table.items():
        found |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return found


def _first_of(*strictest_first: str) -> Callable[[str, str], str]:
    return lambda one, other: min(one, other, key=strictest_first.index)


def _in_both(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    allowed = set(other)
    return tuple(item for item in one if item in allowed)


def _shorter(one: str | None, other: str | None) -> str | None:
    return min(filter(None, (one, other)), key=retention_seconds, default=None)


def _fewer_people(base: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """No list means any named person, so two lists with nobody in common must not give none."""
    if not base:
        return tuple(person for person in other if owner_problem(person, ()) is None)
    return tuple(person for person in base if any(same_person(person, named) for named in other)) or base


def _place(destination: Destination) -> str:
    return str(destination.folder or destination.s3 or destination.otlp).rstrip("/")


class _Tightening:
    def __init__(self, tiers: Sequence[str], whole: bool) -> None:
        self.tiers, self.whole = tiers, whole

    def section(self, base: S, other: S, **rules: Callable[..., object]) -> S:
        counted = [name for name in rules if self.whole or name in other.model_fields_set]
        return base.model_copy(
            update={name: rules[name](getattr(base, name), getattr(other, name)) for name in counted}
        )

    def local(self, base: T, other: T) -> T:
        """For a setting that describes a host and allows nothing that its command line does not."""
        return base if self.whole else other

    def lower(self, *tiers: str) -> str:
        """A tier that is not in the order grants nothing, so it is the lowest of all."""
        return min(tiers, key=lambda tier: self.tiers.index(tier) if tier in self.tiers else -1)

    def policy(self, base: Policy, other: Policy) -> Policy:
        return self.section(
            base,
            other,
            tier=lambda *_: {name: self.tier(base.rules(name), other.rules(name)) for name in base.tier | other.tier},
            people=lambda one, two: _fewer_people(two, one) if self.whole else _fewer_people(one, two),
            unlabelled_sources=_first_of("refuse", "allow"),
            destinations=self.destinations,
            sandbox_minimum_minutes=self.local,
            viewer=self.viewer,
            wording=lambda one, two: self.section(one, two, **dict.fromkeys(ApprovedWording.model_fields, _in_both)),
        )

    def tier(self, base: TierRules, other: TierRules) -> TierRules:
        return self.section(
            base,
            other,
            retention=_shorter,
            lower_readers=_first_of("skeleton", "twin"),
            reasoning=_first_of("none", "outline", "intact"),
            release=_first_of("none", "shape", "all"),
            confirmations=min,
            trusted_branches=_in_both,
        )

    def destinations(self, base: dict[str, Destination], other: dict[str, Destination]) -> dict[str, Destination]:
        """A place that is not allowed stays listed at the lowest tier, which any place accepts.

        Dropped, it would get the tier of a listed folder around it.
        """
        lowest, found = self.tiers[0], {}
        for name, place in base.items():
            limits = [theirs.tier for theirs in other.values() if _place(theirs) == _place(place)]
            if self.whole:
                limits = limits or [lowest]
            elif name in other:
                limits.append(other[name].tier)
            found[name] = place.model_copy(update={"tier": self.lower(place.tier, *limits)})
        known = {_place(place): place.tier for place in found.values()}
        for name, place in other.items():
            found.setdefault(name, place.model_copy(update={"tier": known.get(_place(place), lowest)}))
        return found

    def viewer(self, base: Access, other: Access) -> Access:
        return self.section(
            base, other, url=self.local, code=self.local, auditors=_in_both, auditor_groups=_in_both, oidc=self.oidc
        )

    def oidc(self, base: Oidc | None, other: Oidc | None) -> Oidc | None:
        if not (base and other and base.model_dump(exclude=_OIDC_GRANTS) == other.model_dump(exclude=_OIDC_GRANTS)):
            return None if self.whole else base
        # A person's entry overrides their groups, so one that is not allowed stays, with no tier.
        return self.section(base, other, users=self.users, groups=self.grants)

    def users(self, base: dict[str, str], other: dict[str, str]) -> dict[str, str]:
        return (dict.fromkeys(other, "") if self.whole else {}) | self.grants(base, other)

    def grants(self, base: dict[str, str], other: dict[str, str]) -> dict[str, str]:
        return {name: self.lower(tier, other.get(name, "" if self.whole else tier)) for name, tier in base.items()}
