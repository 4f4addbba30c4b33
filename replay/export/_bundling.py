"""Takes a twin out of the store as a bundle.

Mocks may go anywhere. A twin also holds, unchanged, the mounts that its readers are cleared for, and those leave only
through the export gate. Where the gate does not accept them, the bundle is written without them.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...recorder.gates import LABEL_SUFFIX, Label, Outgoing, Target, export_files, find_target, pass_gate
from ...recorder.store import Store, write_file
from ...schemas import BadInput, File, Recording, Refused, retention_seconds
from ..bundles import code_at_hand, cut_credentials, is_extended, write_locked_bundle
from ..reader import Reader, write_bundle


@dataclass(repr=False)
class Packed:
    """What went into a bundle."""

    recording: Recording
    """With its credentials cut."""
    left_out: list[File]
    label: Label | None
    """None if the bundle holds no real mount."""
    notices: list[str]
    """What its writer must be told."""


def save_bundle(reader: Reader, recording: Recording, path: Path, code: Sequence[Path] = (Path(),)) -> list[str]:
    """`code` are the folders to look for the code in. Returns what to tell the user."""
    data = io.BytesIO()
    packed = pack_bundle(reader.store, recording, accepted_tier(reader.store, path), code, data)
    deliver_bundle(reader, packed, data.getvalue(), path)
    return packed.notices


def download_bundle(reader: Reader, recording: Recording, code: Sequence[Path], target: IO[bytes]) -> list[str]:
    """A download can end up anywhere, so it counts as the lowest tier. Returns what to tell the user."""
    store = reader.store
    packed = pack_bundle(store, recording, store.tiers.lowest, code, target)
    if packed.label:
        pass_gate(store, Target(None, store.tiers.lowest), [packed.label], who=reader.who)
    _audit(reader, packed)
    return packed.notices


def accepted_tier(store: Store, path: Path) -> str:
    """The highest tier that may be written to this file."""
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Give the bundle's file name, such as failure.tmbundle.")
    return find_target(store, path.parent).tier


def pack_bundle(store: Store, recording: Recording, accepted: str, code: Sequence[Path], target: IO[bytes]) -> Packed:
    """Writes the bundle for a place that accepts this tier. It has not passed the gate yet."""
    if recording.pending:
        raise Refused(
            "This twin is pending, so it cannot leave as a bundle. Approve it with "
            f"`tracemask review approve {recording.run.run_id[:8]}`."
        )
    real = [mount for mount in recording.mounts if mount.sha256 or is_extended(mount)]
    held = [mount for mount in real if store.tiers.covers(accepted, mount.tier)]
    left_out = [mount for mount in real if not store.tiers.covers(accepted, mount.tier)]
    cut = cut_credentials(recording, code_at_hand(recording, code))
    notices = [_credentials_notice(cut.count, cut.unplaced)] if cut.count else []
    if left_out:
        write_locked_bundle(cut.recording, left_out, target)
        notices.append(_left_out_notice(store, left_out, accepted))
    else:
        write_bundle(cut.recording, target)
    return Packed(cut.recording, left_out, _label(store, recording, held) if held else None, notices)


def deliver_bundle(reader: Reader, packed: Packed, data: bytes, path: Path) -> None:
    _audit(reader, packed)
    if packed.label:
        export_files(reader.store, path.parent, [Outgoing(path.name, data, packed.label)], who=reader.who)
        packed.notices.append(f"The bundle holds real {packed.label.tier} data, and has its label beside it.")
    else:
        write_file(path, data)
        # The label of an earlier bundle with this name would be wrong for this one.
        Path(f"{path}{LABEL_SUFFIX}").unlink(missing_ok=True)


def _audit(reader: Reader, packed: Packed) -> None:
    recording = packed.recording
    reader.audit("bundle", recording.run, subject=recording.view + " without some mounts" * bool(packed.left_out))


def _label(store: Store, recording: Recording, mounts: list[File]) -> Label:
    retention = min(filter(None, (mount.retention for mount in mounts)), key=retention_seconds, default=None)
    tier = store.tiers.highest(mount.tier for mount in mounts)
    return Label(recording.run.run_id, tier, recording.run.expires_at, retention, "bundle")


def whole_bundle_remedy(store: Store, mounts: list[File]) -> str:
    tier = store.tiers.highest(mount.tier for mount in mounts)
    places = store.policy.destinations
    fitting = [
        f"{place.folder} (destination {name})"
        for name, place in places.items()
        if place.folder and store.tiers.covers(place.tier, tier)
    ]
    if fitting:
        return f"write it to {' or '.join(fitting)}"
    return f"add a folder of tier {tier} to the destinations in {store.policy_place}, and write it there"


def mount_names(mounts: list[File]) -> str:
    return ", ".join(f"{mount.name} ({mount.tier})" for mount in mounts)


def _left_out_notice(store: Store, mounts: list[File], accepted: str) -> str:
    replays = (
        "It cannot be replayed, because the twin adds invented records to such a file."
        if any(map(is_extended, mounts))
        else "It opens and replays only where the code's folder has the same content."
    )
    return (
        f"The bundle is without {mount_names(mounts)}: that is real data, and this place accepts nothing above "
        f"{accepted}. {replays} For a whole bundle, {whole_bundle_remedy(store, mounts)}."
    )


def _credentials_notice(count: int, unplaced: int) -> str:
    cut = f"{count} credential{' was' if count == 1 else 's were'} cut from the bundle."
    if unplaced:
        return f"{cut} Of those, {unplaced} could not be found in the code here, so a replay may differ there."
    return f"{cut} A replay takes them from the code."
