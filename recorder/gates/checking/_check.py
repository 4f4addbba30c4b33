"""Tries a manifest against the mount gate without starting a run, and inspects what it labels low."""

from dataclasses import dataclass, field
from pathlib import Path

from ....schemas import Policy
from ...store import STORE_FILE, Store, named_keys, open_store, policy_without_store, store_folder
from .. import Admitted, Problem, Review, Workspace, audit_refusals, fetch, review_manifest
from ._inspection import inspect_file


@dataclass
class Check:
    review: Review
    tier: str
    """What a run with this manifest would start at."""
    low: list[Problem] = field(default_factory=list)
    uninspected: list[Problem] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return self.review.error().exit_status if self.review.problems else int(bool(self.low))


def check_manifest(path: Path) -> Check:
    """It makes no store. Without one it uses the policy that TRACEMASK_KEYS names, or else the default."""
    store: Store | None = open_store() if store_folder().exists(STORE_FILE) else None
    keys = named_keys(None)
    policy = store.policy if store else policy_without_store(keys) if keys else Policy()
    review = review_manifest(path, policy)
    labels = [*review.tiers, *(mount.tier for mount in review.mounts)]
    check = Check(review, max(labels, key=policy.tiers.index, default=policy.tiers[-1]))
    lower_half = policy.tiers[: len(policy.tiers) // 2]
    workspace = Workspace()
    try:
        for mount in review.mounts:
            if fetched := fetch(store, review, mount, workspace.root):
                if mount.tier in lower_half:
                    _inspect(check, mount, fetched.copy)
                fetched.copy.unlink()
    finally:
        workspace.remove()
    review.problems.sort(key=lambda problem: problem.line or 0)
    audit_refusals(store, None, [problem.subject for problem in review.problems], "check")
    return check


def _inspect(check: Check, mount: Admitted, copy: Path) -> None:
    inspection = inspect_file(copy)
    signs = [
        f"{count:,} {kind}{'s' * (count > 1)}"
        + (f" (first on its line {inspection.first_line[kind]})" if kind in inspection.first_line else "")
        for kind, count in inspection.found.items()
    ]
    if signs:
        cause = f"it is labelled {mount.tier}, but holds {' and '.join(signs)}"
        check.low.append(Problem(cause, "Raise its tier, or remove them.", mount.name, mount.line))
    if inspection.skipped:
        cause = f"not fully inspected, as {' and '.join(sorted(inspection.skipped))}"
        check.uninspected.append(Problem(cause, f"Make sure that it is {mount.tier}.", mount.name, mount.line))
