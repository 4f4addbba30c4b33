"""Remembers which mock each identifier got.

A mock comes from the order in which identifiers first appear, never from their content. So it has to be remembered.
"""

import hashlib
import math
import random
from collections.abc import Iterator


def generator(seed: bytes, *purpose: object) -> random.Random:
    return random.Random(hashlib.sha256(seed + ascii(purpose).encode()).digest())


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
    """One that does not `remember` gives a new mock each time, as invented records need."""

    def __init__(self, rng: random.Random, *, remember: bool = True) -> None:
        self.random, self._remember = rng, remember
        self._mocks: dict[str, str] = {}
        self._series: dict[str, Iterator[int]] = {}

    def next(self, series: str, size: int) -> int:
        """A number below `size` that this series has not given before."""
        numbers = self._series.get(series)
        if numbers is None:
            numbers = self._series[series] = shuffled(size, self.random)
        return next(numbers)

    def get(self, key: str) -> str | None:
        return self._mocks.get(key)

    def put(self, key: str, mock: str) -> str:
        if self._remember:
            self._mocks[key] = mock
        return mock

    def claim(self, mock: str) -> bool:
        """Whether no other original has this mock, for mocks that no series keeps apart."""
        return self.get("\0" + mock) is None and not self.put("\0" + mock, "")
