"""How a skeleton shows whom a run is about.

The hash is keyed with the top tier's hash key, so that no lower keyring can test a guess, whatever tier the run rises
to. It covers the run's id, so that it does not show which runs are about the same person.
"""

import hmac
import unicodedata

from ._store import Store

SEALED_ONLY = "sealed"
"""Stands for the hash where the recording keyring lacks the key. The id is then only in the payload."""


def tidy_subject(subject: str) -> str:
    """Ids are compared without regard to case or to spaces around them."""
    return unicodedata.normalize("NFKC", subject).strip().casefold()


def subject_hash(store: Store, run_id: str, subject: str) -> str:
    key = store.keyring.keys[store.tiers.top].hash_key
    text = f"subject\0{run_id}\0{tidy_subject(subject)}".encode("utf-8", "surrogatepass")
    return hmac.digest(bytes.fromhex(key), text, "sha256").hex()[:32] if key else SEALED_ONLY
