import dataclasses
import datetime as dt
import zoneinfo

import msgpack
from hypothesis import given
from hypothesis import strategies as st

from tracemask.recorder.store._sealing import pad, unpad
from tracemask.schemas._history import History, expand
from tracemask.schemas._values import Instance, Opaque, pack, snapshot, unpack

LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**80), 2**80),
    st.floats(allow_nan=False),
    st.text(st.characters()),
    st.binary(),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.dates(),
    st.times().map(lambda time: time.replace(fold=0)),
    st.timedeltas(),
    st.uuids(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC, zoneinfo.ZoneInfo("Asia/Singapore")])),
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(LEAVES, inner), max_leaves=8
)


@given(VALUES)
def test_values_keep_their_types(value):
    assert repr(snapshot(value)) == repr(value)


def test_only_the_part_that_cannot_be_stored_is_lost():
    @dataclasses.dataclass
    class Point:
        x: int

    lost = []
    stored = unpack(pack({"point": Point(1), "file": iter(())}, lost))
    assert isinstance(stored["point"], Instance) and stored["point"].fields == {"x": 1}
    assert stored["file"] == Opaque("builtins", "tuple_iterator") and stored["file"] in lost
    assert snapshot([1, "after a failure"]) == [1, "after a failure"]


def test_a_foreign_extension_does_not_make_a_run_unreadable():
    assert snapshot([msgpack.ExtType(99, b"?"), 1]) == [Opaque("msgpack", "ExtType"), 1]


@given(st.lists(st.lists(st.integers(0, 5), max_size=8), max_size=6))
def test_history_stores_each_message_once(prompts):
    history, items = History(), {}
    values = [{"messages": [{"text": n} for n in prompt], "temperature": 0} for prompt in prompts]
    condensed = [history.condense(value, items) for value in values]
    assert len(items) == len({n for prompt in prompts for n in prompt})
    assert [expand(value, {n: unpack(item) for n, item in items.items()}) for value in condensed] == values


@given(st.binary(max_size=300), st.integers(1, 40))
def test_padding_hides_the_exact_size(piece, times):
    padded = pad(piece * times)
    assert len(padded) % 64 == 0 and unpad(padded) == piece * times
