"""What a twin may keep without a person's approval: the policy's `release`, with the standing approvals."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...recorder.store import Store
from ...schemas import OUTLINES, ApprovedWording, Policy, RealValue, RunSkeleton, Twin
from ._standing import StandingApproval, standing_approvals


@dataclass(frozen=True, repr=False)
class Terms:
    """For the twin of one run for one clearance."""

    policy: Policy
    """With the wording that has a standing approval."""
    tier: str
    fields: frozenset[str]
    """Those whose real values have one."""

    @classmethod
    def of(cls, store: Store, run: RunSkeleton, clearance: str) -> "Terms":
        policy = store.policy
        # A policy that cannot be trusted lets nothing out, and no approval makes up for that.
        approvals = [
            approval
            for approval in ([] if store.standing().fault else standing_approvals(store, run.tier))
            if approval.agent == run.name and store.tiers.covers(clearance, approval.clearance)
            if approval.counts(store)
        ]
        fields = frozenset(approval.text for approval in approvals if approval.kind == "real value")
        return cls(policy.model_copy(update={"wording": with_wording(policy.wording, approvals)}), run.tier, fields)

    @property
    def folds_replies(self) -> bool:
        """Whether a twin does without the outline of replies, so that it needs no approval for that."""
        rules = self.policy.rules(self.tier)
        is_approved = rules.reasoning == "outline" and OUTLINES in self.fields
        return rules.release == "shape" and rules.reasoning != "none" and not is_approved

    @property
    def folding_policy(self) -> Policy:
        """The policy to draw mocks by, when nobody has approved outlines for the run."""
        if not self.folds_replies:
            return self.policy
        rules = self.policy.rules(self.tier).model_copy(update={"reasoning": "none"})
        return self.policy.model_copy(update={"tier": self.policy.tier | {self.tier: rules}})

    def unapproved(self, twin: Twin) -> list[RealValue]:
        if twin.real_values is None:
            return [RealValue(fact, []) for fact in twin.disclosed]
        return [value for value in twin.real_values if not (value.fields and self.fields.issuperset(value.fields))]

    def allow(self, twin: Twin) -> bool:
        release = self.policy.rules(self.tier).release
        return release == "all" or (release == "shape" and not self.unapproved(twin))


def with_wording(wording: ApprovedWording, approvals: Iterable[StandingApproval]) -> ApprovedWording:
    lists = wording.model_dump()
    for approval in approvals:
        if approval.kind in lists:
            lists[approval.kind] += (approval.text,)
    return wording.model_copy(update=lists)
