"""Remembers which mock each identifier got, in bounded memory.

A mock comes from the order in which identifiers first appear, never from their content. So it has to be remembered.
"""

import hashlib
import math
import os
import random
import sqlite3
import weakref
from collections.abc import Iterator

IN_MEMORY = 200_000
_FILTER_BYTES = 1 << 24


def generator(seed: bytes, purpose: str) -> random.Random:
    return random.Random(hashlib.sha256(seed + purpose.encode("utf-8", "surrogatepass")).digest())


def shuffled(size: int, rng: random.Random) -> Iterator[int]:
    """Each number below `size` once, in constant memory, and then again."""
    while size <= 1000:
        left = list(range(size))
        while left:
            yield left.pop(int(rng.random() * len(left)))
    modulus = size
    # One that shared a factor with a radix would make the last digit cycle.
    while math.gcd(modulus, 2 * 3 * 5 * 7 * 13) != 1:
        modulus += 1
    at, stride = rng.randrange(modulus), 0
    while math.gcd(stride, modulus) != 1:
        stride = rng.randrange(modulus // 8, modulus - modulus // 8)
    while True:
        at = (at + stride) % modulus
        if at < size:
            yield at


class Ledger:
    """Older entries move to an unnamed temporary file, as mocks and hashes under a key that is not kept."""

    def __init__(self, seed: bytes) -> None:
        self.seed = seed
        self.random = generator(seed, "ledger")
        self._recent: dict[str, str] = {}
        self._series: dict[str, Iterator[int]] = {}
        self._older: sqlite3.Connection | None = None
        self._filter = bytearray()
        self._hasher = hashlib.blake2b(key=os.urandom(32), digest_size=8)

    def next(self, series: str, size: int) -> int:
        """A number below `size` that this series has not given before."""
        numbers = self._series.get(series)
        if numbers is None:
            numbers = self._series[series] = shuffled(size, self.random)
        return next(numbers)

    def get(self, key: str) -> str | None:
        mock = self._recent.get(key)
        if mock is None and self._older:
            code = hash(key)
            # Spares most new keys the look-up on disk.
            bits = 1 << (code >> 24 & 7) | 1 << (code >> 27 & 7) | 1 << (code >> 30 & 7)
            if self._filter[code & (_FILTER_BYTES - 1)] & bits == bits:
                row = self._older.execute("SELECT mock FROM mocks WHERE key = ?", (self._digest(key),)).fetchone()
                return row[0].decode("utf-8", "surrogatepass") if row else None
        return mock

    def put(self, key: str, mock: str) -> str:
        if len(self._recent) >= IN_MEMORY:
            self._spill()
        self._recent[key] = mock
        return mock

    def claim(self, mock: str) -> bool:
        """Whether no other original has this mock, for mocks that no series keeps apart."""
        return self.get("\0" + mock) is None and not self.put("\0" + mock, "")

    def _digest(self, key: str) -> int:
        hasher = self._hasher.copy()
        hasher.update(key.encode("utf-8", "surrogatepass"))
        return int.from_bytes(hasher.digest(), signed=True)

    def _spill(self) -> None:
        if self._older is None:
            self._older = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._older.close)
            self._older.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
                "CREATE TABLE mocks (key INTEGER PRIMARY KEY, mock BLOB)"
            )
            self._filter = bytearray(_FILTER_BYTES)
        seen, rows = self._filter, {}
        while self._recent:
            key, mock = self._recent.popitem()
            code = hash(key)
            seen[code & (_FILTER_BYTES - 1)] |= 1 << (code >> 24 & 7) | 1 << (code >> 27 & 7) | 1 << (code >> 30 & 7)
            rows[self._digest(key)] = mock
        with self._older:
            self._older.executemany(
                "INSERT OR IGNORE INTO mocks VALUES (?, ?)",
                ((key, rows[key].encode("utf-8", "surrogatepass")) for key in sorted(rows)),
            )
