"""In a replay, psycopg2's connection and cursor. They derive from its own, whose C parts are never set up."""

import functools
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Self

import psycopg2
from psycopg2 import extensions

from ....schemas import Value
from ...patching import Original, also_outside, patch
from ._answers import Answer
from ._cells import Row
from ._pages import results_of
from ._postgres import DIAGNOSTICS, IDLE, NOWHERE, SETTINGS, UNKNOWN, diagnostics_of, state_after
from ._psycopg2_classes import Connection, Cursor, with_memoryviews
from ._requests import Request
from ._subclasses import under
from ._upkeep import SERVER_VERSION


class StandInCursor(Cursor):
    # These hide the C class's read-only fields.
    connection: "StandInConnection" = None  # type: ignore[assignment]
    name: Value = None
    description: Value = None
    statusmessage: Value = None
    query: Value = None
    rowcount = -1
    rownumber = 0
    arraysize = 1
    itersize = 2000
    withhold = False
    scrollable = None
    _closed = False
    _result: list[Row] | None = None

    def __init__(self, connection: "StandInConnection", name: str | None = None) -> None:
        self.connection, self.name = connection, name

    @property
    def closed(self) -> bool:
        return self._closed or bool(self.connection.closed)

    def close(self) -> None:
        self._closed = True

    def _load(self, request: Request, pages: list[Answer]) -> None:
        result = results_of(request, pages)[0]
        self.connection._follow(request)
        self.rowcount, self.rownumber, self.statusmessage = result.rowcount, 0, result.status
        self.query, self.description, self._result = request.text.encode(), None, None
        if result.columns is not None:
            self.description = tuple(map(extensions.Column, result.columns, result.types))
            self._result = with_memoryviews(result)

    def _fetch(self, count: int | None) -> list[Value]:
        if self.closed:
            raise psycopg2.InterfaceError("cursor already closed")
        if self.name:
            return super()._fetch(count)
        if self._result is None:
            raise psycopg2.ProgrammingError("no results to fetch")
        rows = self._result[self.rownumber : None if count is None else self.rownumber + count]
        self.rownumber += len(rows)
        return list(map(self._made, rows))

    def fetchone(self) -> Value:
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Value]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Value]:
        return self._fetch(None)

    def __next__(self) -> Value:
        return super().__next__() if self.name else next(iter(self._fetch(1)))

    def scroll(self, value: int, mode: str = "relative") -> None:
        self.rownumber = value + (self.rownumber if mode == "relative" else 0)

    def mogrify(self, query: Value, vars: Value = None) -> bytes:
        text = self._text(query)
        if isinstance(vars, Mapping):
            text %= {name: _quoted(value) for name, value in vars.items()}
        elif vars:
            text %= tuple(map(_quoted, vars))
        return text.encode()

    def setinputsizes(self, sizes: object) -> None:
        return


def _quoted(value: object) -> str:
    adapted: Value = extensions.adapt(value)
    if isinstance(adapted, extensions.QuotedString):
        adapted.encoding = "utf-8"
    return str(adapted.getquoted().decode())


class StandInConnection(Connection):
    # These hide the C class's fields.
    closed = 0
    autocommit = False
    isolation_level: Value = None
    readonly: Value = None
    deferrable: Value = None
    encoding = "UTF8"
    server_version = SERVER_VERSION
    dsn = ""
    notices: Value = None
    notifies: Value = None
    cursor_factory: Value = None

    def __init__(self, dsn: str, *args: object, **kwargs: object) -> None:
        _cut_off_libpq()
        self._address, self._state, self.notices, self.notifies = NOWHERE, IDLE, [], []

    def __repr__(self) -> str:
        return "<connection in a replay>"

    @property
    def status(self) -> int:
        return extensions.STATUS_READY if self._state == IDLE else extensions.STATUS_BEGIN

    @property
    def info(self) -> Value:
        names = dict.fromkeys(("host", "dbname", "user"), "")
        state = self.get_transaction_status()
        return SimpleNamespace(
            transaction_status=state, server_version=SERVER_VERSION, parameter_status=SETTINGS.get, port=5432, **names
        )

    def get_transaction_status(self) -> int:
        return UNKNOWN if self.closed else self._state

    def get_parameter_status(self, parameter: str) -> str | None:
        return SETTINGS.get(parameter)

    def get_dsn_parameters(self) -> dict[str, str]:
        return {}

    def _check_open(self) -> None:
        if self.closed:
            raise psycopg2.InterfaceError("connection already closed")

    def _follow(self, request: Request, *, failed: bool = False) -> None:
        self._state = state_after(self._state, request, autocommit=self.autocommit, failed=failed)

    def _fail(self, request: Request, error: BaseException, output: Answer) -> BaseException:
        self._follow(request, failed=True)
        self.closed = 2 if output.get("protocol", {}).get("closed") else self.closed
        if not isinstance(error, psycopg2.Error):
            return error
        # An error's own `pgcode` and `diag` are read-only.
        found = dict.fromkeys((*DIAGNOSTICS, "sqlstate", "severity")) | diagnostics_of(output)
        cls = type(error)
        fields = {"pgcode": found["sqlstate"], "pgerror": f"ERROR:  {error}", "diag": SimpleNamespace(**found)}
        again: BaseException = type(cls.__name__, (cls,), {"__module__": cls.__module__, **fields})(*error.args)
        return again

    def cursor(self, name: Value = None, cursor_factory: Value = None, *args: object, **kwargs: object) -> Value:
        self._check_open()
        return under(cursor_factory or self.cursor_factory or extensions.cursor, StandInCursor)(self, name)

    def commit(self) -> None:
        super().commit()
        self.rollback()

    def rollback(self) -> None:
        self._check_open()
        self._state = IDLE

    reset = rollback

    def close(self) -> None:
        self.closed = 1

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, kind: object, error: object, traceback: object, /) -> None:
        self.rollback() if kind else self.commit()

    def set_session(
        self,
        isolation_level: Value = None,
        readonly: Value = None,
        deferrable: Value = None,
        autocommit: bool | None = None,
    ) -> None:
        self.autocommit = self.autocommit if autocommit is None else autocommit

    def set_isolation_level(self, level: int | None) -> None:
        self.autocommit, self.isolation_level = level == extensions.ISOLATION_LEVEL_AUTOCOMMIT, level or None

    def set_client_encoding(self, encoding: str) -> None:
        return

    def cancel(self) -> None:
        return


@also_outside
def _register_type(scope: object, original: Original, module: object, /, *args: object) -> None:
    """Recorded rows are converted already."""


@also_outside
def _quote_name(scope: object, original: Original, module: object, name: str, /, *args: object) -> str:
    return '"{}"'.format(name.replace('"', '""'))


@functools.cache
def _cut_off_libpq() -> None:
    patch("psycopg2.extensions:register_type", _register_type)
    patch("psycopg2.extensions:quote_ident", _quote_name)
