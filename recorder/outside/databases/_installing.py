"""Patches each driver and pool when the user's code imports it."""

import functools
import importlib
import logging
from types import ModuleType

from ...patching import UnsupportedVersion, when_imported
from ...seam import at_run_start
from ._at_import import attach_imports
from ._older import warn_of_older_connections

# The library, and the function here that patches it.
_LIBRARIES = {
    "sqlite3": "_sqlite:install",
    "aiosqlite": "_sqlite:install_aiosqlite",
    "psycopg": "_psycopg:install",
    "psycopg2": "_psycopg2:install",
    "asyncpg": "_asyncpg:install",
    "psycopg_pool": "_upkeep:install_psycopg_pool",
    "sqlalchemy": "_upkeep:install_sqlalchemy",
    "sqlalchemy.pool": "_older:watch_sqlalchemy_pools",
    "redis": "_redis:install",
}


def _patch(library: ModuleType) -> None:
    module, _, function = _LIBRARIES[library.__name__].partition(":")
    try:
        getattr(importlib.import_module(f"{__package__}.{module}"), function)()
    except UnsupportedVersion as error:
        # This happens inside the user's import statement, which must not fail.
        logging.getLogger("tracemask").warning("tracemask: %s", error)


@functools.cache
def watch_databases() -> None:
    warn_of_older_connections()
    at_run_start.append(attach_imports)
    for library in _LIBRARIES:
        when_imported(library, _patch)
