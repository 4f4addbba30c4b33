"""When a tool that did not raise has still failed."""

import json
import re
from collections.abc import Mapping

from ._steps import NON_ZERO_EXIT, RETURNED_ERROR, Failure
from ._values import jsonable, snapshot

_LEADING_ERROR = re.compile(r"\s*(?:Error|ERROR)\b|\s*error:")
_ERROR_KEYS = re.compile(r'"(?:error|isError|is_error|returncode|exit_code)"')


def _field(result: object, *names: str) -> object:
    for name in names:
        found = result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)
        if found is not None and not callable(found):
            return found
    return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(jsonable(snapshot(value)), ensure_ascii=False)


def returned_failure(result: object) -> tuple[Failure | None, int | None]:
    """The failure that a tool's result reports, if any, and its exit code, if it has one."""
    if isinstance(result, str):
        if _LEADING_ERROR.match(result):
            return Failure(type=RETURNED_ERROR, message=result), None
        if not (result.lstrip()[:1] == "{" and _ERROR_KEYS.search(result)):
            return None, None
        try:
            result = json.loads(result)
        except (ValueError, RecursionError):
            return None, None
    if result is None or isinstance(result, int | float | list | bytes):
        return None, None
    code = _field(result, "returncode", "exit_code")
    code = code if type(code) is int and abs(code) < 2**32 else None
    if code:
        return Failure(type=NON_ZERO_EXIT, message=f"exit code {code}"), code
    error = _field(result, "error")
    # A number under `error` is more often a measurement than a failure.
    if error is True or isinstance(error, BaseException) or (isinstance(error, str | Mapping | list) and error):
        text = str(error) if isinstance(error, BaseException) else as_text(error)
        return Failure(type=RETURNED_ERROR, message=text), code
    if _field(result, "isError", "is_error") is True:
        return Failure(type=RETURNED_ERROR, message=as_text(_field(result, "content") or "")), code
    return None, code
