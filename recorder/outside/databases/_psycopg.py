"""Captures psycopg 3, sync and async. Its cursors keep their results, so a step reads the rows a second time."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import psycopg
from psycopg import pq, sql

from ....schemas import Address, Value
from ...patching import Original, also_outside, find, patch
from ...seam import replayer
from . import _psycopg_stand_ins as stand_ins
from ._answers import Answer
from ._asking import ask, ask_async, ask_in_generator, not_captured
from ._cells import Row
from ._pages import PAGE_ROWS, Result, output_of, pages_of, results_of, tag_of
from ._postgres import address, describe_failure
from ._requests import Errors, ParameterSets, Request, statement
from ._upkeep import connecting

if TYPE_CHECKING:
    from psycopg.abc import Transformer
    from psycopg.pq.abc import PGconn, PGresult

Cursor = psycopg.Cursor[Value] | psycopg.AsyncCursor[Value]
Connection = psycopg.Connection[Value] | psycopg.AsyncConnection[Value]
_WRAPPERS = ("Json", "Jsonb", "Binary")


@dataclass(repr=False)
class _Plan:
    """How one call of a method becomes steps."""

    request: Request
    args: tuple[object, ...]
    kwargs: dict[str, object]
    describe: Callable[[object], Iterator[Answer]]
    rebuild: Callable[[list[Result]], object]


class _Errors(Errors):
    def __init__(self, connection: Connection, text: str) -> None:
        self._connection, self._text = connection, text

    def describe(self, error: BaseException) -> Answer | None:
        return describe_failure(error.diag, self._connection.closed) if isinstance(error, psycopg.Error) else None

    def restore(self, error: BaseException, output: Answer) -> BaseException:
        return stand_ins.fail(self._connection, _request(self._connection, self._text), error, output)


def _address(pgconn: "PGconn") -> Address:
    return address(pgconn.host.decode(), pgconn.port.decode(), pgconn.db.decode(errors="replace"))


def _unwrap(value: object) -> Value:
    return getattr(value, "obj", value) if type(value).__name__ in _WRAPPERS else value


def _request(connection: Connection, text: str, parameters: object = None, name: str | None = None) -> Request:
    if "_tracemask_address" not in vars(connection):
        vars(connection)["_tracemask_address"] = _address(connection.pgconn)
    where = vars(connection)["_tracemask_address"]
    return statement(where, text, parameters, _Errors(connection, text), _unwrap, name=name)


def _text(cursor: Cursor, query: Value) -> str:
    if isinstance(query, str):
        return query
    return query.decode(errors="replace") if isinstance(query, bytes) else sql.as_string(query, cursor)


def _pages(request: Request, cursor: Cursor, results: "list[PGresult]") -> Iterator[Answer]:
    if not results:
        status = cursor.statusmessage or ""
        yield output_of(request, Result(rowcount=cursor.rowcount, facts={"tag": tag_of(status)}))
    for found in results:
        count = found.command_tuples
        result = Result(rowcount=-1 if count is None else count)
        result.facts["tag"] = tag_of((found.command_status or b"").decode())
        rows: Iterator[Row] = iter(())
        if found.nfields or found.status == pq.ExecStatus.TUPLES_OK:
            fields, encoding = range(found.nfields), cursor._encoding
            result.columns = [(found.fname(n) or b"").decode(encoding) for n in fields]
            result.facts["types"] = list(map(found.ftype, fields))
            rows = _rows(cursor, found)
        yield from pages_of(request, result, rows, last=found is results[-1])


def _rows(cursor: Cursor, result: "PGresult") -> Iterator[Row]:
    loader: Transformer = cursor._tx
    if result is not cursor.pgresult:
        loader = psycopg.adapt.Transformer(cursor)
        loader.set_pgresult(result)
    total = result.ntuples
    batches = (loader.load_rows(at, min(at + PAGE_ROWS, total), tuple) for at in range(0, total, PAGE_ROWS))
    return itertools.chain.from_iterable(batches)


def _execute(cursor: Cursor, query: Value, params: object = None, **options: object) -> _Plan | None:
    request = _request(cursor.connection, _text(cursor, query), params)
    if cursor.connection._pipeline:  # Its results come later. Entering that mode has marked the run.
        return None

    def rebuild(results: list[Result]) -> Cursor:
        stand_ins.load(cursor, request, results)
        return cursor

    return _Plan(request, (query, params), options, lambda _: _pages(request, cursor, cursor._results), rebuild)


def _execute_many(cursor: Cursor, query: Value, params_seq: Value, **options: object) -> _Plan | None:
    sets = ParameterSets(params_seq)
    plan = _execute(cursor, query, sets)
    if plan:
        plan.args, plan.kwargs = (query, sets.for_driver()), options
        plan.rebuild = lambda results: stand_ins.load(cursor, plan.request, results)
    return plan


def _commit(connection: Connection) -> _Plan:
    request = _request(connection, "COMMIT")
    pages = [output_of(request, Result())]
    return _Plan(request, (), {}, lambda _: iter(pages), lambda _: stand_ins.follow(connection, request))


def _leave_transaction(transaction: psycopg.Transaction, *exception: object) -> _Plan | None:
    if exception[0] is not None or transaction.force_rollback or not transaction._outer_transaction:
        return None
    plan = _commit(transaction.connection)
    if replayer():
        stand_ins.finish_at_once(transaction._commit_gen())
    plan.args = exception
    return plan


def _patch(path: str, planner: Callable[..., _Plan | None]) -> None:
    def plan_for(instance: Value, args: tuple[object, ...], kwargs: dict[str, object]) -> _Plan | None:
        # Then psycopg raises an error of its own, in a replay too.
        if getattr(instance, "closed", False) or instance.connection.closed:
            return None
        return planner(instance, *args, **kwargs)

    def plain(scope: object, original: Original, instance: object, /, *args: object, **kwargs: object) -> object:
        if (plan := plan_for(instance, args, kwargs)) is None:
            return original(*args, **kwargs)
        return ask(
            plan.request,
            lambda: original(*plan.args, **plan.kwargs),
            plan.describe,
            lambda pages: plan.rebuild(results_of(plan.request, pages)),
        )

    async def awaiting(
        scope: object, original: Original, instance: object, /, *args: object, **kwargs: object
    ) -> object:
        if (plan := plan_for(instance, args, kwargs)) is None:
            return await original(*args, **kwargs)
        return await ask_async(
            plan.request,
            lambda: original(*plan.args, **plan.kwargs),
            plan.describe,
            lambda pages: plan.rebuild(results_of(plan.request, pages)),
        )

    patch(path, also_outside(awaiting if inspect.iscoroutinefunction(find(path)) else plain))


@also_outside
def _fetch_from_server(scope: object, original: Original, cursor: Value, /, count: int | None) -> Value:
    """It returns a generator, which the sync and the async cursor both drive."""
    if cursor.closed or cursor.connection.closed:
        return original(count)
    request = _request(cursor.connection, "FETCH")
    return ask_in_generator(
        request,
        original(count),
        lambda _: _pages(request, cursor, [cursor.pgresult]),
        lambda pages: list(map(cursor._make_row, results_of(request, pages)[0].rows)),
    )


def _uncaptured(what: str) -> Callable[..., object]:
    def around(scope: object, original: Original, instance: Value, /, *args: object, **kwargs: object) -> object:
        if not instance.connection.closed:
            not_captured(_address(instance.connection.pgconn), what)
        return original(*args, **kwargs)

    return around


@also_outside
def _connect(scope: object, original: Original, cls: Value, /, *args: object, **kwargs: object) -> object:
    with connecting():
        return stand_ins.connect(cls, kwargs) if replayer() else original(*args, **kwargs)


@also_outside
async def _connect_async(scope: object, original: Original, cls: Value, /, *args: object, **kwargs: object) -> object:
    with connecting():
        return stand_ins.connect(cls, kwargs) if replayer() else await original(*args, **kwargs)


def install() -> None:
    # A replay rebuilds an exception without its `__init__`, which sets these.
    for name, value in (("_info", None), ("_pgconn", None), ("_encoding", "utf-8")):
        setattr(psycopg.Error, name, value)
    patch("psycopg:Connection.connect", _connect)
    patch("psycopg:AsyncConnection.connect", _connect_async)
    psycopg.connect = psycopg.Connection.connect
    for prefix, leave in (("psycopg:", "__exit__"), ("psycopg:Async", "__aexit__")):
        _patch(f"{prefix}Cursor.execute", _execute)
        _patch(f"{prefix}Cursor.executemany", _execute_many)
        _patch(f"{prefix}ServerCursor.execute", _execute)
        _patch(f"{prefix}Connection.commit", _commit)
        _patch(f"{prefix}Transaction.{leave}", _leave_transaction)
        for method, what in (
            ("Cursor.copy", "COPY"),
            ("Cursor.stream", "psycopg's stream"),
            ("Connection.pipeline", "psycopg's pipeline mode"),
            ("Connection.notifies", "a notification"),
        ):
            patch(prefix + method, _uncaptured(what))
    patch("psycopg._server_cursor_base:ServerCursorMixin._fetch_gen", _fetch_from_server)
