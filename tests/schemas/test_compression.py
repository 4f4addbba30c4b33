import gzip
import random
import zlib

import pytest
import zstandard

from tracemask.schemas import BadCompression, UnpacksTooLarge, decompress

DATA = random.Random(0).randbytes(1 << 20) + bytes(3 << 20)
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}


@pytest.mark.parametrize("compression", PACKERS)
def test_the_limit_is_exact_and_a_cut_keeps_the_start(compression):
    packed = PACKERS[compression](DATA)
    assert decompress(packed, compression, len(DATA)) == (DATA, False)
    with pytest.raises(UnpacksTooLarge):
        decompress(packed, compression, len(DATA) - 1)
    start, cut_off = decompress(packed[:500_000], compression, len(DATA))
    assert len(start) > 300_000 and DATA.startswith(start)
    assert cut_off == (compression != "zstd")
    with pytest.raises(BadCompression):
        decompress(b"plain text", compression, 100)
