"""Whether a run's payload may be opened. The reader and a run that resumes saved state both ask here.

Invariants:
- A purged or expired payload opens for nobody, whatever their clearance.
- Any other payload opens only for a clearance that covers its tier.
"""

from typing import Literal

from ._tiers import Tiers

Barrier = Literal["purged", "expired", "no clearance", "clearance too low"]


def barrier_to_reading(
    tiers: Tiers, clearance: str | None, *, tier: str, purged_at: int | None, expires_at: int | None, now: int
) -> Barrier | None:
    """The first thing that keeps this clearance from a run's payload. None if it may be opened."""
    if purged_at:
        return "purged"
    if expires_at is not None and expires_at <= now:
        return "expired"
    if clearance is None:
        return "no clearance"
    return None if tiers.covers(clearance, tier) else "clearance too low"
