"""Helps a writer take whatever it is given: in a changed tree, any node can be missing or of another type."""

import datetime as dt
import re

from ....schemas import Value

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_text(leaf: Value) -> str:
    if isinstance(leaf, bytes):
        return leaf.decode(errors="replace")
    return "" if leaf is None else leaf.isoformat() if isinstance(leaf, dt.date | dt.time) else str(leaf)


def as_items(node: Value) -> list[Value]:
    return [] if node is None else list(node) if isinstance(node, list | tuple) else [node]


def as_fields(node: Value) -> dict[Value, Value]:
    return node if isinstance(node, dict) else {}


def as_xml(leaf: Value) -> str:
    """Escaped for an element's text. Characters that XML cannot hold are replaced."""
    text = _NOT_IN_XML.sub("\ufffd", as_text(leaf))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")


def as_xml_attribute(leaf: Value) -> str:
    return '"' + as_xml(leaf).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;") + '"'


def is_charset(name: str) -> bool:
    """Whether a declared name is that of a text encoding and says nothing more, so that a writer may hold it."""
    try:
        return bool(re.fullmatch(r"[A-Za-z0-9_-]{2,20}", name) and "a".encode(name))
    except (LookupError, UnicodeError):
        return False
