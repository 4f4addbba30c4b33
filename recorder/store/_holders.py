"""Who has been issued a keyring, by the audit trail, and whether each still works."""

import re
from dataclasses import dataclass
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
    issued_at: int
    issued_by: str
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
    found = []
    for entry in entries:
        if entry["action"] == "issue" and (parts := _SUBJECT.fullmatch(entry["subject"] or "")):
            serial, name = parts[1], None if parts[2] == _UNNAMED else parts[2]
            own_tiers = tiers.names[: tiers.rank(entry["tier"]) + 1]
            is_out = serial not in handed and any(rotated_at.get(tier, 0) > entry["at"] for tier in own_tiers)
            found.append(
                Holder(
                    serial,
                    name,
                    entry["tier"],
                    entry["at"],
                    entry["who"],
                    "revoked" if serial in revoked else "rotated out" if is_out else "current",
                )
            )
    return found


def find_holders(store: Store, wanted: str) -> list[Holder]:
    """The keyring with this serial, or every keyring of the holder with this whole name."""
    found = [
        holder for holder in holders(store) if _tidy(wanted) in (holder.serial, holder.name and _tidy(holder.name))
    ]
    if not found:
        raise BadInput(f"No keyring was issued to {wanted!r}. Give a name or serial from `tracemask keys list`.")
    return found


def _tidy(name: str) -> str:
    return " ".join(name.split()).casefold()
