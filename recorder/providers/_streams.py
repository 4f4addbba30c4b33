"""How a streamed reply's events are laid out as bytes."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from ...schemas import Foreign
from ._wire import parsed


@dataclass(frozen=True)
class StreamFormat:
    content_type: str
    read: Callable[[bytes], list[Foreign]]
    """The events in a stream, which may be cut off anywhere."""
    write: Callable[[Foreign], bytes]
    """The bytes of one event."""
    event_endings: tuple[bytes, ...] = (b"",)
    """What the bytes of an event can end with. By default anything, as in a binary format."""


def read_events(data: bytes) -> list[Foreign]:
    """The data of each server-sent event: the value if it is JSON, or else the text."""
    import httpx2

    # The added blank line ends a last event that the server, or a client that left, did not end.
    response = httpx2.Response(
        200, headers={"content-type": "text/event-stream"}, content=data + b"\n\n", request=httpx2.Request("POST", "/")
    )
    return [parsed(event.data) for event in httpx2.EventSource(response, max_event_size=None) if event.data]


def write_event(event: Foreign) -> bytes:
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


SERVER_SENT_EVENTS = StreamFormat("text/event-stream", read_events, write_event, (b"\n\n", b"\r\n\r\n"))
