"""The charter: what the first keyring has signed for every keyring of a store.

It has the store's policy, the tiers' public keys and the revoked keyrings. Each change is a new numbered file. It is
signed with every key that the top tier has had, so a keyring of any age can check it with the newest that it knows.
"""

import contextlib
import functools
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ...schemas import BadInput, Policy, check_format
from ._folder import Folder, write_file
from ._keyring import KeyPair, Keyring, derived_key, parse_policy, public_half, verifies

CHARTER_FORMAT = 1
CHARTERS = "policy"


class Terms(TypedDict):
    version: int
    time: int
    """Later in each charter than in the one before, whatever the clock says."""
    policy: str | None
    """The text of a policy.toml. None in a store of the first release whose owner has not signed one."""
    revision: str | None
    """Random, and new with each policy. By it a copy of the first keyring knows whether another copy got ahead."""
    keys: dict[str, list[KeyPair]]
    revoked: list[str]
    handovers: dict[str, str]
    """By a keyring's serial: the private keys that it is cleared for, sealed to its own key."""


@dataclass(frozen=True, repr=False)
class Charter:
    data: bytes
    terms: Terms
    policy: Policy | None

    @property
    def time(self) -> int:
        return self.terms["time"]

    def says_the_same(self, other: "Charter") -> bool:
        ours, theirs = self.terms, other.terms
        return (self.policy, ours["keys"], ours["revoked"]) == (other.policy, theirs["keys"], theirs["revoked"])


@dataclass(frozen=True, repr=False)
class Stored:
    """A store's newest charter, unchecked. With none, the number is 0."""

    number: int = 0
    data: bytes | None = None


def newest_stored(folder: Folder) -> Stored:
    names = (name.removeprefix(f"{CHARTERS}/") for name in folder.names(CHARTERS))
    number = max((int(name) for name in names if name.isdecimal() and name == str(int(name))), default=0)
    return Stored(number, folder.read(f"{CHARTERS}/{number}")) if number else Stored()


def seal_charter(keyring: Keyring, terms: Terms) -> bytes:
    """Encrypted too, since a policy names people and places, and the store's files are for anyone."""
    nonce = os.urandom(12)
    sealed = nonce + _cipher(keyring.common_key).encrypt(nonce, json.dumps(terms).encode(), None)
    top = keyring.tiers.top
    signatures = {pair["id"]: keyring.sign(top, pair["id"], _statement(sealed)) for pair in keyring.keys[top].pairs}
    return json.dumps({"sealed": sealed.hex(), "signatures": signatures}).encode()


def anchor(keyring: Keyring) -> KeyPair | None:
    """The key that a charter must be signed with. The first release gave none to keyrings below the top tier."""
    pair = public_half(keyring.data["tiers"][-1]["pairs"][-1])
    return pair if "verify" in pair else None


def open_charter(data: bytes | None, keyring: Keyring, after: Charter | None = None) -> Charter | None:
    """None unless it is whole and signed with the newest top key that the keyring, or the charter `after`, knows."""
    if data is None:
        return None
    pair = anchor(keyring)
    if after:
        later = after.terms["keys"][keyring.tiers.top]
        pair = later[-1] if pair is None or pair in later else pair
    signer = (pair["id"], pair["verify"]) if pair else None
    return _opened(data, keyring.common_key, keyring.tiers.names, signer)


@functools.lru_cache(maxsize=16)
def _opened(data: bytes, common_key: bytes, tiers: tuple[str, ...], signer: tuple[str, str] | None) -> Charter | None:
    """Every run opens the charter, so each is checked once in a process."""
    try:
        outer = json.loads(data)
        sealed = bytes.fromhex(outer["sealed"])
        terms: Terms = json.loads(_cipher(common_key).decrypt(sealed[:12], sealed[12:], None))
        check_format("The store's policy", terms["version"], CHARTER_FORMAT)
        claimed = terms["keys"][tiers[-1]][-1]
        pair_id, key = signer or (claimed["id"], claimed["verify"])
        if not verifies(key, outer["signatures"][pair_id], _statement(sealed)) or tuple(terms["keys"]) != tiers:
            return None
        policy = None if terms["policy"] is None else parse_policy(terms["policy"].encode(), "of the store")
    except (InvalidTag, ValueError, LookupError, TypeError, RecursionError, BadInput):
        return None
    return Charter(data, terms, policy)


def _cipher(common_key: bytes) -> AESGCM:
    return AESGCM(derived_key(common_key, "charter"))


def _statement(sealed: bytes) -> bytes:
    return b"tracemask/1\0charter\0" + sealed


def memory_path(folder: Folder, keyring: Keyring) -> Path:
    """Where this host keeps the newest charter that it has seen of the store. A keyring's folder may be read-only."""
    if folder.remote:
        return folder.root / f"{keyring.keyring_id}.policy"
    place = hashlib.sha256(os.fsencode(os.path.realpath(folder.root))).hexdigest()[:16]
    with contextlib.suppress(RuntimeError):  # A container's user may have no home.
        if (state := platformdirs.user_state_path("tracemask")).is_absolute():
            return state / "policies" / f"{keyring.keyring_id}-{place}"
    return keyring.folder / f".policy-{place}"


def issued_with(keyring: Keyring) -> Charter | None:
    carried = keyring.data.get("charter")
    return open_charter(carried.encode() if carried else None, keyring)


def last_known(memory: Path, keyring: Keyring) -> Charter | None:
    """The newer of the charter that the keyring was issued with and the one that this host has seen."""
    known = issued_with(keyring)
    with contextlib.suppress(OSError):
        seen = open_charter(memory.read_bytes(), keyring, known)
        if seen and not (known and known.time >= seen.time):
            return seen
    return known


def remember(memory: Path, data: bytes) -> None:
    with contextlib.suppress(OSError):
        write_file(memory, data, mode=0o600)


def hand_down(folder: Folder, keyring: Keyring) -> None:
    """Start a new store with the charter that an issued keyring knows, which it would otherwise miss there."""
    if keyring.serial and (known := last_known(memory_path(folder, keyring), keyring)):
        folder.write(f"{CHARTERS}/1", known.data, replace=False)
