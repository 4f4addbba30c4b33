"""Packs a query's rows column by column, which is several times quicker than `pack` is, value by value."""

from collections.abc import Sequence

import msgpack

from ._instances import Opaque, Value
from ._values import _EXTENSIONS, ROWS_CODE, pack

_NONE = type(None)
_PLAIN = frozenset({_NONE, bool, int, float, str, bytes})
_SCALARS = {
    cls: (code, encode)
    for code, (cls, encode, _) in enumerate(_EXTENSIONS)
    if cls.__module__ in ("decimal", "datetime", "uuid")
}


def _column(cells: tuple[Value, ...]) -> list[Value]:
    """The extension code that all its values share, if any, and the values."""
    kinds = set(map(type, cells))
    if kinds <= _PLAIN:
        return [None, list(cells)]
    has_nulls = _NONE in kinds
    kinds.discard(_NONE)
    if len(kinds) > 1 or (scalar := _SCALARS.get(kinds.pop())) is None:
        return [None, list(cells)]
    code, encode = scalar
    return [code, [None if cell is None else encode(cell) for cell in cells] if has_nulls else list(map(encode, cells))]


def packed_rows(rows: Sequence[tuple[Value, ...]]) -> tuple[Value, int]:
    """What to store in place of rows of one length, and its size. It is unpacked as the list of tuples that it was."""
    lost: list[Opaque] = []
    data = pack(list(map(_column, zip(*rows, strict=True))), lost)
    # Whoever packs the step has to meet a lost value itself, to mark the run.
    return rows if lost or not rows or not rows[0] else msgpack.ExtType(ROWS_CODE, data), len(data)
