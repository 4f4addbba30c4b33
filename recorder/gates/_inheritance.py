"""Remembers the labels that later runs inherit from artifacts, by content.

Each is an empty file whose name is the fact, so a run learns it with no query and no key to read with. They hold no
payload and outlive a purge, as an exported artifact can.
"""

import datetime as dt
import json
from dataclasses import dataclass
from pathlib import Path

from ...schemas import retention_seconds
from ..store import Store

LABEL_SUFFIX = ".label.json"


def mark(store: Store, name: str) -> None:
    # A bucket that is down cannot be asked, but a write to it waits in the spool.
    if store.folder.remote or not store.folder.exists(name):
        store.folder.write(name, b"", replace=False)


def mark_artifact(store: Store, content_hash: str) -> None:
    mark(store, f"artifacts/{content_hash}")


def known_artifacts(store: Store, sha256: str) -> dict[str, str]:
    """The tiers, lowest first, at which a run has produced this content, and its keyed hash in each."""
    hashes = {tier: store.keyring.keyed_hash(tier, sha256) for tier in store.tiers.names}
    return {tier: keyed for tier, keyed in hashes.items() if keyed and store.folder.exists(f"artifacts/{keyed}")}


@dataclass(frozen=True)
class ExportedLabel:
    tier: str
    retention: str | None
    expired: bool


def exported_label(path: Path) -> ExportedLabel | None:
    """The label that an export put beside a file. It holds for an edited file or a part of it too."""
    try:
        with open(f"{path}{LABEL_SUFFIX}", "rb") as file:
            label = json.loads(file.read(1 << 16))
        if "tracemask_label" not in label:
            return None
        retention, expiry = label.get("retention"), label.get("expires_at")
        retention_seconds(retention or "1d")
        expired = bool(expiry) and dt.datetime.fromisoformat(expiry) < dt.datetime.now(dt.UTC)
        return ExportedLabel(str(label["tier"]), retention, expired)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
