"""What stands in a stored value for an object, and how a live object becomes that."""

import dataclasses
import enum
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

Value = Any
"""What `unpack` returns: built-in scalars and containers, the types of its extensions, `Instance` and `Opaque`."""


@dataclasses.dataclass(frozen=True, slots=True)
class Instance:
    """An object of a class that is not ours to import.

    | kind | fields |
    |---|---|
    | dataclass, pydantic, namedtuple, object | its attributes |
    | row | the columns of a database's row, or the loaded attributes of an ORM's object that has a row |
    | enum | `value` |
    | container | `items`: the one value that it holds |
    | frame | `rows`, a dictionary each; `columns`, as keys; `categories`; and `protocol`, its types, with no data |
    | reference | none. It is the object with the same `label`, elsewhere in this value |
    """

    kind: str
    module: str
    name: str
    fields: dict[str, Value] = dataclasses.field(repr=False, hash=False)
    label: int | None = None
    """Numbers an object that is referred to."""

    @property
    def content(self) -> Value:
        """What a person would take for its value."""
        if self.kind == "reference":
            return f"<the same {self.name}>"
        if self.kind in ("enum", "container"):
            return next(iter(self.fields.values()), None)
        return self.fields.get("rows") if self.kind == "frame" else self.fields


@dataclasses.dataclass(frozen=True, slots=True)
class Opaque:
    """Stands where a value could not be stored. Its `repr` is not kept, as a client's can hold a credential."""

    module: str
    name: str


Describer = Callable[[object], Instance | None]
_describers: list[Describer] = []


def add_describer(describer: Describer) -> None:
    """Teach `pack` further classes. The recorder does, since this package imports no library of the user's."""
    _describers.append(describer)


def describe(value: Any) -> Instance | None:
    """A live object as an `Instance` whose fields are still live. None if it is not that kind of thing."""
    cls = type(value)
    if cls is Instance or cls is Opaque:
        return value if cls is Instance else None
    for describer in _describers:
        if instance := describer(value):
            return instance
    if isinstance(value, enum.Enum):
        kind, fields = "enum", {"value": value.value}
    elif isinstance(value, BaseModel):
        kind, fields = "pydantic", dict(value)
    elif dataclasses.is_dataclass(cls):
        kind, fields = "dataclass", {f.name: getattr(value, f.name, None) for f in dataclasses.fields(cls)}
    elif isinstance(value, tuple) and hasattr(cls, "_fields"):
        kind, fields = "namedtuple", dict(zip(cls._fields, value, strict=True))
    elif cls in (OrderedDict, Counter, defaultdict, deque):
        kind, fields = "container", {"items": list(value) if cls is deque else dict(value)}
    else:
        return None
    return Instance(kind, cls.__module__, cls.__qualname__, fields)
