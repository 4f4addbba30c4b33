"""Writes the audit trail."""

import hmac
from collections.abc import Iterable
from typing import Any

from ...schemas._errors import Refused
from ...schemas._values import pack
from ._journal import Row
from ._sealing import pad
from ._store import Store, now
from ._upkeep import compact_if_due
from ._writer import commit


def entry(
    store: Store,
    action: str,
    *,
    decision: str = "allowed",
    who: str | None = None,
    run_id: str | None = None,
    subject: str | None = None,
    tier: str | None = None,
    clearance: str | None = None,
    detail: Any = None,
) -> Row:
    """`subject` is skeleton. `detail` is payload, and is sealed to `clearance`, or to the top tier without one."""
    row: Row = {"time": now(), "who": who or store.who, "action": action, "decision": decision, "run_id": run_id}
    row |= {"subject": subject, "tier": tier, "clearance": clearance, "previous": [], "detail": None}
    if detail is not None:
        sealed_to = clearance or store.tiers.top
        row["detail"] = pack([sealed_to, *store.keyring.wrap(sealed_to, pad(pack(detail)), "audit")])
    return {"entry_id": hmac.digest(store.keyring.common_key, pack(row), "sha256").hex()[:32], **row}


def append(store: Store, entries: Iterable[Row], *, recording: bool = False) -> None:
    """An action that cannot be audited does not happen."""
    try:
        commit(store, [[("audit", row) for row in entries]])
    except OSError as error:
        raise Refused(
            f"The audit trail in {store.folder} cannot be written ({error.strerror}). Make the store writable."
        ) from None
    compact_if_due(store)


def audit(store: Store, action: str, **fields: Any) -> None:
    append(store, [entry(store, action, **fields)])
