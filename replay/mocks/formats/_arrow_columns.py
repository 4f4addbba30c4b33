"""Arrow's types without their names and metadata, each with the way to plain values and back.

A value that does not fit its type becomes the nearest that does, or else null.
"""

import contextlib
import datetime as dt
import decimal
import itertools
import re
import uuid
import zoneinfo
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....schemas import Value
from ._leaves import as_bytes, as_text, fitted
from ._tree import Names

if TYPE_CHECKING:
    import pyarrow as pa

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_OFFSET = re.compile(r"[-+][0-9]{2}:[0-9]{2}")
_MISFIT = (ValueError, TypeError, ArithmeticError, NotImplementedError)
"""Arrow's own errors derive from these."""


class UnknownType(Exception):
    pass


@dataclass
class Column(ABC):
    nullable: bool

    @abstractmethod
    def leaves(self, array: "pa.Array") -> list[Value]: ...

    def order(self, array: "pa.Array") -> tuple[Value, ...]:
        """The categories, if their order has a meaning."""
        return ()

    @abstractmethod
    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array": ...

    def field(self, name: str, array: "pa.Array") -> "pa.Field":
        import pyarrow as pa

        return pa.field(name, array.type, self.nullable or array.null_count > 0)


def column_of(kind: "pa.DataType", nullable: bool = True) -> Column:
    import pyarrow as pa

    if isinstance(kind, pa.BaseExtensionType) and kind not in (pa.uuid(), pa.json_()):
        return _Extension(nullable, column_of(kind.storage_type))
    if pa.types.is_dictionary(kind):
        # Polars writes categories as string views, which Arrow cannot sort.
        values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return _Categories(nullable, column_of(values), kind.index_type, kind.ordered)
    if pa.types.is_run_end_encoded(kind):
        return _Extension(nullable, column_of(kind.value_type))
    if pa.types.is_struct(kind):
        return _Struct(nullable, [column_of(field.type, field.nullable) for field in kind])
    if pa.types.is_map(kind):
        return _Map(nullable, column_of(kind.key_type), column_of(kind.item_type))
    if pa.types.is_union(kind) or pa.types.is_interval(kind):
        raise UnknownType
    if pa.types.is_nested(kind):
        items = column_of(kind.value_type, kind.value_field.nullable)
        return _List(nullable, items, pa.types.is_large_list(kind), getattr(kind, "list_size", None))
    if pa.types.is_timestamp(kind) and kind.tz and _zone(kind.tz) is None:
        kind = pa.timestamp(kind.unit, "UTC")  # A zone's name is free text.
    return _Temporal(nullable, kind) if pa.types.is_temporal(kind) else _Scalar(nullable, kind)


@dataclass
class _Scalar(Column):
    kind: "pa.DataType"

    def leaves(self, array: "pa.Array") -> list[Value]:
        leaves: list[Value] = array.to_pylist()
        return leaves

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa

        with contextlib.suppress(*_MISFIT):
            return pa.array(leaves, self.kind)
        fit = self._fitter()
        return pa.array([_or_null(fit, leaf) for leaf in leaves], self.kind)

    def _fitter(self) -> Callable[[Value], Value]:
        import pyarrow as pa

        kind = self.kind
        if pa.types.is_integer(kind):
            low = -(1 << kind.bit_width - 1) if pa.types.is_signed_integer(kind) else 0
            return lambda leaf: min(max(int(leaf), low), low + (1 << kind.bit_width) - 1)
        if pa.types.is_decimal(kind):
            return lambda leaf: _decimal(leaf, kind.precision, kind.scale)
        if pa.types.is_fixed_size_binary(kind):
            return lambda leaf: as_bytes(leaf).ljust(kind.byte_width, b"\0")[: kind.byte_width]
        if kind == pa.uuid():
            return lambda leaf: uuid.UUID(str(leaf)).bytes
        if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
            return as_bytes
        if pa.types.is_null(kind):
            return lambda leaf: None
        return float if pa.types.is_floating(kind) else bool if pa.types.is_boolean(kind) else as_text


@dataclass
class _Temporal(Column):
    """Python's types stop at microseconds and at the year 9999.

    A column of timestamps with nanoseconds is ISO text. Any other value that Python cannot hold is a count of units.
    """

    kind: "pa.DataType"

    @property
    def _unit(self) -> int:
        """In nanoseconds."""
        if hasattr(self.kind, "unit"):
            return _NANOSECONDS[self.kind.unit]
        return 86400 * 10**9 if self.kind.bit_width == 32 else 10**6

    def leaves(self, array: "pa.Array") -> list[Value]:
        import pyarrow as pa

        counts, unit, kind = array.view(f"int{self.kind.bit_width}").to_pylist(), self._unit, self.kind
        convert: Callable[[dt.timedelta], Value]
        if pa.types.is_timestamp(kind):
            if unit == 1 and any(count and count % 1000 for count in counts):
                texts = array.view(pa.timestamp("ns")).cast(pa.string()).to_pylist()
                return [text and text + "Z" * bool(kind.tz) for text in texts]
            start, zone = _EPOCH if kind.tz else _EPOCH.replace(tzinfo=None), kind.tz and _zone(kind.tz)
            convert = (lambda span: (start + span).astimezone(zone)) if zone else start.__add__
        elif pa.types.is_time(kind):
            convert = _time_of_day
        else:
            convert = _EPOCH.date().__add__ if pa.types.is_date(kind) else dt.timedelta.__pos__

        def leaf(count: int | None) -> Value:
            if count is not None and count * unit % 1000 == 0:
                with contextlib.suppress(OverflowError):
                    return convert(count * unit // 1000 * _MICROSECOND)
            return count

        return list(map(leaf, counts))

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa

        unit, most = self._unit, (1 << self.kind.bit_width - 1) - 1
        is_time = pa.types.is_time(self.kind)
        # A 64-bit date counts milliseconds, but must be a whole day.
        step = 86_400_000 if self.kind == pa.date64() else 1

        def count(leaf: Value) -> int:
            units = int(leaf) if isinstance(leaf, int | float) else _nanoseconds(leaf) // unit
            return units % (86400 * 10**9 // unit) if is_time else min(max(units, step - most), most) // step * step

        return pa.array([_or_null(count, leaf) for leaf in leaves], f"int{self.kind.bit_width}").view(self.kind)


@dataclass
class _Extension(Column):
    """Written as the plain type that stores it. An extension's name and settings are free text."""

    stored: Column

    def leaves(self, array: "pa.Array") -> list[Value]:
        import pyarrow.compute as pc

        return self.stored.leaves(array.storage if hasattr(array, "storage") else pc.run_end_decode(array))

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        return self.stored.array(leaves)


@dataclass
class _Categories(Column):
    values: Column
    index: "pa.DataType"
    ordered: bool

    def leaves(self, array: "pa.Array") -> list[Value]:
        categories = self.values.leaves(array.dictionary)
        return [None if at is None else categories[at] for at in array.indices.to_pylist()]

    def order(self, array: "pa.Array") -> tuple[Value, ...]:
        return tuple(self.values.leaves(array.dictionary)) if self.ordered else ()

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa
        import pyarrow.compute as pc

        values = self.values.array(leaves)
        try:
            # Sorted, as pandas has them, unless they have an order of their own.
            categories = pa.concat_arrays([self.values.array(order), values.unique().sort()]).unique().drop_null()
            indices = pc.index_in(values, categories)
        except _MISFIT:  # Arrow cannot compare the values of every type.
            return values
        if len(categories) < 1 << self.index.bit_width - 1:
            indices = indices.cast(self.index)
        return pa.DictionaryArray.from_arrays(indices, categories, ordered=self.ordered)


@dataclass
class _Struct(Column):
    fields: Sequence[Column]

    def leaves(self, array: "pa.Array") -> list[Value]:
        names = array.type.names
        children = [field.leaves(child) for field, child in zip(self.fields, array.flatten(), strict=True)]
        rows = zip(array.is_valid().to_pylist(), *children, strict=True)
        return [Names(zip(names, cells, strict=True)) if valid else None for valid, *cells in rows]

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa

        records = [leaf if isinstance(leaf, dict) else {} for leaf in leaves]
        # The fullest record is the likeliest to have each name in its type's place.
        fullest = max(records or [{}], key=len)
        names = list(dict.fromkeys(itertools.chain(fullest, *records)))
        names = names or [f"field_{at}" for at in range(len(self.fields))]
        arrays, fields = [], []
        for name, column in zip(names, self.fields, strict=False):
            arrays.append(column.array([record.get(name) for record in records]))
            fields.append(column.field(as_text(name), arrays[-1]))
        return pa.StructArray.from_arrays(arrays, fields=fields, mask=_nulls(leaves, dict))


@dataclass
class _List(Column):
    items: Column
    is_large: bool
    size: int | None

    def leaves(self, array: "pa.Array") -> list[Value]:
        import pyarrow.compute as pc

        items, collect = iter(self.items.leaves(array.flatten())), list if self.size is None else tuple
        lengths = pc.list_value_length(array).to_pylist()
        return [None if length is None else collect(itertools.islice(items, length)) for length in lengths]

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa

        lists = [leaf if isinstance(leaf, list | tuple) else () for leaf in leaves]
        lists = lists if self.size is None else [fitted(each, self.size) for each in lists]
        items, nulls = self.items.array([*itertools.chain(*lists)]), _nulls(leaves, list, tuple)
        field = self.items.field("item", items)
        if self.size is not None:
            return pa.FixedSizeListArray.from_arrays(items, type=pa.list_(field, self.size), mask=nulls)
        if self.is_large:
            return pa.LargeListArray.from_arrays(_offsets(lists), items, pa.large_list(field), mask=nulls)
        return pa.ListArray.from_arrays(_offsets(lists), items, pa.list_(field), mask=nulls)


@dataclass
class _Map(Column):
    keys: Column
    items: Column

    def leaves(self, array: "pa.Array") -> list[Value]:
        keys, items = self.keys.leaves(array.values.field(0)), self.items.leaves(array.values.field(1))
        spans = zip(array.is_valid().to_pylist(), itertools.pairwise(array.offsets.to_pylist()), strict=False)
        return [dict(zip(keys[a:b], items[a:b], strict=True)) if valid else None for valid, (a, b) in spans]

    def array(self, leaves: Sequence[Value], order: Sequence[Value] = ()) -> "pa.Array":
        import pyarrow as pa

        maps = [leaf if isinstance(leaf, dict) else {} for leaf in leaves]
        keys = self.keys.array([*itertools.chain(*maps)])
        if keys.null_count:  # A key cannot be null, so an entry whose key does not fit is left out.
            fits = iter(keys.is_valid().to_pylist())
            maps, keys = [{key: item for key, item in each.items() if next(fits)} for each in maps], keys.drop_null()
        items = self.items.array([item for each in maps for item in each.values()])
        return pa.MapArray.from_arrays(_offsets(maps), keys, items, mask=_nulls(leaves, dict))


def _or_null(fit: Callable[[Value], Value], leaf: Value) -> Value:
    try:
        return None if leaf is None else fit(leaf)
    except _MISFIT:
        return None


def _decimal(leaf: Value, precision: int, scale: int) -> decimal.Decimal:
    with decimal.localcontext(prec=100):
        most = 10**precision - 1
        digits = round(decimal.Decimal(str(leaf)).scaleb(scale))
        return decimal.Decimal(min(max(digits, -most), most)).scaleb(-scale)


def _nanoseconds(leaf: Value) -> int:
    """Since 1970, or since midnight. A time with no zone counts as UTC."""
    rest = 0
    if isinstance(leaf, str):
        finer = re.search(r"\.[0-9]{6}([0-9]{3})", leaf)
        leaf, rest = dt.datetime.fromisoformat(leaf), int(finer[1]) if finer else 0
    if isinstance(leaf, dt.time):
        leaf = dt.datetime.combine(_EPOCH, leaf)
    elif isinstance(leaf, dt.date) and not isinstance(leaf, dt.datetime):
        leaf = dt.datetime.combine(leaf, dt.time())
    if isinstance(leaf, dt.datetime):
        leaf = (leaf if leaf.tzinfo else leaf.replace(tzinfo=dt.UTC)) - _EPOCH
    return int(leaf // _MICROSECOND) * 1000 + rest


def _time_of_day(span: dt.timedelta) -> dt.time:
    return (_EPOCH + span).time()


def _zone(name: str) -> dt.tzinfo | None:
    try:
        return dt.datetime.strptime(name, "%z").tzinfo if _OFFSET.fullmatch(name) else zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def _nulls(leaves: Sequence[Value], *kinds: type) -> "pa.Array":
    import pyarrow as pa

    return pa.array([not isinstance(leaf, kinds) for leaf in leaves], pa.bool_())


def _offsets(collections: Sequence[Value]) -> list[int]:
    return [0, *itertools.accumulate(map(len, collections))]
