"""Rebuilds a response from its step. In a twin the headers and the body are mocks, so the framing is made anew."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ....schemas import Step, Value, jsonable
from ...seam import Call
from .. import ask_for_the_rest
from ._bodies import encoded
from ._exchange import REASONS, has_no_body

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(repr=False)
class Answer:
    status: int
    reason: str
    headers: list[tuple[str, str]]
    body: bytes
    whole: bool
    interrupt: Callable[[], object] | None
    """Call this when the code reads past a body that is not whole. It raises. None if the server just hung up."""

    def wire(self) -> bytes:
        """As HTTP/1.1."""
        lines = [f"HTTP/1.1 {self.status} {self.reason}", *map(": ".join, self.headers), "", ""]
        body = self.body
        if ("transfer-encoding", "chunked") in self.headers:
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + (b"0\r\n\r\n" if self.whole else b"")
        return "\r\n".join(lines).encode("latin-1", "replace") + body


def answer_of(call: Call, step: Step) -> Answer:
    """Raises the recorded exception if no response came."""
    output, protocol = call.handler.revive(step.output), step.meta.get("protocol", {})
    if not isinstance(output, dict):
        call.handler.result(step)
        ask_for_the_rest(call)
    status: int = protocol.get("status") or output.get("status", 200)
    headers = {str(name).lower(): str(value) for name, value in (output.get("headers") or {}).items()}
    body = _bytes(output.get("body"))
    if (content_type := protocol.get("content_type")) and content_type not in headers.get("content-type", "").lower():
        headers["content-type"] = (
            "application/mock+json" if content_type == "+json" else f"{content_type}; charset=utf-8"
        )
    if protocol.get("location") and not _is_followable(headers.get("location")):
        headers["location"] = "/"
    if encoding := protocol.get("encoding"):
        headers["content-encoding"], body = encoding, encoded(body, encoding)
    declared = headers.pop("content-length", "")
    length = int(declared) if declared.isdecimal() else 0
    if has_no_body(call.name, status):
        body = b""
        headers |= {"content-length": str(length)} if declared else {}
    elif protocol.get("stream"):
        headers["transfer-encoding"] = "chunked"
    else:
        headers["content-length"] = str(max(length, len(body) + 1) if step.partial else len(body))
    pairs = [(name, line) for name, value in headers.items() if _NAME.fullmatch(name) for line in value.split("\n")]
    reason = step.meta["wire"]["reason"] if "wire" in step.meta else REASONS.get(status, "")

    def interrupt() -> None:
        call.handler.result(step)
        ask_for_the_rest(call)

    return Answer(status, reason, pairs, body, not step.partial, None if protocol.get("cut") else interrupt)


def _is_followable(location: str | None) -> bool:
    """A mock may have a scheme or a port that no client takes."""
    try:
        parts = urlsplit(location or "")
        return bool(location) and parts.scheme in ("", "http", "https") and parts.port != 0
    except ValueError:
        return False


def _bytes(body: Value) -> bytes:
    if isinstance(body, bytes):
        return body
    # `replay --set` may give a body as JSON.
    text = "" if body is None else body if isinstance(body, str) else json.dumps(jsonable(body))
    return text.encode("utf-8", "replace")
