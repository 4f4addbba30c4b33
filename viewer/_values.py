"""Shows a value of any size: its start at once, and the rest a part at a time."""

import json
from collections.abc import Iterator

from ..schemas._values import Instance, Value, jsonable
from ._dom import Child, Node, h
from ._parts import button, copy_button, previous_next
from ._visit import Visit

BRIEF = 3_000
PART = 40_000
_ONE_LINE = 6

Piece = tuple[str, str]
"""A style and its text."""


def pieces(value: Value, indent: str = "\n") -> Iterator[Piece]:
    """Like indented JSON, but lazy, and a string's line ends stay as they are."""
    if isinstance(value, Instance):
        single = value.kind in ("enum", "container")
        yield "", f"{value.name} "
        yield from pieces(next(iter(value.fields.values()), None) if single else value.fields, indent)
    elif isinstance(value, str):
        yield from (("s", '"'), ("s", value), ("s", '"'))
    elif isinstance(value, dict | list | tuple | set | frozenset):
        keyed = isinstance(value, dict)
        short = not keyed and len(value) <= _ONE_LINE and all(isinstance(item, int | float) for item in value)
        inner = "" if short else indent + "  "
        yield "", "{" if keyed else "["
        for number, item in enumerate(value):
            yield "", (", " if short else ",") * bool(number) + inner
            if isinstance(value, dict):
                yield from (("k", f'"{item}"' if isinstance(item, str) else _scalar(item)), ("", ": "))
                item = value[item]
            yield from pieces(item, inner)
        yield "", (indent if value and not short else "") + ("}" if keyed else "]")
    else:
        yield "n", _scalar(value)


def _scalar(value: Value) -> str:
    if isinstance(value, bytes):
        return repr(value)
    plain = jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def window(value: Value, start: int, size: int, *, measure: bool = False) -> tuple[list[Piece], int]:
    """Those characters of a value, and how far it was read: to its end with `measure`, else just past the window."""
    found, position = [], 0
    for style, text in [("", value)] if isinstance(value, str) else pieces(value):
        if position + len(text) > start and position < start + size:
            found.append((style, text[max(0, start - position) : start + size - position]))
        position += len(text)
        if position > start + size and not measure:
            break
    return found, position


def one_line(value: Value, width: int = 80) -> str:
    found, length = window(value, 0, width * 3)
    line = " ".join("".join(text for _, text in found).split())
    return line if len(line) <= width and length <= width * 3 else line[: width - 1] + "…"


def value_view(visit: Visit, slot: str, value: Value, style: str = "code") -> Node:
    """`slot` names this value among those on the page, so that the address can say which one is open."""
    opened = visit.params.get("open") == slot
    part = visit.number("part") if opened else 0
    found, length = window(value, part * PART, PART if opened else BRIEF, measure=opened)
    text = h("pre", (h(f"span.{kind}", text) if kind else text for kind, text in found))
    footer: Child = None
    if opened:
        last = max(0, length - 1) // PART
        before, after = (visit.here(part=n) if 0 <= n <= last else None for n in (min(part - 1, last), part + 1))
        moves = [previous_next(before, after), button("End", visit.here(part=last) if part != last else None)]
        footer = [
            f"Characters {min(length, part * PART + 1):,}–{min(length, (part + 1) * PART):,} of {length:,}",
            h("span.buttons", moves if last else None, button("Show less", visit.here(open=None, part=None))),
        ]
    elif length > BRIEF:
        footer = [f"The first {BRIEF:,} characters", button("Show more", visit.here(open=slot, part=None))]
    return h(f"div.{style}", text, copy_button(), footer and h("div.more", footer), data_copies="")
