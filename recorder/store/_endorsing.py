"""Audit entries that a tier's key stands behind. Every keyring can write an entry, so its id alone shows too little.

There are two kinds, and both keep the signature in `detail`:

- An **order**, such as a hold, is signed with the key of its writer's clearance.
- An **erased** entry has lost its free text. It keeps its id, so the chain and every earlier digest still hold, but
  that id no longer matches its fields. A signature by the top tier's key vouches for those that remain.
"""

import msgpack

from ...schemas import AuditRow, Value, pack, unpack
from ._audit import audit_entry, audit_signature
from ._authority import is_signed, sign
from ._keyring import public_half
from ._store import Store

ERASED = "(erased)"
"""Stands where an erasure took a text away."""


def order(store: Store, action: str, run_id: str, tier: str, subject: str | None, reason: str, at: int) -> AuditRow:
    """An entry for `append_audit`. The reason is sealed."""
    clearance = store.keyring.clearance
    assert clearance is not None
    row = audit_entry(
        store, action, run_id=run_id, tier=tier, subject=subject, clearance=clearance, detail={"reason": reason}
    )
    row["time"] = max(row["time"], at)
    row["detail"] = pack([*unpack(row["detail"] or b""), sign(store, clearance, "order", _statement(row))])
    return row


def erased_entry(store: Store, row: AuditRow, *, subject: bool) -> AuditRow:
    """The entry without its detail, and without its subject if `subject` is set. It takes a top keyring."""
    left: AuditRow = row | {"detail": None, "subject": ERASED if subject else row["subject"]}
    check = _check_value(store, left)
    return left | {"detail": pack({"check": check, "erased": sign(store, store.tiers.top, "erasure", check.encode())})}


def is_genuine(store: Store, row: AuditRow) -> bool:
    """Whether an entry is as it was written, or as an erasure left it."""
    if audit_signature(store, row) == row["entry_id"]:
        return True
    detail, check = _detail(row), _check_value(store, row)
    if not isinstance(detail, dict) or detail.get("check") != check:
        return False
    return _stands(store, store.tiers.top, "erasure", check.encode(), detail.get("erased"))


def is_order(store: Store, row: AuditRow) -> bool:
    """Whether an entry was written by `order`, with a keyring that was cleared for the entry's tier."""
    if row["decision"] != "allowed" or not store.tiers.covers(row["clearance"], row["tier"]):
        return False
    if audit_signature(store, row) != row["entry_id"]:
        return is_genuine(store, row)
    detail = _detail(row)
    signature = detail[3] if isinstance(detail, list) and len(detail) > 3 else None
    return _stands(store, str(row["clearance"]), "order", _statement(row), signature)


def _statement(row: AuditRow) -> bytes:
    packed: bytes = msgpack.packb([row.get(name) for name in ("time", "who", "action", "run_id", "subject", "tier")])
    return packed


def _check_value(store: Store, row: AuditRow) -> str:
    """Like an entry's id, but over that id in place of the detail."""
    return audit_signature(store, row | {"detail": f"erased {row['entry_id']}".encode()})


def _detail(row: AuditRow) -> Value:
    try:
        return unpack(row["detail"] or b"")
    except (ValueError, TypeError, LookupError):
        return None


def _stands(store: Store, tier: str, purpose: str, statement: bytes, signature: object) -> bool:
    """With no charter to list the signing keys, a lower keyring may not know one. It then goes by the common key."""
    if not isinstance(signature, str):
        return False
    known = [pair["id"] for pair in store.keyring.keys[tier].pairs if "verify" in public_half(pair)]
    is_unknown = signature.partition(":")[0] not in known and not store.tiers.covers(store.keyring.clearance, tier)
    if is_unknown and store.standing().charter is None:
        return True
    return is_signed(store, tier, purpose, statement, signature)
