"""Turns a leaf of any type into the text or the bytes that its place in a file needs."""

from ....schemas import Value, storable


def as_text(leaf: Value) -> str:
    """Text that UTF-8 can hold."""
    if isinstance(leaf, bytes):
        return leaf.decode(errors="replace")
    return "" if leaf is None else storable(str(leaf))


def as_bytes(leaf: Value) -> bytes:
    return leaf if isinstance(leaf, bytes) else as_text(leaf).encode()


def fitted(cells: Value, width: int) -> list[Value]:
    """A row of exactly this width."""
    return [*cells[:width], *[None] * (width - len(cells))]
