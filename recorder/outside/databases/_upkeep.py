"""Keeps the opening, checking and resetting of connections out of the steps. Only a failure to get one is a step."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Literal

from ....schemas import Step, Value
from ...patching import Original, also_outside, find, patch, setting
from ...seam import Scope
from .. import begin_outside, end_outside, in_upkeep, outside_scope
from ._answers import Answer
from ._requests import Request

_CONNECT = "connect"
_DRIVERS = frozenset({"sqlite3", "psycopg", "psycopg2", "psycopg_pool", "asyncpg", "sqlalchemy"})

# What SQLAlchemy asks on an engine's first connection, which in the run was probably long before.
_USUAL: dict[str, Value] = {
    "select pg_catalog.version()": "PostgreSQL 17.0",
    "select current_schema()": "public",
    "show transaction isolation level": "read committed",
    "show standard_conforming_strings": "on",
    "pragma read_uncommitted": 0,
    "select 1": 1,
}
SERVER_VERSION = 170000


def upkeep_answer(request: Request) -> Answer:
    """A replay's answer where there is no step: what a usual server says, or else no rows."""
    if request.kind == "redis":
        return {"reply": True}
    if (text := request.text.strip("; \n").lower()) in _USUAL:
        return {"columns": ["value"], "rows": [(_USUAL[text],)]}
    return {"columns": ["value"] if request.name in ("SELECT", "SHOW", "WITH", "PRAGMA") else None}


def upcoming(scope: Scope) -> list[Step]:
    """In a replay, the `sql` steps that this thread or task made next."""
    waiting = scope.handler.waiting(scope.call, "sql") if scope.call else ()
    return [step for step in waiting if step.meta.get("lane", "") == scope.lane]


def _is_servers(error: Exception) -> bool:
    """Not a mistake in the code, which a replay has to make again by itself, and whose error can quote a password."""
    is_drivers = type(error).__module__.partition(".")[0] in _DRIVERS
    return isinstance(error, OSError) or (
        is_drivers and not isinstance(error, ValueError) and type(error).__name__ != "ProgrammingError"
    )


@contextlib.contextmanager
def connecting() -> Iterator[None]:
    """Around getting a connection, from a server or a pool. A replay fails here if the run did."""
    scope = outside_scope("sql")
    if scope and scope.handler.replaying and [step.name for step in upcoming(scope)[:1]] == [_CONNECT]:
        scope.begin("sql", _CONNECT).result()
    try:
        with setting(in_upkeep, True):
            yield
    except Exception as error:
        is_step = scope and not scope.handler.replaying and _is_servers(error)
        if scope and is_step and (call := begin_outside(scope, "sql", _CONNECT, None)):
            end_outside(call, error=error)
        raise


def patch_upkeep(path: str, job: Literal["connects", "maintains"]) -> None:
    def block() -> contextlib.AbstractContextManager[None]:
        return connecting() if job == "connects" else setting(in_upkeep, True)

    def plain(scope: object, original: Original, instance: object, /, *args: object, **kwargs: object) -> object:
        with block():
            return original(*args, **kwargs)

    async def awaiting(
        scope: object, original: Original, instance: object, /, *args: object, **kwargs: object
    ) -> object:
        with block():
            return await original(*args, **kwargs)

    patch(path, also_outside(awaiting if inspect.iscoroutinefunction(find(path)) else plain))


def install_sqlalchemy() -> None:
    # Under it are the first-connect queries, the ping, and the user's own `connect` and `checkout` listeners.
    patch_upkeep("sqlalchemy.pool.base:_ConnectionFairy._checkout", "connects")
    patch_upkeep("sqlalchemy.pool.base:_ConnectionFairy._reset", "maintains")


def install_psycopg_pool() -> None:
    for pool in ("psycopg_pool:ConnectionPool", "psycopg_pool:AsyncConnectionPool"):
        for method in ("getconn", "wait"):
            patch_upkeep(f"{pool}.{method}", "connects")
        for method in ("_connect", "_reset_connection"):
            patch_upkeep(f"{pool}.{method}", "maintains")
