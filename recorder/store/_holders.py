"""Who has been issued a keyring, and whether each still works.

The audit trail has every keyring. But a holder who can write to the store can edit it, so the first keyring's own list
comes first.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ...schemas import BadInput
from ._snapshot import reading
from ._store import Store

_UNNAMED = "an unnamed holder"
_SUBJECT = re.compile(r"keyring ([0-9a-f]{8}) for (.*): [^:]+", re.DOTALL)


@dataclass(frozen=True)
class Holder:
    serial: str
    name: str | None
    clearance: str | None
    issued_at: int | None
    issued_by: str | None
    state: Literal["current", "rotated out", "revoked"]


def issue_subject(serial: str, holder: str | None, clearance: str | None) -> str:
    return f"keyring {serial} for {holder or _UNNAMED}: {clearance or 'recorder'}"


def holders(store: Store) -> list[Holder]:
    """Oldest first."""
    sql = """SELECT epoch_us(time) AS at, who, action, subject, tier FROM stored_audit
        WHERE action IN ('issue', 'rotate') AND decision = 'allowed' ORDER BY time"""
    entries = reading(store, lambda snapshot: snapshot.rows(sql))
    charter, tiers = store.standing().charter, store.tiers
    revoked, handed = (charter.terms["revoked"], charter.terms["handovers"]) if charter else ([], {})
    rotated_at = {tier: e["at"] for e in entries if e["action"] == "rotate" for tier in str(e["subject"]).split(", ")}
    found: dict[str, Holder] = {}
    for entry in entries:
        if entry["action"] == "issue" and (parts := _SUBJECT.fullmatch(entry["subject"] or "")):
            serial, name, tier = parts[1], None if parts[2] == _UNNAMED else parts[2], entry["tier"]
            is_out = any(rotated_at.get(own, 0) > entry["at"] for own in tiers.names[: tiers.rank(tier) + 1])
            holder = Holder(serial, name, tier, entry["at"], entry["who"], "rotated out" if is_out else "current")
            found.setdefault(serial, replace(holder, state="current") if serial in handed else holder)
    for own in () if store.keyring.is_locked else store.keyring.opened().get("issued", ()):
        told = found.get(own["serial"], Holder(own["serial"], None, None, None, None, "current"))
        found[own["serial"]] = replace(told, name=own.get("holder", told.name), clearance=own["clearance"])
    return [replace(holder, state="revoked") if holder.serial in revoked else holder for holder in found.values()]


def find_holders(store: Store, wanted: str) -> list[Holder]:
    """The keyring with this serial, or every keyring of the holder with this whole name."""
    store.keyring.unlock()
    found = [
        holder for holder in holders(store) if _tidy(wanted) in (holder.serial, holder.name and _tidy(holder.name))
    ]
    if not found:
        raise BadInput(f"No keyring was issued to {wanted!r}. Give a name or serial from `tracemask keys list`.")
    return found


def _tidy(name: str) -> str:
    return " ".join(name.split()).casefold()
