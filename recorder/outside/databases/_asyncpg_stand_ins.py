"""In a replay, takes the place of the protocol under asyncpg's own connections."""

import functools
from collections.abc import Iterator, Mapping
from types import SimpleNamespace

import asyncpg
from asyncpg.types import Attribute, Type

from ....schemas import Step, Value
from ...patching import Original, also_outside, find, patch
from ...seam import replayer
from .. import in_upkeep, outside_scope
from ._answers import answer_in
from ._asyncpg_protocol import patch_protocol, request_of
from ._at_import import upcoming_at_import
from ._pages import Result, results_of
from ._postgres import IDLE, NOWHERE, SETTINGS, state_after
from ._requests import Request
from ._upkeep import upcoming, upkeep_answer

_OF_THE_LAYOUT = ("__dict__", "__weakref__", "__slots__")


class _Around(Mapping[str, Value]):
    def __init__(self, record: asyncpg.Record) -> None:
        vars(self)["_record"] = record
        vars(self).update({name: getattr(record, name) for name in ("keys", "values", "items")})

    def __getitem__(self, key: Value) -> Value:
        return vars(self)["_record"][key]

    def __iter__(self) -> Iterator[Value]:
        yield from vars(self)["_record"]

    def __len__(self) -> int:
        return len(vars(self)["_record"])


class _Statement:
    """What a server says of a prepared statement. Its columns are those of the step that is about to answer it."""

    closed, refs, ignore_custom_codec = False, 0, False

    def __init__(self, name: str, query: str, record_class: type, result: Result) -> None:
        self.name, self.query, self.record_class, self.result = name, query, record_class, result

    def _get_attributes(self) -> tuple[Attribute, ...]:
        types = (Type(oid, "unknown", "scalar", "pg_catalog") for oid in self.result.types)
        return tuple(map(Attribute, self.result.columns or (), types))

    def _nothing(self) -> tuple[()]:
        return ()

    _get_parameters = _init_types = _init_codecs = mark_closed = mark_unprepared = attach = detach = _nothing


def _upcoming_step(request: Request) -> Step | None:
    handler, scope = replayer(), outside_scope("sql")
    if handler is None or request.is_routine or in_upkeep.get():
        return None
    steps = upcoming(scope) if scope else list(upcoming_at_import(handler, request))
    alike = [step for step in steps if step.name == request.name]
    same = (step for step in alike if isinstance(step.input, dict) and step.input.get("statement") == request.text)
    return next(same, alike[0] if alike else None)


class Protocol:
    queries_count = 0
    tracemask_address = NOWHERE

    def __init__(self, record_class: type) -> None:
        self._record_class, self._state, self._open = record_class, IDLE, True

    async def prepare(
        self, name: str, query: str, timeout: object, *, record_class: type, **options: object
    ) -> _Statement:
        request = request_of(self, query)
        step = _upcoming_step(request)
        page = answer_in(step, step.output) if step else upkeep_answer(request)
        if page.get("protocol", {}).get("preparing"):
            raise asyncpg.InterfaceError("it failed in the run")  # Our patch takes the step, and raises its error.
        return _Statement(name, query, record_class, results_of(request, [page])[0])

    def answer(self, request: Request, state: _Statement, result: Result) -> tuple[list[Value], bytes, bool]:
        self.follow(request)
        state.result = result
        positions = {name: index for index, name in enumerate(result.columns or ())}
        make_record = find("asyncpg.protocol.protocol:_create_record")
        records = [make_record(positions, row) for row in result.rows]
        if state.record_class is not asyncpg.Record:
            records = list(map(_like(state.record_class), records))
        return records, result.status.encode(), result.facts.get("last", True)

    def follow(self, request: Request, *, failed: bool = False) -> None:
        self._state = state_after(self._state, request, autocommit=True, failed=failed)

    def get_settings(self) -> SimpleNamespace:
        return SimpleNamespace(**SETTINGS, clear_type_cache=tuple)

    def get_record_class(self) -> type:
        return self._record_class

    def get_server_pid(self) -> int:
        return 0

    def is_in_transaction(self) -> bool:
        return self._state != IDLE

    def is_connected(self) -> bool:
        return self._open

    def abort(self) -> None:
        self._open = False

    async def close(self, timeout: object) -> None:
        self.abort()

    def _get_timeout(self, timeout: float | None) -> float | None:
        return timeout

    def _is_cancelling(self) -> bool:
        return False

    async def _nothing(self, *args: object, **kwargs: object) -> None:
        return

    close_statement = close_portal = _nothing
    # Our patches answer these.
    bind_execute = bind_execute_many = bind = execute = query = copy_in = copy_out = _nothing


@functools.cache
def _like(record_class: type) -> type:
    """Only asyncpg's C code can fill a subclass of `Record`. So this puts its methods around a plain record."""
    own = record_class.__mro__[: record_class.__mro__.index(asyncpg.Record)]
    methods = {name: item for cls in reversed(own) for name, item in vars(cls).items() if name not in _OF_THE_LAYOUT}
    return type(record_class.__name__, (_Around,), methods)


def connect(options: dict[str, Value]) -> object:
    _cut_off_server()
    config = SimpleNamespace(**options)
    return options["connection_class"](Protocol(options["record_class"]), None, options["loop"], None, config, None)


@also_outside
async def _set_codec(scope: object, original: Original, connection: object, /, *args: object, **kwargs: object) -> None:
    """Recorded rows are decoded already."""


@functools.cache
def _cut_off_server() -> None:
    patch_protocol(f"{__name__}:Protocol")
    for method in ("set_type_codec", "set_builtin_type_codec", "reset_type_codec"):
        patch(f"asyncpg.connection:Connection.{method}", _set_codec)
