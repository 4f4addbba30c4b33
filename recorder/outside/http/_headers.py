"""Which headers a step keeps. Names are in lower case, and a name that comes twice has a line for each value."""

import functools
import re
from collections.abc import Iterable
from typing import Literal

from ...credentials import REMOVED, Scrubber, is_credential_header

Pairs = Iterable[tuple[str, str]]

# The client adds these by itself, and most differ from one call to the next, so a replay could not match them.
_CLIENTS_OWN = re.compile(
    r"host|connection|user-agent|accept-encoding|content-(?:length|md5)|transfer-encoding|expect|date|traceparent"
    r"|tracestate|baggage|sentry-trace|b3|x-b3-.*|x-datadog-.*|x-amzn-trace-id|(?:x-)?(?:request|correlation)-id"
    r"|amz-sdk-.*|x-amz-(?:date|content-sha256|checksum-.*|trailer|sdk-.*|decoded-content-length|security-token)"
    r"|cookie|proxy-.*"
)
# These describe the bytes on the wire, which a scrubbed or masked body no longer is.
_OF_THE_WIRE = re.compile(r"connection|keep-alive|transfer-encoding|content-md5|x-amz-crc32|x-amz-checksum-(?!type).*")
_COOKIE_VALUE = re.compile(r"(?<==)[^;]+")


@functools.lru_cache(maxsize=1024)
def _sort(name: str, sent: bool) -> tuple[str, bool, Literal["credential", "address", "plain"]]:
    """The name in lower case, whether it is kept, and what it holds."""
    name = name.lower()
    kept = not (_CLIENTS_OWN if sent else _OF_THE_WIRE).fullmatch(name)
    # A challenge is no secret, and a client needs it in order to ask again.
    if is_credential_header(name) and not name.endswith("-authenticate"):
        return name, kept, "credential"
    return name, kept, "address" if name.endswith(("location", "link", "referer", "refresh", "url")) else "plain"


def stored_headers(pairs: Pairs, scrubber: Scrubber, *, sent: bool) -> dict[str, str]:
    headers: dict[str, str] = {}
    for given, value in pairs:
        name, kept, holds = _sort(given, sent)
        if holds == "credential" and value:
            scrubber.remember_header(name, value)
            value = _without_secret(name, value)
        elif holds == "address":
            value = scrubber.text(value)
        if kept and value != "*/*":
            headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return headers


def _without_secret(name: str, value: str) -> str:
    if name != "set-cookie":
        return REMOVED
    cookie, semicolon, attributes = value.partition(";")
    return _COOKIE_VALUE.sub(REMOVED, cookie, 1) + semicolon + attributes
