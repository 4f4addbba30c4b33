"""Makes steps of a request to a database, or answers it in a replay. Every driver goes through `ask` or `ask_async`.

A driver gives three functions. `send` asks the real database. `describe` turns what that returned into pages, and
leaves the driver's own objects as they were. In a replay, `rebuild` makes from those pages what `send` returned.
"""

import weakref
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from typing import NoReturn, TypeVar

from ....schemas import Address, BadInput, Step, Value, packed_rows
from ...seam import Call, Handler, Scope, replayer
from .. import begin_outside, end_outside, in_upkeep, outside_scope
from ._answers import Answer, answer_in, output_and_meta
from ._at_import import answer_at_import, importing_file, keep
from ._requests import Request
from ._upkeep import upkeep_answer

MOST_ROWS = 2_000_000
MOST_BYTES = 512 << 20
"""Of the rows of one run."""

T = TypeVar("T")
Describe = Callable[[T], Iterable[Answer]]
Rebuild = Callable[[list[Answer]], T]

_used: "weakref.WeakKeyDictionary[Handler, list[int]]" = weakref.WeakKeyDictionary()


def ask(request: Request, send: Callable[[], T], describe: Describe[T], rebuild: Rebuild[T]) -> T:
    scope = None if request.is_routine else outside_scope(request.kind, request.address)
    if handler := replayer():
        answering = _Answering(handler, scope, request)
        for call in answering.calls():
            answering.take(call.take_answer())
        return rebuild(answering.pages)
    recording = _record(scope, request)
    if recording is None:
        return send()
    with recording:
        result = send()
    recording.finish(lambda: describe(result))
    return result


async def ask_async(
    request: Request, send: Callable[[], Awaitable[T]], describe: Describe[T], rebuild: Rebuild[T]
) -> T:
    scope = None if request.is_routine else outside_scope(request.kind, request.address)
    if handler := replayer():
        answering = _Answering(handler, scope, request)
        for call in answering.calls():
            answering.take(await call.take_answer_async())
        return rebuild(answering.pages)
    recording = _record(scope, request)
    if recording is None:
        return await send()
    with recording:
        result = await send()
    recording.finish(lambda: describe(result))
    return result


def ask_in_generator(
    request: Request, send: Generator[Value, Value, T], describe: Describe[T], rebuild: Rebuild[T]
) -> Generator[Value, Value, T]:
    """For a driver that waits by yielding."""
    if replayer():
        return ask(request, lambda: _miss(None, request.name), describe, rebuild)
    recording = _record(outside_scope(request.kind, request.address), request)
    if recording is None:
        return (yield from send)
    with recording:
        result = yield from send
    recording.finish(lambda: describe(result))
    return result


def not_captured(address: Address, what: str) -> None:
    """Call this before a use of a database that makes no step. `what` is in our own words."""
    scope = outside_scope("redis" if address.scheme == "redis" else "sql", address)
    if replayer():
        _miss(scope, what)
    if scope and scope.call:
        scope.handler.note_gap(scope.call.step_id, f"{what} is not recorded", str(address))


def _miss(scope: Scope | None, what: str) -> NoReturn:
    if scope:
        scope.begin("sql", what)  # No recorded step has this name, so the replay ends here and says why.
    raise BadInput(f"The recording does not have {what}, so the replay cannot answer it.")


class _Answering:
    def __init__(self, handler: Handler, scope: Scope | None, request: Request) -> None:
        self._handler, self._scope, self._request = handler, scope, request
        self.pages: list[Answer] = []

    def calls(self) -> Iterator[Call]:
        """One for each page. Pass its answer to `take` before asking for the next."""
        request = self._request
        if request.sets:
            request.sets.drain()
        if request.is_routine or in_upkeep.get():
            self.pages.append(upkeep_answer(request))
            return
        while not self.pages or self.pages[-1].get("protocol", {}).get("next") in ("page", "result"):
            if self._scope:
                yield self._scope.begin(request.kind, request.name, request.input())
            elif step := answer_at_import(self._handler, request):
                self.take(step)
            else:
                self.pages.append(upkeep_answer(request))
            request = request.continued()

    def take(self, step: Step) -> None:
        if step.partial and not step.error and not self._request.sets:
            _miss(self._scope, "the rest of a result")
        self.pages.append(_opened(self._handler, step, self._request))


def _opened(handler: Handler, step: Step, request: Request) -> Answer:
    """Raises what the step raised."""
    try:
        return answer_in(step, handler.result(step))
    except Exception as error:
        raised = request.errors.restore(error, answer_in(step, handler.revive(step.output)))
    raise raised


def _record(scope: Scope | None, request: Request) -> "_Recording | _Keeping | None":
    if scope is None:
        file = None if request.is_routine or in_upkeep.get() else importing_file(request)
        return _Keeping(request, file) if file else None
    call = _begin(scope, request)
    return _Recording(scope, request, call) if call else None


def _begin(scope: Scope, request: Request) -> Call | None:
    try:
        input = request.input()
    except Exception as fault:  # The parameters are the user's objects.
        scope.handler.note_fault(fault)
        return None
    return begin_outside(scope, request.kind, request.name, input)


class _Recording:
    """`with` it around the real call."""

    __slots__ = ("_call", "_inside", "_request", "_scope")

    def __init__(self, scope: Scope, request: Request, call: Call) -> None:
        self._scope, self._request, self._call, self._inside = scope, request, call, call.inside()

    def __enter__(self) -> None:
        self._inside.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._inside.__exit__()
        if error is not None and self._request.sets and self._request.sets.raised:
            end_outside(self._call, partial=True)
        elif error is not None:
            try:
                self._call.fail(error, *output_and_meta(self._request.errors.describe(error)))
            except Exception as fault:
                self._scope.handler.note_fault(fault)

    def finish(self, pages: Callable[[], Iterable[Answer]]) -> None:
        call: Call | None = self._call
        try:
            for page in pages():
                if call is None:
                    return
                fits = self._pack(page)
                output, meta = output_and_meta(page if fits else None)
                call.finish(output, meta=meta, partial=not fits)
                if not fits or page["protocol"].get("next") not in ("page", "result"):
                    return
                call = _begin(self._scope, self._request.continued())
        except Exception as fault:
            self._scope.handler.note_fault(fault)
            if call:
                end_outside(call, partial=True)

    def _pack(self, page: Answer) -> bool:
        """False if the page is past the limit."""
        if not (rows := page.get("rows")):
            return True
        used = _used.setdefault(self._scope.handler, [0, 0])
        page["rows"], size = packed_rows(rows)
        used[0] += len(rows)
        used[1] += size
        if used[0] > MOST_ROWS or used[1] > MOST_BYTES:
            limit = f"{MOST_ROWS:,} rows or {MOST_BYTES >> 20} MiB"
            self._scope.handler.note_fault(BadInput(f"it read more than {limit} from databases"))
            return False
        return True


class _Keeping:
    """As `_Recording`, for a request that is made while the code is imported."""

    def __init__(self, request: Request, file: str) -> None:
        self._request, self._file = request, file

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            keep(self._file, self._request, lambda: [self._request.errors.describe(error) or {}], error)

    def finish(self, pages: Callable[[], Iterable[Answer]]) -> None:
        keep(self._file, self._request, pages)
