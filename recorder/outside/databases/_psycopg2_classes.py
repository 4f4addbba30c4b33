"""Captures psycopg2, through subclasses of its connection and cursor. A step reads the rows, and then scrolls back."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Self

import psycopg2
from psycopg2 import extensions, sql

from ....schemas import Address, Value
from ._answers import Answer
from ._asking import ask, not_captured
from ._cells import Row
from ._pages import PAGE_ROWS, Result, output_of, pages_of, results_of, tag_of
from ._postgres import address, describe_failure
from ._requests import Errors, ParameterSets, Request, statement
from ._subclasses import under

BYTEA = 17
_row_factory = vars(extensions.cursor)["row_factory"]


class _Errors(Errors):
    def __init__(self, connection: "Connection", text: str) -> None:
        self._connection, self._text = connection, text

    def describe(self, error: BaseException) -> Answer | None:
        return (
            describe_failure(error.diag, bool(self._connection.closed)) if isinstance(error, psycopg2.Error) else None
        )

    def restore(self, error: BaseException, output: Answer) -> BaseException:
        return self._connection._fail(self._connection._request(self._text), error, output)


def _unwrap(value: object) -> Value:
    return getattr(value, "adapted", value)


class Cursor(extensions.cursor):
    connection: "Connection"
    _ahead: list[Value] | None = None
    """A server-side cursor's rows that iterating has fetched and not yet handed out, last first."""

    def execute(self, query: Value, vars: Value = None) -> None:
        self._ask(query, vars, lambda: extensions.cursor.execute(self, query, vars))

    def executemany(self, query: Value, vars_list: Value) -> None:
        sets = ParameterSets(vars_list)
        self._ask(query, sets, lambda: extensions.cursor.executemany(self, query, sets.for_driver()))

    def callproc(self, procname: Value, parameters: Value = None, /) -> Value:
        self._ask(
            f"SELECT * FROM {procname}()", parameters, lambda: extensions.cursor.callproc(self, procname, parameters)
        )
        return parameters

    def _ask(self, query: Value, parameters: object, send: Callable[[], object]) -> None:
        if self.closed:
            raise psycopg2.InterfaceError("cursor already closed")
        self._ahead = None
        request = self.connection._request(self._text(query), parameters)
        ask(request, send, lambda _: self._pages(request, self._rows()), lambda pages: self._load(request, pages))

    def _text(self, query: Value) -> str:
        if isinstance(query, sql.Composable):
            return query.as_string(self)
        return query.decode(errors="replace") if isinstance(query, bytes) else str(query)

    def _pages(self, request: Request, rows: Iterator[Row]) -> Iterator[Answer]:
        result = Result(rowcount=self.rowcount, facts={"tag": tag_of(self.statusmessage or "")})
        if self.description is None or request.sets:
            return iter([output_of(request, result)])
        result.columns = [column[0] for column in self.description]
        types = result.facts["types"] = [column[1] for column in self.description]
        if BYTEA in types:
            rows = (tuple(bytes(cell) if type(cell) is memoryview else cell for cell in row) for row in rows)
        return pages_of(request, result, rows)

    @contextlib.contextmanager
    def _as_tuples(self) -> Iterator[None]:
        factory = _row_factory.__get__(self)
        _row_factory.__set__(self, None)
        try:
            yield
        finally:
            _row_factory.__set__(self, factory)

    def _rows(self) -> Iterator[Row]:
        """The cursor is back at its start whenever this yields, so it need not be read to its end."""
        for start in range(0, self.rowcount, PAGE_ROWS):
            try:
                with self._as_tuples():
                    extensions.cursor.scroll(self, start, "absolute")
                    rows = extensions.cursor.fetchmany(self, PAGE_ROWS)
            finally:
                extensions.cursor.scroll(self, 0, "absolute")
            yield from rows

    def _load(self, request: Request, pages: list[Answer]) -> None:
        raise NotImplementedError  # Only a stand-in is given an answer.

    def _made(self, row: Row) -> Value:
        """As the row factory has it."""
        if (factory := _row_factory.__get__(self)) is None:
            return row
        made = factory(self)
        for index, value in enumerate(row):
            made[index] = value
        return made

    def _fetch(self, count: int | None) -> list[Value]:
        """From a server-side cursor."""
        request = self.connection._request("FETCH")

        def send() -> list[Row]:
            with self._as_tuples():
                return extensions.cursor.fetchall(self) if count is None else extensions.cursor.fetchmany(self, count)

        def rebuild(pages: list[Answer]) -> list[Row]:
            self._load(request, pages)
            return with_memoryviews(results_of(request, pages)[0])

        return list(map(self._made, ask(request, send, lambda rows: self._pages(request, iter(rows)), rebuild)))

    def fetchone(self) -> Value:
        return next(iter(self._fetch(1)), None) if self.name else super().fetchone()

    def fetchmany(self, size: int | None = None) -> list[Value]:
        return self._fetch(self.arraysize if size is None else size) if self.name else super().fetchmany(size)

    def fetchall(self) -> list[Value]:
        return self._fetch(None) if self.name else super().fetchall()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Value:
        if not self.name:
            return super().__next__()
        self._ahead = self._ahead or self._fetch(self.itersize)[::-1]
        if not self._ahead:
            raise StopIteration
        return self._ahead.pop()

    def copy_from(self, *args: Value, **kwargs: Value) -> None:
        not_captured(self.connection._address, "COPY")
        super().copy_from(*args, **kwargs)

    def copy_to(self, *args: Value, **kwargs: Value) -> None:
        not_captured(self.connection._address, "COPY")
        super().copy_to(*args, **kwargs)

    def copy_expert(self, *args: Value, **kwargs: Value) -> None:
        not_captured(self.connection._address, "COPY")
        super().copy_expert(*args, **kwargs)


def with_memoryviews(result: Result) -> list[Row]:
    """psycopg2 gives binary columns as these."""
    if BYTEA not in result.types:
        return result.rows
    return [tuple(memoryview(cell) if type(cell) is bytes else cell for cell in row) for row in result.rows]


class Connection(extensions.connection):
    _address: Address

    def __init__(self, *args: Value, **kwargs: Value) -> None:
        super().__init__(*args, **kwargs)
        self._address = address(self.info.host, self.info.port, self.info.dbname)

    def _request(self, text: str, parameters: object = None) -> Request:
        return statement(self._address, text, parameters, _Errors(self, text), _unwrap)

    def _fail(self, request: Request, error: BaseException, output: Answer) -> BaseException:
        raise NotImplementedError  # Only a stand-in is given an answer.

    def cursor(self, name: Value = None, cursor_factory: Value = None, *args: Value, **kwargs: Value) -> Value:
        default: Value = self.cursor_factory
        factory: Value = cursor_factory or default or Cursor
        if isinstance(factory, type) and issubclass(factory, extensions.cursor):
            factory = under(factory, Cursor)
        else:
            not_captured(self._address, "a cursor that a function makes")
        return super().cursor(name, factory, *args, **kwargs)

    def commit(self) -> None:
        request = self._request("COMMIT")
        ask(request, super().commit, lambda _: [output_of(request, Result())], lambda _: None)

    def lobject(self, *args: Value, **kwargs: Value) -> Value:
        not_captured(self._address, "a large object")
        return super().lobject(*args, **kwargs)
