"""One holder's keys and the policy, in a folder outside the store."""

import contextlib
import functools
import hmac
import json
import logging
import os
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NotRequired, TypedDict

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import ValidationError

from ...schemas import (
    LARGEST_DOCUMENT,
    POLICY_FORMAT,
    BadInput,
    Damaged,
    Policy,
    Refused,
    Tiers,
    Unreadable,
    check_format,
    parse,
)
from ._folder import write_file

KEYRING_FORMAT = 1
KEYS_FILE = "keys.json"
POLICY_FILE = "policy.toml"
_FIRST_POLICY = """\
version = {version}
# Lowest first. The order is fixed once the keys exist.
tiers = {tiers}

# Who may own a mount. With no list, any named person.
# people = ["Ana Lim <ana.lim@example.com>"]

# Whether a run may use a database or host that its manifest does not label.
# unlabelled_sources = "refuse"

# Where exports may go, and the highest tier that each place accepts. Give one of folder, s3 and otlp.
# [destinations.vault]
# folder = "/srv/vault"
# tier = {top}
"""
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class KeyPair(TypedDict):
    id: str
    public: str
    private: NotRequired[str]
    """Only in a keyring that is cleared for the tier."""
    verify: NotRequired[str]
    """Checks what the private key's holders sign. The first release did not write it."""


class _StoredTier(TypedDict):
    name: str
    hash_key: str | None
    pairs: list[KeyPair]


class KeysFile(TypedDict):
    """What `keys.json` holds."""

    version: int
    keyring_id: str
    common_key: str
    tiers: list[_StoredTier]
    serial: NotRequired[str]
    holder: NotRequired[str | None]


@dataclass(repr=False)
class TierKeys:
    """All in hex. `pairs` is oldest first, and the last one seals new payloads."""

    name: str
    hash_key: str | None
    pairs: list[KeyPair] = field(default_factory=list)
    """Each has `id` and `public`, and `private` if the holder is cleared for this tier."""


def new_pair() -> KeyPair:
    private = X25519PrivateKey.generate()
    public = private.public_key().public_bytes_raw()
    secret = private.private_bytes_raw().hex()
    return public_half({"id": sha256(public).hexdigest()[:12], "public": public.hex(), "private": secret}) | {
        "private": secret
    }


def signing_key(private: str) -> Ed25519PrivateKey:
    """Derived from a tier's private key, so that whoever can read a tier can sign for it, with a keyring of any age."""
    seed = HKDF(SHA256(), 32, salt=None, info=b"tracemask/1\0signing").derive(bytes.fromhex(private))
    return Ed25519PrivateKey.from_private_bytes(seed)


def public_half(pair: KeyPair) -> KeyPair:
    """What anyone may know of a pair."""
    half: KeyPair = {"id": pair["id"], "public": pair["public"]}
    if "private" in pair:
        half["verify"] = signing_key(pair["private"]).public_key().public_bytes_raw().hex()
    elif "verify" in pair:
        half["verify"] = pair["verify"]
    return half


def read_policy(path: Path) -> Policy:
    try:
        with open(path, "rb") as file:
            return _policy(file.read(min(os.fstat(file.fileno()).st_size, LARGEST_DOCUMENT) + 1), path)
    except OSError as error:
        raise BadInput(f"The policy {path} cannot be read ({error.strerror}). Restore it from a backup.") from None


@functools.lru_cache(maxsize=8)
def _policy(raw: bytes, path: Path) -> Policy:
    """Every run reads the file, so that an edit counts at once. Only a changed one is parsed."""
    try:
        document = parse(raw, ".toml")
    except Unreadable as error:
        raise BadInput(f"The policy {path} cannot be read: {error}. Correct it.") from None
    check_format(f"The policy {path}", document.data.get("version", 1), POLICY_FORMAT)
    try:
        return Policy.model_validate(document.data)
    except ValidationError as error:
        found = []
        for item in error.errors(include_input=False):
            line = document.line(item["loc"])
            cause = "there is no such setting" if item["type"] == "extra_forbidden" else item["msg"]
            parts = [line and f"line {line}", ".".join(map(str, item["loc"])), cause.removeprefix("Value error, ")]
            found.append(": ".join(str(part) for part in parts if part))
        raise BadInput(f"The policy {path} is not valid: {'; '.join(found)}. Correct it.") from None


def read_private(path: Path) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_mode & 0o077:
            _make_private(path)
        return file.read()


@functools.cache
def _make_private(path: Path) -> None:
    """Make a keyring's file private again, since copying or unpacking can lose its mode.

    The mode of a mounted secret cannot be changed, so a failure here is not an error.
    """
    outcome = "Make it readable by its owner only"
    with contextlib.suppress(OSError):
        path.chmod(0o600)
        outcome = "It is now its owner's only"
    logging.getLogger("tracemask").warning("tracemask: other users could read %s. %s.", path, outcome)


class Keyring:
    def __init__(self, folder: Path, data: KeysFile, policy: Policy) -> None:
        self.folder = folder
        self.policy = policy
        self.data = data
        self.serial: str | None = data.get("serial")
        """Names an issued keyring in the audit trail. The first one has none."""
        self.keyring_id: str = data["keyring_id"]
        """Shared by every keyring issued from the same first one."""
        self.holder: str | None = data.get("holder")
        self.common_key = bytes.fromhex(data["common_key"])
        """Held by every keyring. It derives ids and signs the audit trail."""
        self.keys = {tier["name"]: TierKeys(**tier) for tier in data["tiers"]}
        # The order comes from the keys, so that editing the policy cannot make a tier look lower.
        self.tiers = Tiers(tuple(self.keys))
        readable = [name for name, keys in self.keys.items() if any("private" in pair for pair in keys.pairs)]
        self.clearance = readable[-1] if readable else None

    @classmethod
    def load(cls, folder: Path) -> "Keyring":
        path = folder / KEYS_FILE
        try:
            data = json.loads(read_private(path))
            check_format(f"The keyring {folder}", data.get("version"), KEYRING_FORMAT)
            keyring = cls(folder, data, read_policy(folder / POLICY_FILE))
        except OSError as error:
            raise BadInput(
                f"There is no usable keyring in {folder} ({error.strerror}). Set TRACEMASK_KEYS to its folder "
                "or restore it from a backup. For a new store, run `tracemask init`."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Damaged(f"{path} is damaged. Restore it from a backup.") from None
        if keyring.policy.tiers != keyring.tiers.names or not set(keyring.policy.tier) <= set(keyring.keys):
            raise BadInput(
                f"The tiers in {folder / POLICY_FILE} are not those of its keys. "
                f"Name only these, in this order: {', '.join(keyring.tiers.names)}."
            )
        return keyring

    @classmethod
    def create(cls, folder: Path, keyring_id: str, policy: Policy | None = None) -> "Keyring":
        """Make the first keyring, cleared for the top tier. A policy already in the folder is kept."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = [json.dumps(name, ensure_ascii=False) for name in (policy or Policy()).tiers]
        text = _FIRST_POLICY.format(version=POLICY_FORMAT, tiers=f"[{', '.join(names)}]", top=names[-1])
        write_file(folder / POLICY_FILE, text.encode(), replace=False, mode=0o600)
        data: KeysFile = {
            "version": KEYRING_FORMAT,
            "keyring_id": keyring_id,
            "common_key": os.urandom(32).hex(),
            "tiers": [
                {"name": name, "hash_key": os.urandom(32).hex(), "pairs": [new_pair()]}
                for name in read_policy(folder / POLICY_FILE).tiers
            ],
        }
        write_file(folder / KEYS_FILE, json.dumps(data, indent=1).encode(), replace=False, mode=0o600)
        return cls.load(folder)

    def newest(self, tier: str) -> str:
        """The id of the key pair that seals new payloads."""
        return self.keys[tier].pairs[-1]["id"]

    def wrap(self, tier: str, secret: bytes, context: str) -> tuple[str, bytes]:
        """Seal to a tier's public key. Returns that key's id too."""
        pair = self.keys[tier].pairs[-1]
        return pair["id"], _SUITE.encrypt(secret, _public_key(pair["public"]), info=_info(tier, context))

    def unwrap(self, tier: str, tier_key: str, wrapped: bytes, context: str) -> bytes:
        """For the reader and for key upkeep only."""
        pairs = self.keys[tier].pairs if tier in self.keys else []
        private = next((pair.get("private") for pair in pairs if pair["id"] == tier_key), None)
        if private is None:
            raise Refused(f"This keyring lacks the {tier} key {tier_key}. Ask its issuer for a current {tier} keyring.")
        try:
            key = X25519PrivateKey.from_private_bytes(bytes.fromhex(private))
            return _SUITE.decrypt(wrapped, key, info=_info(tier, context))
        except (InvalidTag, ValueError):
            raise Damaged(f"The wrapped key of {context} has been altered. Restore the store from a backup.") from None

    def keyed_hash(self, tier: str, plain_sha256: str) -> str | None:
        """A hash as the skeleton may show it. None if this keyring lacks the tier's hash key."""
        if tier == self.tiers.lowest:
            return plain_sha256
        key = self.keys[tier].hash_key
        return hmac.digest(bytes.fromhex(key), plain_sha256.encode(), "sha256").hex() if key else None

    def derive_id(self, purpose: str, foreign: str, length: int = 32) -> str:
        """Our own id for someone else's, the same on every machine with these keys."""
        text = f"id\0{purpose}\0{foreign}".encode("utf-8", "surrogatepass")
        return hmac.digest(self.common_key, text, "sha256").hex()[:length]


@functools.lru_cache(maxsize=64)
def _public_key(text: str) -> X25519PublicKey:
    return X25519PublicKey.from_public_bytes(bytes.fromhex(text))


def _info(tier: str, context: str) -> bytes:
    # Binding the tier and the subject stops a wrapped key from being relabelled or moved to another run.
    return f"tracemask/1\0{tier}\0{context}".encode()
