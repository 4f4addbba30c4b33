"""Has psycopg2's `connect` hand out our connections."""

from psycopg2 import extensions

from ....schemas import Address, Value
from ...patching import Original, also_outside, patch
from ...seam import replayer
from ._asking import not_captured
from ._psycopg2_classes import Connection
from ._psycopg2_stand_ins import StandInConnection
from ._subclasses import under
from ._upkeep import connecting


@also_outside
def _connect(
    scope: object, original: Original, module: object, dsn: str, /, connection_factory: Value = None, **options: object
) -> object:
    factory = connection_factory or extensions.connection
    if any(options.values()) or not (isinstance(factory, type) and issubclass(factory, extensions.connection)):
        parts = extensions.parse_dsn(dsn)
        where = Address("postgresql", parts.get("host", ""), None, parts.get("dbname", ""))
        not_captured(where, "an asynchronous or custom psycopg2 connection")
        return original(dsn, connection_factory=connection_factory, **options)
    with connecting():
        if replayer():
            return under(factory, StandInConnection)(dsn)
        return original(dsn, connection_factory=under(factory, Connection))


def install() -> None:
    patch("psycopg2:_connect", _connect)
