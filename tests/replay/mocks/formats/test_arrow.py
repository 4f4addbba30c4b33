import datetime as dt
import io
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.formats import decoded, without, written
from support.leaks import holds
from tracemask.replay.mocks.formats import Reading, Table
from tracemask.schemas import pack, unpack

MARKER = "Oyelaran"
CONTAINERS = ["parquet", "file", "stream"]
COLUMNS = [
    (pa.int8(), -3),
    (pa.uint64(), 2**64 - 1),
    (pa.float32(), 0.5),
    (pa.bool_(), True),
    (pa.null(), None),
    (pa.large_string(), "Zoë"),
    (pa.binary(), b"\xff"),
    (pa.binary(2), b"ab"),
    (pa.uuid(), uuid.UUID(int=7).bytes),
    (pa.decimal128(38, 2), Decimal("123456789012345678901234567890123456.78")),
    (pa.date32(), dt.date(1931, 2, 3)),
    (pa.date32(), 4_000_000),
    (pa.time64("us"), dt.time(1, 2, 3, 4)),
    (pa.duration("ns"), 1001),
    (pa.timestamp("ms"), dt.datetime(9999, 12, 31)),
    (pa.timestamp("ns", "America/New_York"), 1730615400 * 10**9),
    (pa.timestamp("ns", "+08:00"), 1730615400 * 10**9 + 123456789),
    (pa.dictionary(pa.int8(), pa.string()), "a"),
    (pa.large_list(pa.int16()), [1, None]),
    (pa.list_(pa.struct({"a": pa.string(), "b": pa.list_(pa.date32())})), [{"a": "x", "b": [1]}, None]),
    (pa.map_(pa.int32(), pa.struct({"c": pa.float64()})), [(1, {"c": 1.5}), (2, None)]),
]
EVERY_TYPE = pa.table({f"c{n}": pa.array([value, None, value], kind) for n, (kind, value) in enumerate(COLUMNS)})


def saved(table, container="parquet", rows=None):
    if container == "parquet":
        pq.write_table(table, buffer := io.BytesIO(), row_group_size=rows)
    else:
        with getattr(pa.ipc, f"new_{container}")(buffer := io.BytesIO(), table.schema) as writer:
            writer.write_table(table, rows)
    return buffer.getvalue()


def loaded(data, container="parquet"):
    if container == "parquet":
        return pq.ParquetFile(io.BytesIO(data)).read()
    return getattr(pa.ipc, f"open_{container}")(data).read_all()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rows", [None, 2])
def test_every_type_comes_back_equal_from_leaves_that_can_be_stored(container, rows):
    data = saved(EVERY_TYPE, container, rows)
    mock = written(decoded(data), lambda leaf: unpack(pack(leaf)))
    assert loaded(mock, container).equals(loaded(data, container))
    assert mock == written(decoded(data))


def test_row_groups_stay_but_their_size_is_rounded():
    mock = written(decoded(saved(pa.table({"a": range(500)}), rows=137)))
    assert pq.ParquetFile(io.BytesIO(mock)).metadata.row_group(0).num_rows == 100


def test_categories_of_string_views_stay_categories():
    categories = pa.DictionaryArray.from_arrays([1, 0], pa.array(["a", "b"], pa.string_view()))
    column = loaded(written(decoded(saved(pa.table({"a": categories}), "file"))), "file")["a"]
    assert (pa.types.is_dictionary(column.type), column.to_pylist()) == (True, ["b", "a"])


def test_types_that_only_arrow_files_have():
    table = pa.table({"a": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), "b": pa.array([0, None], pa.date64())})
    assert loaded(written(decoded(saved(table, "file"))), "file").equals(table)


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_writer_holds_nothing(container):
    noted = {MARKER: MARKER}
    fields = [
        pa.field(MARKER, pa.struct([pa.field(MARKER, pa.string(), metadata=noted)]), metadata=noted),
        pa.field("list", pa.list_(pa.field(MARKER, pa.string(), metadata=noted))),
        pa.field("map", pa.map_(pa.field(MARKER, pa.string(), False), pa.field(MARKER + "2", pa.string()))),
        pa.field("zone", pa.timestamp("us", MARKER)),
        pa.field("opaque", pa.opaque(pa.string(), MARKER, MARKER)),
    ]
    cells = [{MARKER: MARKER}, [MARKER], [(MARKER, MARKER)], 0, MARKER]
    arrays = [pa.array([cell], field.type) for cell, field in zip(cells, fields, strict=True)]
    table = pa.Table.from_arrays(arrays, schema=pa.schema(fields, noted))
    table = table.append_column("unused", pa.DictionaryArray.from_arrays([0], ["a", MARKER]))
    mock = written(decoded(saved(table, container)), without(MARKER))
    assert not holds(mock, MARKER)
    assert loaded(mock, container)["xxxxxxxx"].to_pylist() == [{"xxxxxxxx": "xxxxxxxx"}]


def frame(word):
    return pd.DataFrame(
        {
            word: pd.array([1, None, 3], "Int64"),
            "text": [word, None, "b"],
            "string": pd.array(["a", None, "b"], "string"),
            "arrow": pd.array([1.5, None, 2], "double[pyarrow]"),
            "flag": pd.array([True, None, False], "boolean"),
            "grade": pd.Categorical(["low", "high", "low"], ["low", word, "high"], ordered=True),
            "kind": pd.Categorical(["b", "a", "b"]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "when": pd.date_range("2024-03-09", periods=3, tz="America/New_York", unit="ns"),
        }
    )


@pytest.mark.parametrize(
    "indexed",
    [
        lambda df, word: df,
        lambda df, word: df.iloc[[2, 0, 1]],
        lambda df, word: df.iloc[1:],
        lambda df, word: df.set_index(["text", "when"]),
        lambda df, word: df.set_axis(pd.RangeIndex(700, 706, 2, name=f"{word} id")),
        lambda df, word: df.set_axis(range(9), axis=1),
    ],
)
def test_pandas_reads_the_same_dtypes_and_index(indexed):
    original = indexed(frame(MARKER), MARKER)
    original.attrs["by"] = MARKER
    mock = written(decoded(original.to_parquet()), without(MARKER))
    expected = indexed(frame("xxxxxxxx"), "xxxxxxxx").to_parquet()
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(mock)), pd.read_parquet(io.BytesIO(expected)))
    assert loaded(mock).column_names == loaded(expected).column_names
    assert not holds(mock, MARKER)


def test_a_range_index_is_masked_like_a_column():
    found = decoded(pd.DataFrame({"a": list("xyz")}, pd.RangeIndex(700, 703, name="id")).to_parquet())
    mock = written(found, lambda leaf: {700: 5, 701: 9, 702: 2}.get(leaf, leaf))
    assert pd.read_parquet(io.BytesIO(mock))["a"].to_dict() == {5: "x", 9: "y", 2: "z"}


def test_a_misfit_becomes_the_nearest_value_or_null():
    schema = pa.schema([pa.field("a", pa.int8(), False), ("b", pa.decimal128(4, 2)), ("c", pa.string())])
    write = decoded(saved(schema.empty_table())).write
    mock = write(Table([["x", "y", "z"], [300, 1.239, 5], ["word", 1000], []], True))
    expected = {"x": [127, None, None], "y": [Decimal("1.24"), Decimal("99.99"), None], "z": ["5", None, None]}
    assert loaded(mock).to_pydict() == expected
    assert loaded(write(Table([["a", "b", "c"]], True))).schema == schema
    assert loaded(write(Table([], True))).shape == (0, 0)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.decimals()
SCALARS |= st.dates() | st.datetimes() | st.times() | st.timedeltas() | st.uuids() | st.just("\ud800")
LEAVES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.lists(LEAVES, max_size=4), st.sampled_from(CONTAINERS))
def test_any_leaf_can_stand_in_any_column(leaves, container):
    rows = [EVERY_TYPE.column_names, *([leaf] * len(COLUMNS) for leaf in leaves)]
    table = loaded(decoded(saved(EVERY_TYPE, container)).write(Table(rows, True)), container)
    table.validate(full=True)
    assert table.shape == (len(leaves), len(COLUMNS))


@pytest.mark.parametrize("container", CONTAINERS)
def test_what_is_damaged_or_too_large_becomes_a_blank(container):
    data, reading = saved(pa.table({"a": [True] * 100_000}), container), Reading()
    assert decoded(data[: len(data) // 2]).blanked == "is damaged or encrypted"
    reading.take(reading.room - 100_000)
    assert "unpacks to more than" in reading.of_bytes(data).blanked


def test_a_union_is_named_as_the_reason_for_a_blank():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([MARKER])])
    assert "unions" in decoded(saved(pa.table({"a": union}), "file")).blanked
