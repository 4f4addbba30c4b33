"""Masks JSON and JSON Lines token by token, so that layout, repeated keys and syntax errors stay."""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from json.encoder import encode_basestring, encode_basestring_ascii

from ...schemas._values import Value, jsonable
from ._cells import Text
from ._columns import Column
from ._masker import Masker

_TOKEN = re.compile(r'([\s,:]*+)(?:(")((?:[^"\\\n]++|\\.?)*+)("?)(\s*+:)?|([{}\[\]]|[^\s,:"{}\[\]]++)|\Z)')
_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_CONSTANTS = frozenset(("null", "NaN", "Infinity", "-Infinity"))
_DEEPEST = 100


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
    return encode_basestring(value) if type(value) is str else json.dumps(jsonable(value), ensure_ascii=False)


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


def mask_json(
    pieces: Iterable[str], root: Column, masker: Masker, out: Text, keys: tuple[str, ...] = (), depth: int = 0
) -> Iterator[None]:
    """Write to `out`, pausing after each piece."""
    append, put = out.parts.append, masker.put
    stack: list[tuple[Column, Column, Hashable, tuple[str, ...], tuple[str, ...]]] = []
    parent = column = root
    record, outer = masker.new_record(), keys
    for tokens in _tokens(pieces):
        for gap, opened, text, closed, colon, bare in tokens:
            append(gap)
            if opened:
                quote = _quote
                if "\\" in text:
                    try:
                        quote = _quote_ascii if text.isascii() else _quote
                        text = json.loads(f'"{text}"', strict=False)
                    except ValueError:
                        quote = _quote_raw
                elif not text.isprintable():
                    quote = _quote_raw if min(text) < " " else _quote
                if not closed:
                    append('"')
                    append(quote(masker.mask(parent.items(), text))[1:-1])
                elif colon:
                    if named := masker.named(parent, text):
                        column, keys = named, outer
                        append(quote(text))
                    else:
                        quote = _quote_key if quote is _quote else quote
                        mock = put(out, parent.masked_keys(), text, quote, record, outer)
                        column, keys = parent.under(text, mock), (*outer, text)
                elif text[:1] in "{[" and depth < 8 and is_json(text):
                    append('"')
                    out.embed(json_text(text, column, masker, keys, depth + 1), _escape)
                    append('"')
                else:
                    put(out, column, text, quote, record, keys)
                if colon:
                    append(colon)
            elif bare == "{" or bare == "[":
                append(bare)
                stack.append((parent, column, record, outer, keys))
                if len(stack) < _DEEPEST:
                    parent, outer = column, keys
                    if bare == "{":
                        record = masker.new_record()
                    else:
                        column = column.items()
            elif bare == "}" or bare == "]":
                append(bare)
                if stack:
                    parent, column, record, outer, keys = stack.pop()
            elif _SCALAR.fullmatch(bare):
                put(out, column, bare, _quote, record, keys, True)
            elif not bare or bare in _CONSTANTS:
                append(bare)
            else:
                append(masker.mask(parent.masked_keys(), bare))
        yield


def json_text(text: str, root: Column, masker: Masker, keys: tuple[str, ...] = (), depth: int = 0) -> Text:
    out = Text()
    for _ in mask_json([text], root, masker, out, keys, depth):
        pass
    return out
