"""Whether a keyring may still act, and signatures that show which tier's key stands behind a statement."""

from ...schemas import Refused
from ._audit import audit
from ._keyring import KeyPair, public_half, verifies
from ._signing import SIGNED
from ._snapshot import reading
from ._standing import Standing
from ._store import Store


def check_current(store: Store, action: str, *, audited: bool = True, mending: bool = False) -> None:
    """Refuse a keyring that is rotated out or revoked. Call it before whatever destroys or authorises.

    `action` is the verb for the audit entry of a refusal, such as `purge`. While the store's charter cannot be trusted,
    nobody can tell who is revoked, so only an action that is `mending` it passes.
    """
    keyring, standing = store.keyring, store.standing()
    # The charter may not tell: the first release wrote none when it rotated.
    used = reading(store, lambda snapshot: snapshot.rows("SELECT DISTINCT tier, tier_key FROM stored_keys"))
    lacks_a_key = any(r["tier"] in keyring.own_tiers and not keyring.knows(r["tier"], r["tier_key"]) for r in used)
    if objection := _objection(store, standing, lacks_a_key, mending):
        if audited:
            audit(store, action, decision="refused", subject=objection[0], clearance=keyring.clearance)
        raise Refused(objection[1])


def _objection(
    store: Store, standing: Standing, lacks_a_key: bool = False, mending: bool = False
) -> tuple[str, str] | None:
    """The subject for the audit trail, and the message."""
    if standing.revoked:
        return "a revoked keyring", "This keyring has been revoked, so nothing was done. Ask its issuer for a new one."
    if standing.rotated_out or lacks_a_key:
        remedy = "Ask its issuer for a new one"
        if store.keyring.serial is None:
            remedy = "It is an old copy: use the current keyring"
            if standing.fault and not lacks_a_key:
                remedy += f". If the store was restored with it, delete {store.follower.memory} on each host"
        return "a rotated-out keyring", f"This keyring has been rotated out, so nothing was done. {remedy}."
    if standing.fault and not (mending or standing.leads):
        return "an untrusted policy", (
            f"The store's policy {standing.fault}, so nothing was done. "
            "Ask the first keyring's holder to run `tracemask policy sign`."
        )
    return None


def policy_fault(store: Store) -> str | None:
    """What is wrong with the store's charter. The audit trail shows a rollback that this host has no memory of."""
    sql = """SELECT max(epoch_us(time)) AS at FROM stored_audit WHERE decision = 'allowed'
        AND (action = 'revoke' OR (action = 'policy' AND starts_with(subject, ?)))"""
    signed_at = reading(store, lambda snapshot: snapshot.rows(sql, [SIGNED]))[0]["at"]
    standing = store.follower.look(directly=True)
    if standing.fault or signed_at is None:
        return standing.fault
    if standing.charter is None:
        return "is missing"
    return "is older than its last change in the audit trail" if standing.charter.time < signed_at else None


def sign(store: Store, tier: str, purpose: str, statement: bytes) -> str:
    """Sign as a holder of the tier's key. The signature is good only for this store, tier and purpose."""
    keyring = store.keyring
    if objection := _objection(store, store.standing()):
        raise Refused(objection[1])
    if not store.tiers.covers(keyring.clearance, tier):
        raise Refused(f"Only a keyring cleared for {tier} can sign this. Ask its holder.")
    pair_id = keyring.newest(tier)
    return f"{pair_id}:{keyring.sign(tier, pair_id, _message(store, tier, purpose, statement))}"


def is_signed(
    store: Store, tier: str, purpose: str, statement: bytes, signature: str, *, current: bool = False
) -> bool:
    """Whether `sign` made this signature. With `current`, one by a key that was since rotated does not count."""
    pair_id, _, signed = signature.partition(":")
    pairs = _pairs(store, tier) if tier in store.tiers.names else []
    keys = [pair.get("verify") for pair in (pairs[-1:] if current else pairs) if pair["id"] == pair_id]
    return any(key and verifies(key, signed, _message(store, tier, purpose, statement)) for key in keys)


def _pairs(store: Store, tier: str) -> list[KeyPair]:
    """Oldest first: the keyring's own, with what the charter adds to them."""
    charter = store.standing().charter
    listed = {pair["id"]: pair for pair in charter.terms["keys"][tier]} if charter else {}
    own = [public_half(pair) for pair in store.keyring.keys[tier].pairs]
    later = [pair for pair in listed.values() if not store.keyring.knows(tier, pair["id"])]
    return [pair if "verify" in pair else listed.get(pair["id"], pair) for pair in own] + later


def _message(store: Store, tier: str, purpose: str, statement: bytes) -> bytes:
    return f"tracemask/1\0{store.keyring.keyring_id}\0{tier}\0{purpose}\0".encode() + statement
