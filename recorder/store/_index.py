"""A hash index from an id to the row groups that hold it. A look-up is one small read, whatever the part's size."""

import struct
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import BinaryIO

_ENTRY = struct.Struct(">IH")
_UNUSED = b"\xff"
_PER_BUCKET = 512
_FEW = 4


def build_index(groups: "list[array[int]]") -> tuple[bytes, int]:
    """From each row group's hashes: the index and its number of buckets, which are all of one length."""
    buckets = [bytearray() for _ in range(sum(map(len, groups)) // _PER_BUCKET + 1)]
    count, entry = len(buckets), _ENTRY.pack
    for number, hashes in enumerate(groups):
        for hashed in hashes:
            buckets[hashed % count] += entry(hashed, number)
    length = max(map(len, buckets))
    if length > 8 * _PER_BUCKET * _ENTRY.size:
        return b"", 0  # Ids from outside can be made to collide. Such a part is scanned.
    padded = (bucket.ljust(length, _UNUSED) for bucket in buckets)
    return b"".join(zlib.crc32(bucket).to_bytes(4) + bucket for bucket in padded), count


def find_groups(file: BinaryIO, offset: int, length: int, buckets: int, hashes: Iterable[int]) -> set[int] | None:
    """The row groups that may hold any of these. None if the index is damaged."""
    wanted: dict[int, list[bytes]] = defaultdict(list)
    for hashed in hashes:
        wanted[hashed % buckets].append(hashed.to_bytes(4))
    size, whole = length // buckets, b""
    if len(wanted) > _FEW:
        file.seek(offset)
        whole = file.read(length)
    groups = set()
    for number, needles in wanted.items():
        if not whole:
            file.seek(offset + number * size)
        bucket = whole[number * size : (number + 1) * size] if whole else file.read(size)
        if len(bucket) < size or zlib.crc32(bucket[4:]) != int.from_bytes(bucket[:4]):
            return None
        for needle in needles:
            at = 3
            while (at := bucket.find(needle, at + 1)) >= 0:
                if (at - 4) % _ENTRY.size == 0:
                    groups.add(_ENTRY.unpack_from(bucket, at)[1])
    return groups - {0xFFFF}
