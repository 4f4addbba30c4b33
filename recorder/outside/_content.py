"""What a step does with a body or a program's output, which can be of any size."""

from typing import NoReturn

from ..credentials import Scrubber
from ..seam import Call, Scope

LARGEST_CONTENT = 32 * 2**20
"""In bytes. More than this reaches the agent as usual, and is not stored."""


def stored(content: bytes | str, scrubber: Scrubber) -> bytes | str:
    """As text where it is text, and without credentials."""
    if isinstance(content, str):
        return scrubber.text(content)
    try:
        return scrubber.text(content.decode())
    except UnicodeDecodeError:
        return scrubber.data(content)


def note_too_large(call: Call, what: str) -> None:
    call.handler.note_gap(call.step_id, f"{what} of more than {LARGEST_CONTENT >> 20} MiB is not stored")


def ask_for_the_rest(call: Call) -> NoReturn:
    """Replayed code wants more of a result than was stored. That ends the replay, as any unrecorded call does."""
    Scope(call.handler, call).begin(call.kind, f"{call.name}, beyond what was stored")
    raise AssertionError("a replay ends at a call that the recording lacks")
