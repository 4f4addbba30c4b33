"""Reads what a Jinja template tests. Its prose is output, which no value is compared with."""

from ._findings import Findings

_SEARCHING = ("startswith", "endswith", "split", "partition", "replace", "removeprefix", "removesuffix", "find")


def is_template(text: str) -> bool:
    return ("{%" in text and "%}" in text) or ("{{" in text and "}}" in text)


def read_template(text: str, found: Findings) -> None:
    """By tokens, so that tags from extensions and Django's templates are read too."""
    from jinja2 import Environment, TemplateSyntaxError

    try:
        tokens = list(Environment().lexer.tokenize(text))
    except (TemplateSyntaxError, ValueError):
        return
    # Strings are left blank here, so that one is never taken for an operator.
    marks = ["", "", *(str(token.value) if token.type != "string" else "" for token in tokens), "", ""]
    for at, token in enumerate(tokens):
        before, after = marks[at : at + 2], marks[at + 3 : at + 5]
        if token.type == "string":
            found.add_text(token.value)
            if after[0] == "in" or after == ["not", "in"] or (before[0] in _SEARCHING and before[1] == "("):
                found.add_fragment(token.value)
        elif isinstance(token.value, int | float):
            follows_value = at > 1 and tokens[at - 2].type in ("name", "integer", "float", "rparen", "rbracket")
            is_negative = before[1] == "-" and (not follows_value or before[0] in ("if", "elif", "else", "and", "or"))
            found.add_number(-token.value if is_negative else token.value)
