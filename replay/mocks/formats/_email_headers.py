"""The headers of an e-mail, as leaves and back. How a text was encoded stays with its class."""

import email.base64mime
import email.errors
import email.header
import email.quoprimime
import email.utils
import functools
import re
from collections.abc import Iterable, Iterator

from ....schemas import Value
from ._shapes import as_fields, as_items, as_text, is_charset
from ._tree import Names, Parts

_ADDRESSED = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc", "Delivered-To")
_OTHERS = """Date Subject Message-ID In-Reply-To References Received Return-Path Comments Keywords Content-ID
    Content-Description Content-Language List-Id List-Unsubscribe Precedence Auto-Submitted Importance DKIM-Signature
    Authentication-Results Received-SPF Thread-Topic Thread-Index User-Agent X-Mailer X-Priority Reporting-MTA
    Final-Recipient Action Status Diagnostic-Code"""
_WELL_KNOWN = {name.lower(): name for name in (*_ADDRESSED, *_OTHERS.split())}
_DIALECT = ("content-type", "content-transfer-encoding", "content-disposition", "content-length", "mime-version")
_ENCODED_WORD = re.compile(r"=\?([^?\s]+)\?([BbQq])\?[^?]*\?=")
_PRINTABLE = re.compile(r"[ -~\t]*+(?:\n[ \t]++[!-~][ -~\t]*+)*+")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]|\n(?![ \t]+\S)")


class Unencoded(str):
    """Has bytes above ASCII as they are, which the standard does not allow."""


class Quoted(str):
    """A person's name in quotes."""


class EncodedWord(str):
    """Written as `=?charset?B?...?=`."""

    charset = "utf-8"
    method = "B"


@functools.cache
def _encoded_word(charset: str, method: str) -> type[EncodedWord]:
    return type("EncodedWord", (EncodedWord,), {"charset": charset, "method": method})


def read_headers(headers: Iterable[tuple[str, str]]) -> Parts:
    found: dict[str, list[str]] = {}
    for name, raw in headers:
        if name.lower() not in _DIALECT:
            found.setdefault(_WELL_KNOWN.get(name.lower(), name), []).append(raw)
    known, others = Parts(), Names()
    for name, values in found.items():
        if name in _ADDRESSED:
            known[name] = tuple(map(_addresses, values)) if values[1:] else _addresses(values[0])
        else:
            texts = list(map(header_leaf, values))
            (known if name.lower() in _WELL_KNOWN else others)[name] = texts if texts[1:] else texts[0]
    return Parts({"headers": known, "other headers": others})


def header_leaf(raw: str) -> str:
    raw = raw.replace("\r\n", "\n")
    if not raw.isascii():
        return Unencoded(raw.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape"))
    if (word := _ENCODED_WORD.search(raw)) and is_charset(word[1]):
        try:
            return _encoded_word(word[1], word[2])(email.header.make_header(email.header.decode_header(raw)))
        except (LookupError, UnicodeError, email.errors.MessageError):
            pass  # A word that cannot be decoded may be the bug, so it stays a text that looks like one.
    return raw


def _addresses(raw: str) -> Value:
    """A name and an address for each person. Groups, comments and malformed lists stay one text."""
    pairs = email.utils.getaddresses([raw])
    if not pairs or "(" in raw or ";" in raw or not all("@" in address for _, address in pairs):
        return header_leaf(raw)
    people = []
    for name, address in pairs:
        leaf = header_leaf(name)
        quoted = type(leaf) is str and f'"{name}"' in raw
        people.append(Parts(name=Quoted(leaf) if quoted else leaf, address=header_leaf(address)))
    return people if people[1:] else people[0]


def header_lines(content: dict[str, Value]) -> Iterator[str]:
    for name, value in as_fields(content.get("headers")).items():
        if name in _ADDRESSED:
            for people in value if isinstance(value, tuple) else [value]:
                yield f"{name}: {', '.join(map(_person, as_items(people)))}"
        else:
            yield from (f"{name}: {header_text(leaf)}" for leaf in as_items(value))
    for name, value in as_fields(content.get("other headers")).items():
        token = re.sub("[^!-9;-~]", "-", as_text(name)) or "X"
        yield from (f"{token}: {header_text(leaf)}" for leaf in as_items(value))


def _person(node: Value) -> str:
    if not isinstance(node, dict):
        return header_text(node)
    name, address = header_text(node.get("name")), header_text(Unencoded(as_text(node.get("address"))))
    if isinstance(node.get("name"), Quoted) or re.search(r'[][\\()<>@,:;"]', name):
        name = f'"{email.utils.quote(name)}"'
    return f"{name} <{address}>" if name else address


def header_text(leaf: Value) -> str:
    """Never more than one header, whatever line breaks the leaf has."""
    text = as_text(leaf)
    if isinstance(leaf, Unencoded):
        return _CONTROLS.sub(" ", text)
    if not isinstance(leaf, EncodedWord) and _PRINTABLE.fullmatch(text):
        return text
    word = leaf if isinstance(leaf, EncodedWord) else EncodedWord()
    encode = email.base64mime.header_encode if word.method in "Bb" else email.quoprimime.header_encode
    encoded = encode(_CONTROLS.sub(" ", text.replace("\n", " ")).encode(word.charset, "replace"), word.charset)
    return encoded.replace(f"?{word.method.lower()}?", f"?{word.method}?", 1)


def parameter(name: str, leaf: Value) -> str:
    """Such as a file name, to go after a content type or a disposition."""
    if leaf is None:
        return ""
    if isinstance(leaf, EncodedWord | Unencoded) or _PRINTABLE.fullmatch(as_text(leaf)):
        return f'; {name}="{email.utils.quote(header_text(leaf))}"'
    return f"; {name}*={email.utils.encode_rfc2231(as_text(leaf).encode(errors='replace').decode(), 'utf-8')}"
