"""Compress, pad, then seal with AES-256-GCM under a key that is used by one writer only."""

import threading

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ...schemas import Damaged

_COMPRESS_FROM = 128
_THOROUGH_FROM = 2048
_local = threading.local()


def _compress(data: bytes) -> bytes:
    try:
        quick, thorough = _local.compressors
    except AttributeError:
        quick, thorough = _local.compressors = [zstandard.ZstdCompressor(level=level) for level in (-1, 3)]
    # On a small value, building the entropy tables is most of the time and gains little.
    compressed: bytes = (quick if len(data) < _THOROUGH_FROM else thorough).compress(data)
    return compressed


def pad(data: bytes) -> bytes:
    """Compress, and lengthen to a multiple of 64 bytes or of about 3% of the size, whichever is more."""
    if len(data) < _COMPRESS_FROM:
        return (len(data) << 1).to_bytes(8) + data + bytes(-(len(data) + 8) % 64)
    body = _compress(data)
    size = len(body) + 8
    unit = 64 if size < 2048 else 1 << size.bit_length() - 5
    return (len(body) << 1 | 1).to_bytes(8) + body + bytes(-size % unit)


def unpad(padded: bytes) -> bytes:
    head = int.from_bytes(padded[:8])
    body = padded[8 : 8 + (head >> 1)]
    return zstandard.decompress(body) if head & 1 else body


class DataKey:
    """The nonce is the chunk's number, which is safe because a key never outlives its one writer."""

    def __init__(self, secret: bytes, subject: str) -> None:
        self._cipher = AESGCM(secret)
        self._subject = subject.encode()

    def seal(self, seq: int, data: bytes) -> bytes:
        return self._cipher.encrypt(seq.to_bytes(12), pad(data), self._subject)

    def open(self, seq: int, sealed: bytes) -> bytes:
        try:
            return unpad(self._cipher.decrypt(seq.to_bytes(12), sealed, self._subject))
        except (InvalidTag, OverflowError, zstandard.ZstdError):
            raise Damaged(
                f"Sealed chunk {seq} of {self._subject.decode()} has been altered. Restore the store from a backup."
            ) from None
