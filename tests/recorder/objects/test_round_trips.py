import dataclasses
import datetime as dt
import json
import sqlite3
from collections import deque, namedtuple
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal
from pydantic import BaseModel
from sqlalchemy import ForeignKey, create_engine, event, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship
from sqlalchemy.orm.exc import DetachedInstanceError

from support.mocks import masked
from tracemask.recorder import record, tool
from tracemask.replay.engine.child._objects import revive
from tracemask.schemas import Opaque, jsonable, pack, snapshot, unpack, unstored


def again(value):
    lost = []
    stored = unpack(pack(value, lost))
    assert not lost
    json.dumps(jsonable(stored))
    return revive(stored)


MIXED = pd.DataFrame(
    {
        "id": np.array([1, 2, 3], dtype="int16"),
        "name": ["Ana", None, "Chen"],
        "amount": [1.5, np.nan, np.inf],
        "count": pd.array([1, None, 3], dtype="Int64"),
        "paid": [True, False, True],
        "due": pd.to_datetime(["2024-02-29", None, "2025-01-01"]),
        "at": pd.date_range("2024-11-03 00:30", periods=3, freq="h", tz="America/New_York"),
        "late": pd.to_timedelta([1, None, 3], unit="D"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "grade": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
        "band": pd.cut([1, 5, 9], [0, 3, 10]),
        "any": [Decimal("1.10"), float("nan"), {"k": [None]}],
        "arrow": pd.array([1, None, 3], dtype="int32[pyarrow]"),
    }
)
FRAMES = {
    "mixed": MIXED,
    "empty": MIXED.iloc[:0],
    "nothing": pd.DataFrame(),
    "filtered": MIXED[MIXED.paid],
    "indexed": MIXED.set_index("due"),
    "grouped": MIXED.groupby(["paid", "id"]).agg({"amount": ["sum", "max"]}),
    "numbered": pd.DataFrame([[1, "a"], [2, "b"]]),
    "repeated names": pd.DataFrame([[1, "a", 2.0]], columns=["x", "x", "index"], index=["first"]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_pandas_frame_comes_back_with_its_types(name):
    pd.testing.assert_frame_equal(again(FRAMES[name]), FRAMES[name])


@pytest.mark.parametrize("series", [MIXED.due, MIXED.name.value_counts(), pd.Series([1, 2]), MIXED.iloc[0]])
def test_a_pandas_series_comes_back(series):
    pd.testing.assert_series_equal(again(series), series)


def test_the_scalars_of_pandas_and_numpy_come_back():
    values = [pd.NaT, pd.NA, pd.Timestamp("2024-02-29 10:00"), pd.Timedelta(days=2)]
    assert repr(again(values)) == repr(values)
    assert again([np.datetime64("2024-02-29"), np.int64(3), np.arange(2)]) == [dt.date(2024, 2, 29), 3, [0, 1]]


POLARS = pl.DataFrame(
    {
        "id": pl.Series([1, None], dtype=pl.UInt8),
        "amount": [float("nan"), None],
        "price": pl.Series([Decimal("1.10"), None], dtype=pl.Decimal(8, 2)),
        "at": pl.Series([dt.datetime(2024, 2, 29, tzinfo=dt.UTC), None], dtype=pl.Datetime("ms", "Asia/Singapore")),
        "grade": pl.Series(["b", None], dtype=pl.Enum(["a", "b"])),
        "kind": pl.Series(["x", "y"], dtype=pl.Categorical),
        "tags": pl.Series([[1], []], dtype=pl.List(pl.Int16)),
        "pair": pl.Series([[1, 2], None], dtype=pl.Array(pl.Int8, 2)),
        "owner": pl.Series([{"ward": 1}, None], dtype=pl.Struct({"ward": pl.Int8})),
        "none": pl.Series([None, None], dtype=pl.String),
    }
)


def test_polars_frames_and_series_come_back():
    assert_frame_equal(again(POLARS), POLARS)
    assert_frame_equal(again(POLARS.drop("owner").clear()), POLARS.drop("owner").clear())
    assert_series_equal(again(POLARS["at"]), POLARS["at"])


@pytest.mark.parametrize("frame", [MIXED, POLARS])
def test_a_frame_is_rows_and_a_protocol_with_no_name_or_value(frame):
    fields = snapshot(frame).fields
    assert fields["rows"][0]["id"] == 1
    assert not any(f'"{word}"' in json.dumps(fields["protocol"]) for word in ("id", "grade", "b", "ward"))


@pytest.mark.parametrize("frame", [*FRAMES.values(), MIXED.name, POLARS])
def test_the_mock_of_a_frame_is_a_frame_of_the_same_width_with_other_values(frame):
    mock = masked(snapshot(frame))
    revived = revive(mock)
    assert (type(revived), revived.shape[1:]) == (type(frame), frame.shape[1:])
    assert mock.fields["protocol"] == snapshot(frame).fields["protocol"]
    assert "Chen" not in json.dumps(jsonable(mock.fields))


def test_a_frame_past_the_limit_is_left_out_with_a_warning(project, caplog):
    with record():
        tool(name="load")(lambda: pd.DataFrame(np.zeros((500_001, 2))))()
    assert "over a million cells" in caplog.text and project.read().run.incomplete


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customer"
    id: Mapped[int] = mapped_column(primary_key=True)
    api_token: Mapped[str] = mapped_column(default="tk-3f9a8b7c6d5e")
    orders: Mapped[list["Order"]] = relationship(back_populates="customer")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    memo: Mapped[str | None]
    customer_id: Mapped[int] = mapped_column(ForeignKey("customer.id"))
    customer: Mapped[Customer] = relationship(back_populates="orders")


@pytest.fixture
def session():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(Customer(orders=[Order(memo="rush"), Order()]))
        session.commit()
        yield session
    engine.dispose()


def test_orm_objects_keep_what_was_loaded_and_their_relations(session):
    orders = session.scalars(select(Order)).all()
    assert all(order in order.customer.orders for order in orders)
    first, second = again(orders)
    assert (type(first), first.memo, second.memo) == (Order, "rush", None)
    assert first.customer is second.customer and first.customer.orders == [first, second]
    assert first.customer.api_token == "credential-removed"


def test_storing_an_orm_object_sends_no_query_and_invents_no_value(session):
    order, queries = session.get(Order, 1), []
    event.listen(session.bind, "before_cursor_execute", lambda *args: queries.append(args))
    revived = again(order)
    assert not queries
    with pytest.raises(DetachedInstanceError):
        _ = revived.customer


def test_database_rows_keep_names_and_positions(session):
    row = session.execute(select(Order.id, Order.memo, Order)).first()
    revived, mapping = again([row, row._mapping])
    assert (revived.memo, revived[0], revived.Order.memo, mapping["memo"]) == ("rush", 1, "rush", "rush")
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    plain = again(connection.execute('SELECT 1 AS id, NULL AS "a ""b"""').fetchone())
    assert (plain["ID"], plain[1], plain.keys()) == (1, None, ["id", 'a "b"'])


class Invoice:
    __slots__ = ("__dict__", "__private", "number", "unset")

    def __init__(self, **attributes):
        self.number, self.__private = 7, "p"
        vars(self).update(attributes)

    @property
    def total(self):
        raise AssertionError("a property was called")


def test_a_plain_object_keeps_its_attributes():
    revived = again(Invoice(memo=None, lines=[SimpleNamespace(qty=2)]))
    assert (type(revived), revived.number, revived._Invoice__private, revived.lines[0].qty) == (Invoice, 7, "p", 2)
    assert not hasattr(revived, "unset")


def test_an_object_that_holds_something_live_is_not_stored():
    service = Invoice(inner=Invoice(db=sqlite3.connect(":memory:")))
    assert snapshot(service) == Opaque(__name__, "Invoice")


@pytest.mark.parametrize(
    "attributes",
    [
        {"_api_key": "MARK3r9x7q"},
        {"headers": {"X-Auth": "MARK3r9x7q"}},
        {"auth": ("ana", "MARK3r9x7q")},
        {"options": {"password": "MARK3r9x7q"}},
        {"dsn": "postgresql://app:MARK3r9x7q@db/shop"},
        {"secret": b"MARK3r9x7q"},
    ],
)
def test_a_plain_objects_credentials_are_not_stored(attributes):
    packed = pack(Invoice(memo="kept", **attributes))
    assert b"kept" in packed and b"MARK3r9x7q" not in packed


@dataclasses.dataclass(eq=False)
class Node:
    links: list


class Model(BaseModel):
    links: list


Pair = namedtuple("Pair", "links")
KINDS = [lambda: {"links": []}, lambda: Node([]), lambda: Model(links=[]), lambda: Invoice(links=deque())]


def links(node):
    return node["links"] if isinstance(node, dict) else node.links


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.lists(st.integers(0, 11), max_size=12)), min_size=1, max_size=12))
def test_a_graph_comes_back_with_the_same_links(plan):
    nodes = [make() for make, _ in plan]
    for node, (_, targets) in zip(nodes, plan, strict=True):
        links(node).extend([nodes[0], *(nodes[target % len(nodes)] for target in targets)])

    def shape(graph):
        numbers = {id(node): number for number, node in enumerate(graph)}
        return [(type(node), [numbers[id(other)] for other in links(node)]) for node in graph]

    assert shape(again(nodes)) == shape(nodes)


def test_a_cycle_through_a_tuple_or_a_set_comes_back():
    node = Node([])
    node.links += [Pair(node), {node}, {node: 1}]
    pair = again(node.links[0])
    assert pair.links.links == [pair, {pair.links}, {pair.links: 1}]


def test_what_is_stored_grows_only_as_the_value_does():
    clique = [{"n": n} for n in range(40)]
    for member in clique:
        member["others"] = list(clique)
    doubled = Node([])
    for _ in range(25):
        doubled = Node([doubled, doubled])
    assert len(pack(clique)) < 100_000 and len(pack(doubled)) < 100_000
    assert not unstored(snapshot(doubled))


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: {"k": v, "on": dt.date.min}, lambda v: (v,), Node])
@pytest.mark.parametrize("depth", [500, 5000])
def test_a_value_that_is_too_deep_is_cut_with_a_warning(project, caplog, wrap, depth):
    value = "bottom"
    for _ in range(depth):
        value = wrap(value)
    with record(tier="restricted"):
        tool(name="dig")(lambda: {"kept": 1, "deep": value})()
    assert "more than 100 levels deep" in caplog.text
    assert project.cli("show", "last", "--json").json["steps"][1]["output"]["kept"] == 1
    project.cli("show", "last")
    project.cli("show", "last", "--as", "internal")


def test_a_hundred_levels_are_kept(project):
    value = "bottom"
    for _ in range(100):
        value = [value]
    with record():
        tool(name="dig")(lambda: value)()
    assert project.read().steps[1].output == value
