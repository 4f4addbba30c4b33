"""The publisher's Ed25519 key, and the bytes that it signs."""

import hashlib
import json
import re
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from ....recorder.store import read_private, write_file
from ....schemas import BadInput, Damaged
from ._format import NOTE_FORMAT, Publisher

KEY_FILE = "publisher.pem"
SEAL = re.compile(rb"<!-- tracemask note ([0-9]{1,6}) key ([0-9a-f]{64}) signature ([0-9a-f]{128}) -->\n")
"""A page's last line. It lets the page be checked by itself, and holds no copy of the content."""


def publisher_key(keyring_folder: Path) -> Ed25519PrivateKey:
    """Made on first use."""
    path = keyring_folder / KEY_FILE
    try:
        if not path.exists():
            pem = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            write_file(path, pem, replace=False, mode=0o600)
        key = load_pem_private_key(read_private(path), None)
    except OSError as error:
        raise BadInput(
            f"The publisher's key {path} cannot be made or read ({error.strerror}). Check the folder's permissions."
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise Damaged(
            f"{path} is not an Ed25519 key. Restore it from a backup, or remove it to publish with a new fingerprint."
        )
    return key


def fingerprint(public_key: str) -> str:
    return hashlib.sha256(bytes.fromhex(public_key)).hexdigest()


def publisher_of(key: Ed25519PrivateKey) -> Publisher:
    public = key.public_key().public_bytes_raw().hex()
    return Publisher(public_key=public, fingerprint=fingerprint(public))


def signed_document(document: dict[str, object]) -> bytes:
    rest = {name: value for name, value in document.items() if name != "signature"}
    return b"tracemask note\n" + json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()


def signed_page(body: bytes, version: int) -> bytes:
    return b"tracemask note page %d\n%b" % (version, body)


def with_signature(page: str, key: Ed25519PrivateKey) -> bytes:
    body = page.encode()
    signature = key.sign(signed_page(body, NOTE_FORMAT)).hex()
    public = publisher_of(key).public_key
    return body + f"<!-- tracemask note {NOTE_FORMAT} key {public} signature {signature} -->\n".encode()


def is_signed(data: bytes, public_key: str, signature: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True
