"""How payload values are stored: MessagePack, with extensions that keep Python's types.

Nothing here imports or calls a user's class. Such a value comes back as an `Instance`, which only replay's child
process turns into the class again.
"""

import base64
import dataclasses
import datetime as dt
import enum
import math
import uuid
import zoneinfo
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any

import msgpack
from pydantic import BaseModel

Value = Any
"""What `unpack` returns: built-in scalars and containers, the types in `_EXTENSIONS`, `Instance` and `Opaque`."""
Foreign = Any
"""Parsed JSON, YAML or TOML that someone else wrote. It can have any shape, so narrow it before use."""


@dataclasses.dataclass(frozen=True, slots=True)
class Instance:
    """An object of a class that is not ours to import."""

    kind: str
    """dataclass, pydantic, namedtuple, enum or container."""
    module: str
    name: str
    fields: dict[str, Value] = dataclasses.field(repr=False, hash=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Opaque:
    """Stands where a value could not be stored. Its `repr` is not kept, as a client's can hold a credential."""

    module: str
    name: str


def _datetime(parts: list[Value]) -> dt.datetime:
    moment = dt.datetime.fromisoformat(parts[0]).replace(fold=parts[2])
    try:
        return moment.replace(tzinfo=zoneinfo.ZoneInfo(parts[1])) if parts[1] else moment
    except zoneinfo.ZoneInfoNotFoundError:
        return moment


# The position is the stored extension code: only append.
_EXTENSIONS: list[tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (tuple, list, tuple),
    (int, hex, lambda text: int(text, 16)),
    (set, list, set),
    (frozenset, list, frozenset),
    (Decimal, str, Decimal),
    (dt.datetime, lambda v: [v.isoformat(), getattr(v.tzinfo, "key", None), v.fold], _datetime),
    (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    (dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda parts: dt.timedelta(*parts)),
    (uuid.UUID, str, uuid.UUID),
    (PurePath, str, Path),
    (complex, lambda v: [v.real, v.imag], lambda parts: complex(*parts)),
    (Fraction, lambda v: [v.numerator, v.denominator], lambda parts: Fraction(*parts)),
    (Instance, lambda v: [v.kind, v.module, v.name, v.fields], lambda parts: Instance(*parts)),
    (Opaque, lambda v: [v.module, v.name], lambda parts: Opaque(*parts)),
]
_BASES: list[tuple[type, Callable[[Any], Any]]] = [
    (str, str.__str__),
    (float, float.__float__),
    (bytes, bytes),
    (Mapping, dict),
    (list, list),
]
_DEEPEST = 64
_WRITING: dict[str, Any] = {"strict_types": True, "unicode_errors": "surrogatepass", "buf_size": 4096}
_KEPT_BUFFER = 1 << 18
_idle: list[msgpack.Packer] = []


def _instance(value: Any) -> Instance | None:
    cls = type(value)
    if isinstance(value, enum.Enum):
        kind, fields = "enum", {"value": value.value}
    elif isinstance(value, BaseModel):
        kind, fields = "pydantic", dict(value)
    elif dataclasses.is_dataclass(cls) and cls not in (Instance, Opaque):
        kind, fields = "dataclass", {f.name: getattr(value, f.name, None) for f in dataclasses.fields(cls)}
    elif isinstance(value, tuple) and hasattr(cls, "_fields"):
        kind, fields = "namedtuple", dict(zip(cls._fields, value, strict=True))
    elif cls in (OrderedDict, Counter, defaultdict, deque):
        kind, fields = "container", {"items": list(value) if cls is deque else dict(value)}
    else:
        return None
    return Instance(kind, cls.__module__, cls.__qualname__, fields)


class _Packing:
    """One call of `pack`."""

    __slots__ = ("lost", "open")

    def __init__(self, lost: list[Opaque]) -> None:
        self.lost = lost
        self.open: list[int] = []

    def pack(self, value: object) -> bytes:
        return msgpack.Packer(default=self.extend, **_WRITING).pack(value)

    def extend(self, value: object) -> object:
        if id(value) in self.open or len(self.open) > _DEEPEST:
            return self.extend(self.lose(value))
        self.open.append(id(value))
        try:
            value = _instance(value) or value
            for code, (cls, encode, _) in enumerate(_EXTENSIONS):
                if isinstance(value, cls):
                    return msgpack.ExtType(code, self.pack(encode(value)))
            for cls, convert in _BASES:
                if isinstance(value, cls):
                    return convert(value)
            if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
                return value.tolist()
            return self.extend(self.lose(value))
        finally:
            self.open.pop()

    def lose(self, value: object) -> Opaque:
        self.lost.append(Opaque(type(value).__module__, type(value).__qualname__))
        return Opaque(type(value).__module__, type(value).__qualname__)

    def salvage(self, value: object, above: tuple[int, ...] = ()) -> object:
        """The parts of a value that can be packed, when the whole cannot: it is cyclic, too deep or raises."""
        if id(value) in above or len(above) > _DEEPEST:
            return self.lose(value)
        above = (*above, id(value))
        if type(value) is dict:
            return {self.salvage(k, above): self.salvage(v, above) for k, v in list(value.items())}
        if type(value) is list:
            return [self.salvage(item, above) for item in list(value)]
        try:
            _Packing([]).pack(value)
        except Exception:
            return self.lose(value)
        return value


def pack(value: object, lost: list[Opaque] | None = None) -> bytes:
    """Never fails: each part that cannot be stored becomes an `Opaque`, and is added to `lost`."""
    # Most values are plain data, which a kept packer takes without calling back into Python.
    try:
        packer = _idle.pop()
    except IndexError:
        packer = msgpack.Packer(**_WRITING)
    try:
        packed: bytes = packer.pack(value)
    except Exception:
        return _pack_any(value, lost)
    if len(packed) < _KEPT_BUFFER:
        _idle.append(packer)
    return packed


def pack_each(values: list[Value], lost: list[Opaque] | None = None) -> list[bytes]:
    try:
        return list(map(msgpack.Packer(**_WRITING).pack, values))
    except Exception:
        return [pack(value, lost) for value in values]


def _pack_any(value: object, lost: list[Opaque] | None) -> bytes:
    packing = _Packing([] if lost is None else lost)
    try:
        return packing.pack(value)
    except Exception:
        return packing.pack(packing.salvage(value))


def _extension(code: int, data: bytes) -> Value:
    # A code that is not ours: the run's own value was MessagePack's `ExtType`, or a later release added a type.
    return _EXTENSIONS[code][2](unpack(data)) if 0 <= code < len(_EXTENSIONS) else Opaque("msgpack", "ExtType")


_READING: dict[str, Any] = {"ext_hook": _extension, "strict_map_key": False, "unicode_errors": "surrogatepass"}


def unpack(data: bytes) -> Value:
    return msgpack.unpackb(data, **_READING)


def unpack_all(data: bytes) -> Iterator[Value]:
    """The values that were packed one after another."""
    unpacker = msgpack.Unpacker(max_buffer_size=max(len(data), 1024), **_READING)
    unpacker.feed(data)
    return unpacker


def snapshot(value: object) -> Value:
    """A live value as it would come back from the store."""
    return unpack(pack(value))


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """A copy with `change` applied to every key and scalar."""
    if isinstance(value, dict):
        return {map_leaves(key, change): map_leaves(item, change) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map_leaves(item, change) for item in value)
    if isinstance(value, Instance):
        return dataclasses.replace(value, fields={k: map_leaves(v, change) for k, v in value.fields.items()})
    return change(value)


def unstored(value: Value) -> list[Opaque]:
    """The parts of a value that had no stored form."""
    found: list[Opaque] = []
    map_leaves(value, lambda leaf: found.append(leaf) if isinstance(leaf, Opaque) else None)
    return found


def replace_text(value: Value, replacements: Mapping[str, str]) -> Value:
    """A copy with these substrings replaced in its strings and paths."""

    def change(leaf: Value) -> Value:
        if isinstance(leaf, PurePath):
            return Path(change(str(leaf)))
        if isinstance(leaf, str):
            for old, new in replacements.items():
                leaf = leaf.replace(old, new)
        return leaf

    return map_leaves(value, change) if replacements else value


def jsonable(value: Value) -> Any:
    """The value for display: strict JSON can hold the result, and types that JSON lacks become text."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < 14000 else hex(value)  # Python refuses to print longer decimals.
    if isinstance(value, float):
        return value if math.isfinite(value) else {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    if isinstance(value, dict):
        return {k if isinstance(k, str) else str(jsonable(k)): jsonable(v) for k, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [jsonable(item) for item in value]
    if isinstance(value, Instance):
        single = value.kind in ("enum", "container")
        return jsonable(next(iter(value.fields.values()), None) if single else value.fields)
    if isinstance(value, Opaque):
        return f"<{value.name}, not stored>"
    if isinstance(value, bytes):
        try:
            return {"bytes": value.decode()}
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    return value.isoformat() if isinstance(value, dt.date | dt.time) else str(value)


def storable(text: str) -> str:
    """Arrow and protobuf hold no lone surrogate, so one becomes its escape."""
    return text.encode("utf-8", "backslashreplace").decode()
