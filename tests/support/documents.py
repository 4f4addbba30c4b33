"""Changes to a decoded document of the kinds that a search makes, for the tests of writers."""

import dataclasses
import datetime as dt
import random

from support.formats import written
from support.leaks import holds
from tracemask.replay.mocks.formats import Encoded, Parts, Table

MARKER = "Oyelaran"
HOSTILE = "a\"b' <i>&amp;</script>]]> (\\) #: {x}, [y] %s\n\nFrom z\nBcc: = é\t終"
ODD_LEAVES = [None, "", " ", 0, -1.5, True, dt.date(2024, 2, 29), b"\xff", "\0\x1b\udc80", HOSTILE]


def assert_marker_goes(node):
    """The marker is written only where the tree has it, in any case of letters."""

    def change(leaf):
        if not isinstance(leaf, str):
            return leaf
        return type(leaf)(leaf.replace(MARKER, "Xxxxxxxx").replace(MARKER.lower(), "xxxxxxxx"))

    assert holds(written(node), MARKER)
    clean = written(node, change)
    assert not holds(clean, MARKER)
    assert not holds(clean, MARKER.lower())
    return clean


def replacing(old, new):
    return lambda leaf: type(leaf)(new) if isinstance(leaf, str) and leaf == old else leaf


def upset(node, rng):
    """Written with records dropped, repeated and reordered, keys missing or renamed, and leaves of other types."""
    if isinstance(node, Encoded):
        return node.write(upset(node.content, rng))
    if isinstance(node, Table):
        return dataclasses.replace(node, rows=upset([node.cells(row) for row in node.rows], rng))
    if isinstance(node, dict):
        kept = [key for key in node if rng.random() > 0.1]
        renamed = (lambda key: key) if isinstance(node, Parts) else (lambda key: upset(key, rng))
        return type(node)({renamed(key): upset(node[key], rng) for key in kept})
    if isinstance(node, list):
        return [upset(item, rng) for item in rng.choices(node, k=rng.randint(0, len(node) + 1) if node else 0)]
    if isinstance(node, tuple):
        return tuple(upset(item, rng) for item in node)
    return rng.choice(ODD_LEAVES) if rng.random() < 0.3 else node


def upset_copies(node, count=60):
    """Each is written twice, since the same tree must give the same bytes."""
    for seed in range(count):
        copy = upset(node, random.Random(seed))
        assert copy == upset(node, random.Random(seed))
        yield copy
