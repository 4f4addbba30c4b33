"""Whether a keyring may still act, and signatures that show which tier's key stands behind a statement."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ...schemas import Refused
from ._audit import audit
from ._keyring import public_half, signing_key
from ._snapshot import reading
from ._store import Store


def check_current(store: Store, action: str, *, audited: bool = True) -> None:
    """Refuse a keyring that is rotated out or revoked. Call it before whatever destroys or authorises.

    `action` is the verb for the audit entry of a refusal, such as `purge`.
    """
    keyring = store.keyring
    used = reading(store, lambda snapshot: snapshot.rows("SELECT DISTINCT tier, tier_key FROM stored_keys"))
    held = {pair["id"] for keys in keyring.keys.values() for pair in keys.pairs}
    own = [name for name in store.tiers.names if store.tiers.covers(keyring.clearance or store.tiers.top, name)]
    if any(row["tier"] in own and row["tier_key"] not in held for row in used):
        if audited:
            audit(store, action, decision="refused", subject="a rotated-out keyring", clearance=keyring.clearance)
        raise Refused(
            f"The store's keys were rotated after this keyring was made, so it cannot {action}. "
            "Ask its issuer for a current keyring."
        )


def sign(store: Store, tier: str, purpose: str, statement: bytes) -> str:
    """Sign as a holder of the tier's key. The signature is good only for this store, tier and purpose."""
    pair = store.keyring.keys[tier].pairs[-1]
    if "private" not in pair:
        raise Refused(f"Only a keyring cleared for {tier} can sign this. Ask its holder.")
    return f"{pair['id']}:{signing_key(pair['private']).sign(_message(store, tier, purpose, statement)).hex()}"


def is_signed(
    store: Store, tier: str, purpose: str, statement: bytes, signature: str, *, current: bool = False
) -> bool:
    """Whether `sign` made this signature. With `current`, one by a key that was since rotated does not count."""
    pair_id, _, signed = signature.partition(":")
    pairs = store.keyring.keys[tier].pairs if tier in store.keyring.keys else []
    for pair in pairs[-1:] if current else pairs:
        if pair["id"] == pair_id and (key := public_half(pair).get("verify")):
            try:
                verifier = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
                verifier.verify(bytes.fromhex(signed), _message(store, tier, purpose, statement))
            except (InvalidSignature, ValueError):
                return False
            return True
    return False


def _message(store: Store, tier: str, purpose: str, statement: bytes) -> bytes:
    return f"tracemask/1\0{store.keyring.keyring_id}\0{tier}\0{purpose}\0".encode() + statement
