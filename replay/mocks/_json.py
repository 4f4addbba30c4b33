"""Masks JSON and JSON Lines token by token, so that layout, repeated keys and syntax errors stay."""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from json.encoder import encode_basestring, encode_basestring_ascii

from ...schemas._values import Value, jsonable
from ._cells import Quote, Text
from ._columns import Column
from ._masker import Masker

_TOKEN = re.compile(r'([\s,:]*+)(?:(")((?:[^"\\\n]++|\\.?)*+)("?)(\s*+:)?|([{}\[\]]|[^\s,:"{}\[\]]++)|\Z)')
_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_CONSTANTS = frozenset(("null", "NaN", "Infinity", "-Infinity"))
_DEEPEST = 100
_NESTED = 8

Hole = tuple[str, str, Column, str, Quote, Hashable, tuple[str, ...]]
"""What stays before a scalar; then its kind, column, text, quoting, record and keys."""


def is_json(text: str) -> bool:
    """Whether it is an object or an array, or lines of them."""
    if text[:20].lstrip()[:1] not in ("{", "[") or text[-20:].rstrip()[-1:] not in ("}", "]"):
        return False
    for document in (text, text.partition("\n")[0]):
        try:
            json.loads(document, parse_int=len, strict=False)
        except (ValueError, RecursionError):
            continue
        return True
    return False


def _quote(value: Value) -> str:
    if type(value) is str:
        return encode_basestring(value)
    return json.dumps(jsonable(value), ensure_ascii=False)


def _quote_ascii(value: Value) -> str:
    return encode_basestring_ascii(value) if type(value) is str else json.dumps(jsonable(value))


def _quote_key(value: Value) -> str:
    return encode_basestring(str(value))


def _quote_raw(value: Value) -> str:
    return f'"{value}"'


def _escape(text: str) -> str:
    return encode_basestring(text)[1:-1]


def _tokens(pieces: Iterable[str]) -> Iterator[list[tuple[str, ...]]]:
    held, wanted = "", 0
    for piece in pieces:
        held += piece
        if len(held) >= wanted:
            tokens = _TOKEN.findall(held)
            # The last ones may be cut short. Waiting for twice as much keeps a very long string linear.
            held = "".join(map("".join, tokens[-3:]))
            wanted = 2 * len(held)
            yield tokens[:-3]
    yield _TOKEN.findall(held)


def _holes(pieces: Iterable[str], root: Column, masker: Masker, keys: tuple[str, ...]) -> Iterator[list[Hole]]:
    stack: list[tuple[Column, Column, Hashable, tuple[str, ...], tuple[str, ...], int]] = []
    position = -1  # In a row: a list inside a list.
    parent = column = root
    record, outer, named = masker.new_record(), keys, masker.named
    for tokens in _tokens(pieces):
        holes: list[Hole] = []
        before, add = "", holes.append
        for gap, opened, text, closed, colon, bare in tokens:
            before += gap
            if position >= 0 and "," in gap:
                position += 1
                column = parent.position(position)
            if opened:
                quote = _quote
                if "\\" in text:
                    try:
                        quote = _quote_ascii if text.isascii() else _quote
                        text = json.loads(f'"{text}"', strict=False)
                    except ValueError:
                        quote = _quote_raw
                elif not text.isprintable() and min(text) < " ":
                    quote = _quote_raw
                if not closed:
                    add((before + '"', "cut", parent.items(), text, quote, record, keys))
                elif not colon:
                    add(
                        (
                            before,
                            "json" if text[:1] in "{[" and is_json(text) else "",
                            column,
                            text,
                            quote,
                            record,
                            keys,
                        )
                    )
                elif found := named(parent, text):
                    column, keys = found, outer
                    before += quote(text) + colon
                    continue
                else:
                    quote = _quote_key if quote is _quote else quote
                    add((before, "key", parent, text, quote, record, outer))
                    column, keys = parent.under(text), (*outer, text)
                before = colon
            elif bare in "{}[]":
                before += bare
                if bare == "{" or bare == "[":
                    stack.append((parent, column, record, outer, keys, position))
                    if len(stack) < _DEEPEST:
                        parent, outer, position = column, keys, -1
                        if bare == "{":
                            record = masker.new_record()
                        elif column.listed:
                            record, column, position = masker.new_record(), column.position(0), 0
                        else:
                            column = column.items()
                elif bare and stack:
                    parent, column, record, outer, keys, position = stack.pop()
            elif bare in _CONSTANTS:
                before += bare
            else:
                scalar = _SCALAR.fullmatch(bare)
                if scalar and scalar[1] and scalar[1][1].isdigit():
                    # Without its sign, an exponent would make the number look like an identifier.
                    bare = f"{bare[: scalar.start(1) + 1]}+{scalar[1][1:]}"
                add((before, "bare" if scalar else "stray", column, bare, _quote, record, keys))
                before = ""
        add((before, "end", root, "", _quote, record, keys))
        yield holes


def _note(holes: list[Hole], masker: Masker, depth: int) -> None:
    note, source = masker.survey.note, masker.source
    for _, kind, column, text, _, _, keys in holes:
        if kind == "json" and depth < _NESTED:
            json_text(text, column, masker, keys, depth + 1)
        else:
            note(column.masked_keys() if kind == "key" else column, text, source)


def _fill(holes: list[Hole], masker: Masker, out: Text, depth: int) -> None:
    append, put = out.parts.append, masker.put
    for before, kind, column, text, quote, record, keys in holes:
        append(before)
        if not kind:
            put(out, column, text, quote, record, keys)
        elif kind == "bare" or (kind == "json" and depth >= _NESTED):
            put(out, column, text, quote, record, keys, kind == "bare")
        elif kind == "key":
            column.relabel(text, put(out, column.masked_keys(), text, quote, record, keys))
        elif kind == "json":
            append('"')
            out.embed(nested_json(text, column, masker, keys, depth + 1), _escape)
            append('"')
        elif kind == "cut":
            append(quote(masker.pen.value(text))[1:-1])
        elif kind == "stray":
            append(masker.pen.value(text))


def mask_json(pieces: Iterable[str], root: Column, masker: Masker, out: Text) -> Iterator[None]:
    """Write to `out`, pausing after each piece."""
    for holes in _holes(pieces, root, masker, ()):
        if masker.survey.open:
            _note(holes, masker, 0)
        else:
            _fill(holes, masker, out, 0)
        yield


def nested_json(text: str, root: Column, masker: Masker, keys: tuple[str, ...] = (), depth: int = 0) -> Text:
    """JSON inside a string. It is embedded at once, so its cells cannot wait."""
    plain, masker.plain = masker.plain, False
    out = json_text(text, root, masker, keys, depth)
    masker.plain = plain
    return out


def json_text(text: str, root: Column, masker: Masker, keys: tuple[str, ...] = (), depth: int = 0) -> Text:
    out, parsed = Text(), masker.shared.parsed
    holes = parsed.pop((root, text, keys), None) or [
        hole for holes in _holes([text], root, masker, keys) for hole in holes
    ]
    if masker.survey.open:
        parsed[root, text, keys] = holes
        _note(holes, masker, depth)
    else:
        _fill(holes, masker, out, depth)
    return out
