"""In a replay, takes the place of libpq under psycopg's own connections and cursors."""

import functools
from collections.abc import Callable, Generator
from typing import cast

import psycopg
from psycopg import pq
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.errors import FinishedPGconn

from ....schemas import Value
from ...patching import Original, also_outside, patch
from ._answers import Answer
from ._cells import Row
from ._pages import Result
from ._postgres import IDLE, NOWHERE, SETTINGS, UNKNOWN, diagnostics_of, state_after
from ._requests import Errors, Request, statement
from ._upkeep import SERVER_VERSION

Connection = psycopg.Connection[Value] | psycopg.AsyncConnection[Value]


class _Server(FinishedPGconn):
    def __init__(self) -> None:
        super().__init__(status=pq.ConnStatus.OK, transaction_status=IDLE, server_version=SERVER_VERSION, port=b"5432")

    def finish(self) -> None:
        self.status, self.transaction_status = pq.ConnStatus.BAD, UNKNOWN

    def parameter_status(self, name: bytes) -> bytes | None:  # type: ignore[override]
        return SETTINGS.get(name.decode(), "").encode() or None


class _Result:
    def __init__(self, result: Result) -> None:
        self.rows, self._names, self._types = result.rows, result.columns or [], result.types
        self.status = pq.ExecStatus.COMMAND_OK if result.columns is None else pq.ExecStatus.TUPLES_OK
        self.nfields, self.ntuples = len(self._names), len(result.rows)
        self.command_tuples = None if result.rowcount < 0 else result.rowcount
        self.command_status = result.status.encode()

    def fname(self, index: int) -> bytes:
        return self._names[index].encode()

    def ftype(self, index: int) -> int:
        return self._types[index]

    def fmod(self, index: int) -> int:
        return -1

    fsize = fmod


class _Loader:
    """Recorded rows are Python values already."""

    def set_pgresult(self, result: _Result | None, **options: object) -> None:
        self._rows = result.rows if result else []

    def load_row(self, index: int, make_row: Callable[[Row], object]) -> object:
        return make_row(self._rows[index])

    def load_rows(self, start: int, stop: int, make_row: Callable[[Row], object]) -> list[object]:
        return list(map(make_row, self._rows[start:stop]))


def connect(cls: type[Connection], options: dict[str, Value]) -> Connection:
    _cut_off_libpq()
    connection = cls(cast("pq.abc.PGconn", _Server()))
    connection._autocommit = bool(options.get("autocommit"))
    for name in ("row_factory", "cursor_factory"):
        if options.get(name):
            setattr(connection, name, options[name])
    if options.get("context"):
        connection._adapters = AdaptersMap(options["context"].adapters)
    return connection


def follow(connection: Connection, request: Request, *, failed: bool = False) -> None:
    server = cast(_Server, connection.pgconn)
    state = server.transaction_status
    server.transaction_status = state_after(state, request, autocommit=connection.autocommit, failed=failed)


def load(cursor: Value, request: Request, results: list[Result]) -> None:
    """Leave the cursor as executing the statement did."""
    follow(cursor.connection, request)
    cursor._reset()
    cursor._tx, cursor._results = _Loader(), list(map(_Result, results))
    cursor._select_current_result(0)
    if hasattr(cursor, "_described"):
        cursor._described, cursor._iter_rows = True, None


def fail(connection: Connection, request: Request, error: BaseException, output: Answer) -> BaseException:
    follow(connection, request, failed=True)
    if output.get("protocol", {}).get("closed"):
        connection.pgconn.finish()
    fields = {pq.DiagnosticField[name.upper()]: text.encode() for name, text in diagnostics_of(output).items()}
    vars(error).update(_info=fields)
    return error


def finish_at_once(work: Generator[object, Value, object]) -> object:
    try:
        next(work)
    except StopIteration as stop:
        return stop.value
    raise psycopg.OperationalError("a replay has no server to wait for")


@also_outside
def _wait(
    scope: object, original: Original, connection: object, work: Value, /, *args: object, **kwargs: object
) -> object:
    return finish_at_once(work)


@also_outside
async def _wait_async(
    scope: object, original: Original, connection: object, work: Value, /, *args: object, **kwargs: object
) -> object:
    return finish_at_once(work)


@also_outside
def _command(
    scope: object, original: Original, connection: Connection, command: Value, /, *args: object, **kwargs: object
) -> Generator[object, None, None]:
    """psycopg's own BEGIN, SAVEPOINT and the like."""
    connection._check_connection_ok()
    text = command if isinstance(command, bytes) else command.as_bytes(None)
    follow(connection, statement(NOWHERE, text.decode(), None, Errors()))
    yield from ()


@also_outside
def _quote(scope: object, original: Original, part: object, /, context: object = None) -> object:
    """Quoting for a connection goes through libpq."""
    return original(None)


@also_outside
def _mogrify(scope: object, original: Original, cursor: Value, /, query: Value, params: object = None) -> str:
    merged = cursor._query_cls(Transformer())
    merged.convert(query, params)
    return str(merged.query.decode())


@functools.cache
def _cut_off_libpq() -> None:
    patch("psycopg:Connection.wait", _wait)
    patch("psycopg:AsyncConnection.wait", _wait_async)
    patch("psycopg:BaseConnection._exec_command", _command)
    patch("psycopg.sql:Identifier.as_bytes", _quote)
    patch("psycopg.sql:Literal.as_bytes", _quote)
    patch("psycopg.client_cursor:ClientCursorMixin.mogrify", _mogrify)
