"""The fixed wording of an error message, as opposed to what was filled in."""

import ast
import re
import string
import warnings
from collections.abc import Iterable, Iterator

Template = tuple[str, ...]
"""Fixed pieces. Something was filled in between each two."""

_PERCENT = re.compile(r"%(?:\(\w+\))?[-#0 +]*\d*(?:\.\d+)?[a-zA-Z]")
_FILLED_IN = re.compile(r"'[^']*'|\"[^\"]*\"(?!\s*:)|\S*\d\S*")


def parse_sources(sources: Iterable[bytes]) -> list[ast.Module]:
    trees = []
    for source in sources:
        try:
            with warnings.catch_warnings(action="ignore"):
                trees.append(ast.parse(source))
        except (SyntaxError, ValueError, RecursionError):
            continue
    return trees


def template_of(node: ast.AST) -> Template | None:
    """For a string literal, an f-string, or a string built with `+`, `%` or `format`."""
    match node:
        case ast.Constant(value=str(text)):
            return (text,)
        case ast.JoinedStr(values=parts):
            return _joined(template_of(part) for part in parts)
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = [template_of(left), template_of(right)]
            return _joined(sides) if any(sides) else None
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str(text))):
            return tuple(piece.replace("%%", "%") for piece in _PERCENT.split(text))
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
            try:
                fields = list(string.Formatter().parse(text))
            except ValueError:
                return None
            return _joined((fixed,) if name is None else (fixed, "") for fixed, name, _, _ in fields)
    return None


def _joined(parts: Iterable[Template | None]) -> Template:
    pieces = [""]
    for part in parts:
        first, *rest = part or ("", "")
        pieces[-1] += first
        pieces += rest
    return tuple(pieces)


def templates_in(nodes: Iterable[ast.AST]) -> Iterator[Template]:
    for node in nodes:
        for inner in ast.walk(node):
            if (template := template_of(inner)) and any(char.isalpha() for char in "".join(template)):
                yield template


def filled_in(template: Template, message: str) -> list[str] | None:
    """What stands between the fixed pieces, or None if the message is not from this template."""
    if len(template) == 1:
        return [] if message == template[0] else None
    first, *middle, last = template
    at, end, found = len(first), len(message) - len(last), []
    if at > end or not message.startswith(first) or not message.endswith(last):
        return None
    for piece in middle:
        start = message.find(piece, at, end)
        if start < 0:
            return None
        found.append(message[at:start])
        at = start + len(piece)
    return [*found, message[at:end]]


class Wording:
    """Compares messages by the templates in some code."""

    def __init__(self, sources: Iterable[bytes]) -> None:
        self._templates = sorted(set(templates_in(parse_sources(sources))), key=lambda t: (-len("".join(t)), t))

    def same(self, first: str, second: str) -> bool:
        return first == second or self._of(first) == self._of(second)

    def is_the_codes(self, message: str) -> bool:
        """Whether the code has this message's wording, and does not only wrap a library's."""
        found = self._of(message)
        while isinstance(found, tuple) and isinstance(found[0], tuple):
            found = found[1]
        return isinstance(found, tuple) and len("".join(found).split()) > 1

    def _of(self, message: str, depth: int = 0) -> object:
        for template in self._templates:
            if (values := filled_in(template, message)) is not None:
                if len(values) == 1 and len(values[0].split()) > 2 and len(template[0].split()) < 3 and depth < 3:
                    # A wrapper such as f"Error: {error}" says nothing by itself.
                    return template, self._of(values[0], depth + 1)
                return template
        return _FILLED_IN.sub("", message)
