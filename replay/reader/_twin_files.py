"""Where twins are stored: each is its bundle, sealed to the clearance that it was made for."""

import io
from collections.abc import Callable

from ...recorder.store import Store, write_sealed
from ...schemas import Recording, RunSkeleton
from ._bundle import write_bundle


def _name(run: RunSkeleton, clearance: str) -> str:
    # A rise in tier or a later step changes the name, which withdraws the twin.
    return f"twins/{run.run_id}.{run.tier}.{run.steps}.{clearance}"


def stored_twin(store: Store, run: RunSkeleton, clearance: str) -> tuple[str | None, bool]:
    """The highest stored twin within a clearance, and whether it was made for that very clearance."""
    for tier in reversed(store.tiers.names[: store.tiers.rank(clearance) + 1]):
        if store.folder.exists(_name(run, tier)):
            return _name(run, tier), tier == clearance
    return None, False


def store_twin(store: Store, twin: Recording, run_now: Callable[[], RunSkeleton]) -> None:
    assert twin.view == "twin" and twin.twin is not None
    bundle = io.BytesIO()
    write_bundle(twin, bundle)
    name = _name(twin.run, twin.twin.clearance)
    write_sealed(store, name, twin.twin.clearance, [bundle.getvalue()], replace=True)
    run = run_now()
    if run.purged_at or store.tiers.rank(run.tier) > store.tiers.rank(twin.run.tier):
        store.folder.delete(name)
