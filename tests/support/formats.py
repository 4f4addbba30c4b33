"""Tries a format by itself: decode, change the tree, write it again."""

import dataclasses

from tracemask.replay.mocks.formats import Encoded, Lines, Parts, Reading, Table


def decoded(content, name=None):
    return Reading(name).of_bytes(content) if isinstance(content, bytes) else Reading(name).of_text(content)


def written(node, change=lambda leaf: leaf):
    """The node with `change` applied to each leaf and to each key that is not the format's own."""
    if isinstance(node, Encoded):
        return node.write(written(node.content, change))
    if isinstance(node, Table):
        return dataclasses.replace(node, rows=[written(node.cells(row), change) for row in node.rows])
    if isinstance(node, dict):
        keep = isinstance(node, Parts)
        return type(node)({key if keep else change(key): written(item, change) for key, item in node.items()})
    if type(node) in (list, tuple, Lines):
        return type(node)(written(item, change) for item in node)
    return change(node)


def without(marker):
    """A change that takes a marker out of every leaf. If it is still in what is written, the writer held it."""
    return lambda leaf: type(leaf)(leaf.replace(marker, "x" * len(marker))) if isinstance(leaf, str) else leaf
