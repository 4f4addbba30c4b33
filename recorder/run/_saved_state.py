"""Seals a sandbox's state with its run, so that a later run can resume from it and inherit its labels.

Resuming is the one place outside the reader where something stored is opened. It asks the same rule as the reader,
writes the same audit entry, and unseals with the same code.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from ...schemas import BadInput, Refused, barrier_to_reading
from ..gates import new_file
from ..seam import Handler
from ..store import Row, Store, audit, audit_entry, file_chunks, new_id, now, unseal_file
from ._gates import refuse
from ._recorder import Recorder


def keep(handler: Handler, content: bytes | Iterable[bytes], session: str | None = None) -> str:
    """Store state with the run, until it is purged. Returns a token, which holds no payload. It is no artifact."""
    blob = new_id()
    token = f"{handler.run_id}-{blob}"
    if not isinstance(handler, Recorder):
        return token
    copy, digest = handler.files.aside(), hashlib.sha256()
    with open(copy, "wb") as target:
        for chunk in [content] if isinstance(content, bytes) else content:
            digest.update(chunk)
            target.write(chunk)
    handler.catch_up()
    file = new_file(handler.store, handler.tier, digest.hexdigest(), copy.stat().st_size, role="state")
    file.blob, handler.kept[token] = blob, copy
    handler.files.store(file, lambda: file_chunks(copy))
    if session and handler.store:
        handler.join(session)
        try:
            handler.store.folder.write(f"{_states(handler.store, session)}/{now():014x}.{token}", b"")
        except OSError as error:
            handler.log.fault(error)
    return token


def latest_kept(handler: Handler, session: str) -> str | None:
    """The token of the last state that was kept for a session."""
    if not isinstance(handler, Recorder) or handler.store is None:
        return None
    names = handler.store.folder.names(_states(handler.store, session))
    return names[-1].rpartition(".")[2] if names else None


def _states(store: Store, session: str) -> str:
    return f"sessions/{store.keyring.derive_id('state', session)}"


def reopen(handler: Handler, token: str) -> Iterator[bytes]:
    """Kept state. The run inherits the labels of the one that kept it. A replay gets nothing."""
    if not isinstance(handler, Recorder):
        return iter(())
    if token in handler.kept:
        return file_chunks(handler.kept[token])
    store = handler.store
    if store is None or not re.fullmatch("[0-9a-f]{32}-[0-9a-f]{32}", token):
        raise BadInput("This saved state is not from this store. Set TRACEMASK_STORE to the one that recorded it.")
    run_id, name = token[:32], f"blobs/{token[33:]}"
    run = _earlier_run(store, run_id)
    barrier = barrier_to_reading(
        store.tiers,
        store.keyring.clearance,
        tier=run["tier"],
        purged_at=run["purged_at"],
        expires_at=run["expires_at"],
        now=now(),
    )
    reason = None
    if barrier in ("purged", "expired") or not store.folder.exists(name):
        reason = "The saved state has expired or was purged. Start a new session."
    elif barrier:
        reason = f"The saved state is {run['tier']}, and this keyring cannot open it. Use one that is cleared for that."
    about = {"run_id": run_id, "tier": run["tier"], "clearance": store.keyring.clearance, "subject": "saved state"}
    audit(store, "read", decision="refused" if reason else "allowed", **about)
    if reason:
        raise Refused(reason)
    _inherit(handler, store, run)
    return _opened(handler, store, name)


def _opened(handler: Recorder, store: Store, name: str) -> Iterator[bytes]:
    # The state may be sealed above the tier in its run's skeleton. It then opens only if the keyring has that tier's
    # key, and the run rises to that tier before it sees any of it.
    with unseal_file(store, name, store.tiers.top) as file:
        handler.raise_tier(file.tier, "saved state")
        yield from file.chunks


def continue_from(handler: Handler, run_id: str) -> None:
    """Inherit an earlier run's tier and retention."""
    if isinstance(handler, Recorder) and handler.store and run_id != handler.run_id:
        try:
            run = _earlier_run(handler.store, run_id)
        except BadInput as error:
            refuse(handler, "state with no label", str(error))
        _inherit(handler, handler.store, run)


def _earlier_run(store: Store, run_id: str) -> Row:
    from ..store import reading

    rows = reading(store, lambda snapshot: snapshot.lookup("runs", "run_id", [run_id]))
    if not rows:
        raise BadInput("The run to continue from is not in this store. Set TRACEMASK_STORE to the one that has it.")
    return rows[0] | {"tier": store.tiers.highest([rows[0]["tier"]])}


def _inherit(handler: Recorder, store: Store, run: Row) -> None:
    timed = run["expires_at"] and run["started_at"]
    retention = max(1, (run["expires_at"] - run["started_at"]) // 10**6) if timed else None
    handler.inherit(run["tier"], retention, f"run {run['run_id']}")
    handler.audit([audit_entry(store, "continue", run_id=handler.run_id, subject=run["run_id"], tier=handler.tier)])
