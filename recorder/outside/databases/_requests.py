"""What the code asks of a database, as a step has it: named by its verb, and with no password."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ....schemas import Address, StatementInput, Value, has_stored_form, snapshot
from ...credentials import REMOVED
from ...seam import current, entered
from ._answers import Answer
from ._cells import plain_cell

MOST_PARAMETER_SETS = 1000
"""Of one `executemany`. Replay only answers the write, so it has no need of the rest."""

_VERBS = frozenset(
    """ABORT ALTER ANALYZE ATTACH BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT COMMIT COPY CREATE DEALLOCATE DECLARE
    DELETE DETACH DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT INSERT LISTEN LOCK MERGE MOVE NOTIFY PRAGMA PREPARE
    REFRESH REINDEX RELEASE REPLACE RESET REVOKE ROLLBACK SAVEPOINT SELECT SET SHOW START TABLE TRUNCATE UNLISTEN UPDATE
    VACUUM VALUES WITH""".split()  # noqa: SIM905
)
_FIRST_WORD = re.compile(r"(?:[\s(]++|--[^\n]*+|/\*.*?\*/)*+([A-Za-z]*)", re.DOTALL)
_ROUTINE = frozenset({"", "BEGIN", "ROLLBACK"})
_QUOTED = r"""(?:E?'(?P<a>(?:[^']|'')*+)'|"(?P<b>[^"]*+)"|\$\$(?P<c>[^$]*+)\$\$)"""
_PASSWORDS = [
    # A role's or a user mapping's, and an encrypted SQLite file's key.
    re.compile(rf"(?:\bpassword\s++|\bpragma\s++(?:\w++\.)?(?:hex)?(?:re)?key\s*+[=(]\s*+){_QUOTED}", re.IGNORECASE),
    # In a connection string, inside a literal.
    re.compile(r"""[ '?&]password=(?:''(?P<a>[^']++)''|(?P<b>[^\s'"&%$?:][^\s'"&]*+))""", re.IGNORECASE),
    re.compile(r"""://[^\s/:@'"]*+:(?P<a>[^\s/@'"]++)@"""),
]
_PASSWORD_PARAMETER = re.compile(r"\bpassword\s++(?:%[s(]|\$\d)|\bdblink\w*+\s*+\(", re.IGNORECASE)
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})

Unwrap = Callable[[object], Value]
"""Takes a parameter out of a driver's wrapper, such as `Json`."""


class Errors:
    """Saves and restores what a driver's exceptions hold beyond their arguments and attributes."""

    def describe(self, error: BaseException) -> Answer | None:
        return None

    def restore(self, error: BaseException, output: Answer) -> BaseException:
        return error


@dataclass(slots=True)
class Request:
    kind: Literal["sql", "redis"]
    name: str
    address: Address
    input: Callable[[], Value] = field(repr=False)
    """Called only for a step, so a call outside any run does not pay for it."""
    errors: Errors
    text: str = field(default="", repr=False)
    """The statement."""
    sets: "ParameterSets | None" = None

    @property
    def is_routine(self) -> bool:
        """Drivers and pools send these by themselves, at times that a replay cannot repeat. They are no steps."""
        return self.kind == "sql" and len(self.text) < 12 and self.text.strip("; \n").upper() in _ROUTINE

    def continued(self, name: str = "FETCH") -> "Request":
        """For more of the statement's rows."""
        return statement(self.address, self.text, None, self.errors, name=name)


class ParameterSets:
    """Those of an `executemany`. An iterator is passed on as the driver asks, so that it is never held in memory."""

    def __init__(self, given: Iterable[object]) -> None:
        self._given, self._scope = given, current()
        self.listed = given if isinstance(given, Sequence) else None
        self.count = len(self.listed or ())
        self.raised: BaseException | None = None
        """The iterator's own error, which is no answer of the database's."""

    def for_driver(self) -> Iterable[Value]:
        is_lazy = self.listed is None and self._scope is not None and isinstance(self._given, Iterable)
        return self._lazily() if is_lazy else self._given

    def drain(self) -> None:
        """In a replay, where the iterator is the user's code and has to be executed."""
        for _ in self._lazily() if self.listed is None else ():
            pass

    def _lazily(self) -> Iterator[object]:
        items = iter(self._given)
        while True:
            try:
                # What the iterator asks of the world is no part of this statement.
                with entered(self._scope):
                    item = next(items)
            except StopIteration:
                return
            except BaseException as error:
                self.raised = error
                raise
            self.count += 1
            yield item


def _as_it_is(value: object) -> Value:
    return value


def statement(
    address: Address,
    text: str,
    parameters: object,
    errors: Errors,
    unwrap: Unwrap = _as_it_is,
    *,
    name: str | None = None,
) -> Request:
    sets = parameters if isinstance(parameters, ParameterSets) else None

    def input() -> StatementInput:
        if sets is None:
            plain = _plain(parameters, unwrap)
        else:
            plain = sets.listed and [
                _plain(sets.listed[n], unwrap) for n in range(min(sets.count, MOST_PARAMETER_SETS))
            ]
        lowered = text.lower()
        if "password" in lowered or "pragma" in lowered or "dblink" in lowered or "://" in lowered:
            return _without_passwords(text, plain)
        return {"statement": text, "parameters": plain}

    return Request("sql", name or _verb(text[:2000]), address, input, errors, text, sets)


@functools.lru_cache(maxsize=512)
def _verb(text: str) -> str:
    """A model may write anything as a statement, and a step's name is not sealed. So it is a known word."""
    match = _FIRST_WORD.match(text)
    word = match[1].upper() if match else ""
    return word if word in _VERBS else "statement"


def _plain(parameters: object, unwrap: Unwrap) -> Value:
    def one(value: object) -> Value:
        if type(value) in _PLAIN:
            return value
        if type(value) is list:
            return list(map(one, value))
        plain = plain_cell(unwrap(value))
        if isinstance(plain, bytearray | memoryview):
            return bytes(plain)
        # A replay has no need of a parameter, so one that cannot be stored does not make the run incomplete.
        return plain if has_stored_form(plain) else snapshot(plain)

    if isinstance(parameters, list | tuple):
        return list(map(one, parameters)) or None
    if isinstance(parameters, Mapping):
        return {name: one(value) for name, value in parameters.items()} or None
    return list(map(one, parameters)) if isinstance(parameters, Sequence) else one(parameters)


def removed(secret: object) -> str:
    """The dummy for a password. The run remembers it, since an error may quote it."""
    if (scope := current()) and isinstance(secret, str | bytes):
        scope.handler.scrubber.remember(secret if isinstance(secret, str) else secret.decode(errors="replace"))
    return REMOVED


def _without_passwords(text: str, parameters: Value) -> StatementInput:
    def cut(match: re.Match[str]) -> str:
        start, end = match.span(match.lastgroup or 0)
        return match.string[match.start() : start] + removed(match.string[start:end]) + match.string[end : match.end()]

    def cut_all(text: str) -> str:
        for pattern in _PASSWORDS:
            text = pattern.sub(cut, text)
        return text

    def parameter(value: Value) -> Value:
        if not isinstance(value, str):
            return value
        return cut_all(f" {value}")[1:] if "dblink" in text.lower() else removed(value)

    if _PASSWORD_PARAMETER.search(text) and isinstance(parameters, dict):
        parameters = {name: parameter(value) for name, value in parameters.items()}
    elif _PASSWORD_PARAMETER.search(text) and isinstance(parameters, list):
        parameters = list(map(parameter, parameters))
    return {"statement": cut_all(text), "parameters": parameters}
