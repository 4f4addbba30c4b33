"""Notices connections that were opened before our patches. Those of sqlite3 and psycopg2 cannot be captured."""

import logging
import sys

from ....schemas import Address, Value
from ...patching import Original, patch
from ...seam import Scope
from ._asking import not_captured
from ._postgres import address


def _driver_of(connection: object) -> str | None:
    """None unless it is such a connection."""
    modules = [cls.__module__ for cls in type(connection).__mro__ if cls.__name__.lower() == "connection"]
    if any(module.startswith(__package__) for module in modules):
        return None
    return next((module for module in modules if module in ("sqlite3", "psycopg2.extensions")), None)


def warn_of_older_connections() -> None:
    """Those in the globals of the user's modules."""
    if "sqlite3" not in sys.modules and "psycopg2" not in sys.modules:
        return
    for name, module in sys.modules.copy().items():
        space = getattr(module, "__dict__", {})
        if "-packages/" not in str(space.get("__file__")) and name.partition(".")[0] not in sys.stdlib_module_names:
            for variable in [key for key, value in list(space.items()) if _driver_of(value)]:
                message = (
                    "tracemask: the connection %s.%s is not captured. Import tracemask.recorder before it is opened."
                )
                logging.getLogger("tracemask").warning(message, name, variable)


def _checked_out(scope: Scope, original: Original, pool: object, /) -> object:
    pooled = original()
    connection: Value = pooled.dbapi_connection
    driver = None if scope.handler.replaying else _driver_of(connection)
    what = "a pooled connection from before tracemask.recorder was imported"
    if driver == "sqlite3":
        cursor = connection.cursor()
        cursor.row_factory = None
        file = cursor.execute("PRAGMA database_list").fetchall()[0][2]
        if file and not scope.handler.has_in_replay(file):
            not_captured(Address("sqlite", database=file), what)
    elif driver:
        not_captured(address(connection.info.host, connection.info.port, connection.info.dbname), what)
    return pooled


def watch_sqlalchemy_pools() -> None:
    patch("sqlalchemy.pool.base:Pool.connect", _checked_out)
