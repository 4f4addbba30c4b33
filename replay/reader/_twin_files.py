"""Where a run's twins are stored, and what is kept beside them.

A released twin is its bundle, sealed to the clearance that it was made for. A pending one is sealed to the run's own
tier, so no lower key opens it. Every name starts `twins/RUN_ID.TIER.`, by which a purge finds it.
"""

import io
from typing import Literal

from ...recorder.store import Store, unsealed_chunks, write_sealed
from ...schemas import Damaged, Recording, RunSkeleton, Value, pack, unpack
from ._bundle import read_bundle, write_bundle

Bar = Literal["denied", "withdrawn"]
BARS: tuple[Bar, ...] = ("withdrawn", "denied")
PENDING = ".pending"
CELLS = ".cells"
"""After a twin's name: the real values behind its cause, sealed to the run's tier."""
TOLD = ".told"
"""After a name: a webhook has been told of that file."""
_LARGEST_RECORD = 32 << 20


def beside_twins(run: RunSkeleton, name: str) -> str:
    return f"twins/{run.run_id}.{run.tier}.{name}"


def twin_name(run: RunSkeleton, clearance: str, *, pending: bool = False) -> str:
    # A rise in tier or a later step changes the name, which withdraws the twin.
    return beside_twins(run, f"{run.steps}.{clearance}{PENDING * pending}")


def stored_twin(store: Store, run: RunSkeleton, clearance: str) -> tuple[str | None, bool]:
    """The highest released twin within a clearance, and whether it was made for that very clearance."""
    for tier in reversed(store.tiers.names[: store.tiers.rank(clearance) + 1]):
        if store.folder.exists(twin_name(run, tier)):
            # A withdrawal that was interrupted leaves the file.
            is_withdrawn = store.folder.exists(beside_twins(run, "withdrawn"))
            return (None, False) if is_withdrawn else (twin_name(run, tier), tier == clearance)
    return None, False


def has_pending(store: Store, run: RunSkeleton, clearance: str) -> bool:
    return store.folder.exists(twin_name(run, clearance, pending=True))


def bar_on(store: Store, run: RunSkeleton) -> Bar | None:
    """After the owner has said no, only an approval releases a twin of this run. A bar needs no signature to count."""
    return next((bar for bar in BARS if store.folder.exists(beside_twins(run, bar))), None)


def load_twin(store: Store, run: RunSkeleton, name: str, highest_tier: str) -> Recording:
    twin = read_bundle(io.BytesIO(b"".join(unsealed_chunks(store, name, highest_tier))), name)
    twin.run, twin.pending = run, name.endswith(PENDING)
    return twin


def store_twin(store: Store, twin: Recording, cells: Value) -> None:
    """As pending or as released, whichever it says that it is."""
    assert twin.view == "twin" and twin.twin is not None
    run, clearance, bundle = twin.run, twin.twin.clearance, io.BytesIO()
    write_bundle(twin, bundle)
    name = twin_name(run, clearance, pending=twin.pending)
    if cells:
        write_record(store, name + CELLS, run.tier, cells)
    else:
        store.folder.delete(name + CELLS)
    write_sealed(store, name, run.tier if twin.pending else clearance, [bundle.getvalue()], replace=True)
    if not twin.pending:
        delete_twin(store, twin_name(run, clearance, pending=True))


def delete_twin(store: Store, name: str) -> None:
    for ending in ("", CELLS, TOLD):
        store.folder.delete(name + ending)


def write_record(store: Store, name: str, tier: str, value: Value = None) -> None:
    """A small sealed file. With no value, it says what it says by being there."""
    write_sealed(store, name, tier, [pack(value)], replace=True)


def read_record(store: Store, name: str, highest_tier: str) -> Value:
    """None if it is missing or damaged. Any keyring can write one, so the caller must check what it holds."""
    data = bytearray()
    try:
        for chunk in unsealed_chunks(store, name, highest_tier):
            data += chunk
            if len(data) > _LARGEST_RECORD:
                return None
        return unpack(bytes(data))
    except (Damaged, ValueError, TypeError, LookupError):
        return None
