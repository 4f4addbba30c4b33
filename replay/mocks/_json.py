"""Masks JSON and JSON Lines token by token, so that layout, repeated keys and syntax errors stay."""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from json.encoder import encode_basestring, encode_basestring_ascii

from ...schemas import Value, jsonable
from ._cells import Quote, Text
from ._columns import Column
from ._masker import SHORT, Hole, Masker

_UNESCAPED = r'[^"\\\x00-\x1f]'
_BARE = r'[^\s,:"{}\[\]]'
_STRING = re.compile(r'"((?:[^"\\\n]++|\\.?)*+)("?)(\s*+:)?')
# What leads up to a value, with the key in it; then the value: an ordinary string, an ordinary number, or any other.
_TOKEN = re.compile(
    rf'([\s,:]*+(?:"({_UNESCAPED}++)"\s*+:[\s,:]*+)?+)(?:"(?![{{\[])({_UNESCAPED}++)"(?!\s*+:)'
    rf"|(-?+(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?+|true|false)(?!{_BARE})"
    rf'|([{{}}\[\]]|"(?:[^"\\\n]++|\\.?)*+"?+(?:\s*+:)?+|{_BARE}++)|\Z)'
)
_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_CONSTANTS = frozenset(("null", "NaN", "Infinity", "-Infinity"))
_CHECKER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_DEEPEST = 100
_NESTED = 8


def is_json(text: str) -> bool:
    """Whether it is an object or an array, or lines of them."""
    if text[:20].lstrip()[:1] not in ("{", "[") or text[-20:].rstrip()[-1:] not in ("}", "]"):
        return False
    return _parses(text) or _parses(text.partition("\n")[0])


def _parses(text: str) -> bool:
    try:
        _CHECKER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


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
            held = "".join(lead + (text and f'"{text}"') + bare + other for lead, _, text, bare, other in tokens[-3:])
            wanted = 2 * len(held)
            yield tokens[:-3]
    yield _TOKEN.findall(held)


def _holes(
    batches: Iterable[list[tuple[str, ...]]], root: Column, masker: Masker, keys: tuple[str, ...]
) -> Iterator[list[Hole]]:
    stack: list[tuple[Column, Column, Hashable, tuple[str, ...], tuple[str, ...], int]] = []
    position = -1  # In a row: a list inside a list.
    parent = column = root
    new_record, named = masker.new_record, masker.named
    record, outer = new_record(), keys
    for tokens in batches:
        holes: list[Hole] = []
        before, add = "", holes.append
        for lead, key, text, bare, other in tokens:
            if key:
                if found := parent.children.get((key,)) or named(parent, key):
                    column, keys = found, outer
                else:
                    add((before + lead[: lead.index('"')], "key", parent, key, _quote_key, record, outer))
                    column, keys = parent.under(key), (*outer, key)
                    before, lead = "", lead[lead.rindex('"') + 1 :]
            elif position >= 0 and "," in lead:
                position += 1
                column = parent.position(position)
            if text:
                add((before + lead, "", column, text, _quote, record, keys))
                before = ""
            elif bare:
                add((before + lead, "bare", column, bare, _quote, record, keys))
                before = ""
            elif other == "{" or other == "[":
                before += lead + other
                stack.append((parent, column, record, outer, keys, position))
                if len(stack) < _DEEPEST:
                    parent, outer, position = column, keys, -1
                    if other == "{":
                        record = new_record()
                    elif column.listed:
                        record, column, position = new_record(), column.position(0), 0
                    else:
                        column = column.items()
            elif other == "}" or other == "]":
                before += lead + other
                if stack:
                    parent, column, record, outer, keys, position = stack.pop()
            elif not other or other in _CONSTANTS:
                before += lead + other
            elif string := _STRING.match(other):
                (text, quote), closed, colon = _unescaped(string[1]), string[2], string[3] or ""
                before += lead
                if not closed:
                    add((before + '"', "cut", parent.items(), text, quote, record, keys))
                elif not colon:
                    add((before, "json" * (text[:1] in "{[" and is_json(text)), column, text, quote, record, keys))
                elif found := named(parent, text):
                    column, keys = found, outer
                    before += quote(text) + colon
                    continue
                else:
                    add((before, "key", parent, text, _quote_key if quote is _quote else quote, record, outer))
                    column, keys = parent.under(text), (*outer, text)
                before = colon
            else:
                scalar = _SCALAR.fullmatch(other)
                if scalar and scalar[1] and scalar[1][1].isdigit():
                    # Without its sign, an exponent would make the number look like an identifier.
                    other = f"{other[: scalar.start(1) + 1]}+{scalar[1][1:]}"
                add((before + lead, "bare" if scalar else "stray", column, other, _quote, record, keys))
                before = ""
        add((before, "end", root, "", _quote, record, keys))
        yield holes


def _unescaped(text: str) -> tuple[str, Quote]:
    """A string's content, and how to write its mock as it was written."""
    if "\\" in text:
        try:
            return json.loads(f'"{text}"', strict=False), _quote_ascii if text.isascii() else _quote
        except ValueError:
            return text, _quote_raw
    return text, _quote_raw if not text.isprintable() and min(text) < " " else _quote


def _note(holes: list[Hole], masker: Masker, depth: int) -> None:
    values: list[tuple[Column, str]] = []
    for _, kind, column, text, _, _, keys in holes:
        if kind == "json" and depth < _NESTED:
            json_text(text, column, masker, keys, depth + 1)
        else:
            values.append((column.masked_keys() if kind == "key" else column, text))
    masker.survey.note(values, masker.source)


def _fill(holes: list[Hole], masker: Masker, out: Text, depth: int) -> None:
    parts, mask, put = out.parts, masker.mask, masker.put
    waiting, ruled, texts = masker.waiting(out), masker.ruled, masker.texts
    for hole in holes:
        before, kind, column, text, quote, record, keys = hole
        parts.append(before)
        if not kind or kind == "bare":
            if waiting is None or len(text) > SHORT or text in texts or column.label in ruled:
                put(out, column, text, quote, record, keys, kind == "bare")
            else:
                mock = mask(column, text)
                waiting.append((len(parts), hole, mock))
                parts.append(mock if kind else encode_basestring(mock) if quote is _quote else quote(mock))
        elif kind == "key":
            names = column.masked_keys()
            if waiting is None or len(text) > SHORT or text in texts or names.label in ruled:
                mock = put(out, names, text, quote, record, keys)
            else:
                mock = mask(names, text)
                waiting.append((len(parts), ("", "", names, text, quote, record, keys), mock))
                parts.append(encode_basestring(mock) if quote is _quote_key else quote(mock))
            column.relabel(text, mock)
        elif kind == "json" and depth >= _NESTED:
            put(out, column, text, quote, record, keys)
        elif kind == "json":
            parts.append('"')
            out.embed(nested_json(text, column, masker, keys, depth + 1), _escape)
            parts.append('"')
        elif kind == "cut":
            parts.append(quote(masker.pen.value(text))[1:-1])
        elif kind == "stray":
            parts.append(masker.pen.value(text))


def mask_json(pieces: Iterable[str], root: Column, masker: Masker, out: Text) -> Iterator[None]:
    """Write to `out`, pausing after each piece."""
    for holes in _holes(_tokens(pieces), root, masker, ()):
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
    holes = parsed.pop((root, text, keys), None) or next(_holes([_TOKEN.findall(text)], root, masker, keys))
    if masker.survey.open:
        parsed[root, text, keys] = holes
        _note(holes, masker, depth)
    else:
        _fill(holes, masker, out, depth)
    return out
