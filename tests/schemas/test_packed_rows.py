from hypothesis import given
from hypothesis import strategies as st

from tracemask.schemas import pack, packed_rows, unpack

KINDS = [
    st.integers(),
    st.text(),
    st.binary(),
    st.booleans(),
    st.floats(),
    st.decimals(),
    st.dates(),
    st.datetimes(timezones=st.none() | st.timezones()),
    st.times(),
    st.timedeltas(),
    st.uuids(),
    st.lists(st.dates(), max_size=2),
    st.dictionaries(st.text(), st.tuples(st.integers()), max_size=2),
    st.integers() | st.decimals() | st.dates(),
]
tables = st.lists(st.sampled_from(KINDS), max_size=5).flatmap(
    lambda kinds: st.lists(st.tuples(*(kind | st.none() for kind in kinds)), max_size=4)
)


@given(tables)
def test_rows_come_back_as_they_would_without_it(rows):
    assert repr(unpack(pack(packed_rows(rows)[0]))) == repr(unpack(pack(rows)))


def test_a_value_that_cannot_be_stored_is_still_noticed():
    lost = []
    pack(packed_rows([(1, (n for n in ()))])[0], lost)
    assert [value.name for value in lost] == ["generator"]
