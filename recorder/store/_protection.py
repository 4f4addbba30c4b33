"""Encrypts a keyring's secrets under a passphrase, or under a key that AWS KMS gives out."""

import contextlib
import functools
import getpass
import json
import os
import sys
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ...schemas import BadInput, Damaged
from ._s3 import S3Client, s3_cause

PASSPHRASE_VARIABLE = "TRACEMASK_PASSPHRASE"
NEW_PASSPHRASE_VARIABLE = "TRACEMASK_NEW_PASSPHRASE"
_SHORTEST = 8
_ATTEMPTS = 3
_typed: dict[str, bytes] = {}
"""Keys by their salt, so that one command asks once."""


class Method(TypedDict):
    """How to get the key: `salt` for a passphrase, or else the other two."""

    salt: NotRequired[str]
    kms_key: NotRequired[str]
    kms_blob: NotRequired[str]


class Locked(TypedDict):
    clearance: str | None
    method: Method
    sealed: str


@dataclass(frozen=True, repr=False)
class Lock:
    method: Method
    key: bytes

    def seal(self, secrets: bytes, clearance: str | None) -> Locked:
        nonce = os.urandom(12)
        sealed = nonce + AESGCM(self.key).encrypt(nonce, secrets, json.dumps(clearance).encode())
        return {"clearance": clearance, "method": self.method, "sealed": sealed.hex()}

    def open(self, locked: Locked) -> bytes | None:
        """None if this is not its key."""
        try:
            sealed = bytes.fromhex(locked["sealed"])
            return AESGCM(self.key).decrypt(sealed[:12], sealed[12:], json.dumps(locked["clearance"]).encode())
        except (InvalidTag, ValueError):
            return None


def describe(method: Method) -> str:
    return f"the KMS key {method['kms_key']}" if "kms_key" in method else "a passphrase"


def passphrase_lock() -> Lock:
    """A lock with a new passphrase, from the environment or else from the terminal."""
    passphrase = _given(NEW_PASSPHRASE_VARIABLE)
    if passphrase is None:
        if not _can_ask():
            raise BadInput(f"There is no terminal to ask for the new passphrase. Set {NEW_PASSPHRASE_VARIABLE}.")
        passphrase = _ask("New passphrase: ")
        if _ask("Once more: ") != passphrase:
            raise BadInput("The two passphrases differ, so nothing was changed. Try again.")
    if len(passphrase) < _SHORTEST:
        raise BadInput(f"A passphrase needs at least {_SHORTEST} characters. Choose several random words.")
    salt = os.urandom(16).hex()
    return Lock({"salt": salt}, _stretched(passphrase, salt))


def kms_lock(kms_key: str, keyring_id: str) -> Lock:
    """`kms_key` is an id, an alias or an ARN."""
    context = {"tracemask": keyring_id}
    with _kms(kms_key) as kms:
        made = kms.generate_data_key(KeyId=kms_key, KeySpec="AES_256", EncryptionContext=context)
    lock = Lock({"kms_key": made["KeyId"], "kms_blob": made["CiphertextBlob"].hex()}, made["Plaintext"])
    # Making a key and decrypting it are separate permissions, and without the second the keyring would be lost.
    _from_kms(lock.method, keyring_id)
    return lock


def find_lock(locked: Locked, keyring_id: str, folder: Path) -> Lock:
    """The lock that opens this. It may ask at the terminal."""
    method = locked["method"]
    if "kms_key" in method:
        lock = Lock(method, _from_kms(method, keyring_id))
        if lock.open(locked) is None:
            raise Damaged(f"The protected keys in {folder} have been altered. Restore the keyring from a backup.")
        return lock
    for key in _tries(method["salt"], folder):
        if (lock := Lock(method, key)).open(locked) is not None:
            return lock
    raise BadInput(
        f"The passphrase does not open the keyring {folder}. Correct it, or restore the keyring from a backup."
    )


def _tries(salt: str, folder: Path) -> Iterator[bytes]:
    if salt in _typed:
        yield _typed[salt]
    if (passphrase := _given(PASSPHRASE_VARIABLE)) is not None:
        yield _stretched(passphrase, salt)
    elif _can_ask():
        for attempt in range(_ATTEMPTS):
            prompt = "That is not it. Passphrase: " if attempt else f"Passphrase for {folder}: "
            _typed[salt] = _stretched(_ask(prompt), salt)
            yield _typed[salt]
    else:
        raise BadInput(
            f"The keyring {folder} needs its passphrase for this. Use a terminal, or set {PASSPHRASE_VARIABLE} "
            f"or {PASSPHRASE_VARIABLE}_FILE."
        )


def _given(variable: str) -> str | None:
    if passphrase := os.environ.get(variable):
        return passphrase
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        return _read_once(path) if Path(path).is_fifo() else _read(path)
    except OSError as error:
        raise BadInput(f"The file that {variable}_FILE names cannot be read ({error.strerror}). Correct it.") from None


def _read(path: str) -> str:
    return Path(path).expanduser().read_text("utf-8-sig", "surrogateescape").rstrip("\r\n")


_read_once = functools.cache(_read)
"""A pipe, such as a password manager's output, gives its content only once."""


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and threading.current_thread() is threading.main_thread()


def _ask(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise BadInput("No passphrase was given. Run the command again.") from None


@functools.lru_cache(maxsize=8)
def _stretched(passphrase: str, salt: str) -> bytes:
    # Keyboards differ in how they compose an accent.
    text = unicodedata.normalize("NFKC", passphrase).encode("utf-8", "surrogateescape")
    return Scrypt(salt=bytes.fromhex(salt), length=32, n=2**17, r=8, p=1).derive(text)


def _from_kms(method: Method, keyring_id: str) -> bytes:
    blob, context = bytes.fromhex(method["kms_blob"]), {"tracemask": keyring_id}
    with _kms(method["kms_key"]) as kms:
        key: bytes = kms.decrypt(KeyId=method["kms_key"], CiphertextBlob=blob, EncryptionContext=context)["Plaintext"]
    return key


@contextlib.contextmanager
def _kms(kms_key: str) -> Iterator[S3Client]:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise BadInput("KMS needs boto3. Install tracemask with its `s3` extra.") from None
    arn = kms_key.split(":")
    region = arn[3] if len(arn) > 5 and arn[0] == "arn" else None
    try:
        config = Config(connect_timeout=3, read_timeout=15)
        yield boto3.session.Session().client("kms", region_name=region, config=config)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise BadInput(
            f"AWS KMS did not allow the use of {kms_key} ({s3_cause(error)}). Check the key, the region, and that "
            "your AWS credentials have kms:GenerateDataKey and kms:Decrypt for it."
        ) from None
