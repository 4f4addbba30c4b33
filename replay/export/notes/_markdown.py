"""A note as Markdown, in which no text becomes a link, an image or HTML."""

import re

from ._blocks import Block, Bullets, Callout, Facts, Heading, Paragraph, Table, Verbatim, spans, visible

# Entities work in every Markdown dialect, while backslash escapes for these characters do not.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&#124;", "~": "&#126;", "$": "&#36;", "=": "&#61;"}
_MARKUP = re.compile(r"[&<>|~$\\`*\[\]#{]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=[0-9])[.)](?=\s|$)", re.MULTILINE)


def to_markdown(blocks: list[Block]) -> str:
    return "".join(_block(block) + "\n\n" for block in blocks)


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _piece(text: str, code: bool, in_table: bool) -> str:
    # Markdown splits a table row at `|` even inside code, so such text is escaped instead.
    if code and not (in_table and "|" in text):
        ticks, pad = _ticks(text, 1), " " * ("`" in text)
        return f"{ticks}{pad}{text}{pad}{ticks}"

    def escaped(found: re.Match[str]) -> str:
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()] if found[0] in ".)" else "0"
        return _ENTITIES.get(found[0]) or "\\" * before.isdecimal() + found[0]

    text = re.sub(r"\n[ \t]+", "\n", text)
    return _MARKUP.sub(escaped, text).replace("\n", " " if in_table else "  \n")


def _inline(text: str, in_table: bool = False) -> str:
    return "".join(_piece(piece, code, in_table) for piece, code in spans(text))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(_inline(cell, in_table=True) for cell in cells)} |"


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {_inline(text)}"
        case Paragraph(text):
            return _inline(text)
        case Callout(lead, text):
            return f"> **{_inline(lead)}** {_inline(text)}".rstrip()
        case Bullets(items):
            return "\n".join(f"- {_inline(item)}" for item in items)
        case Facts(rows):
            return "\n".join(f"- **{_inline(name)}:** {_inline(value)}" for name, value in rows)
        case Table(columns, rows):
            return "\n".join([_row(columns), "|---" * len(columns) + "|", *map(_row, rows)])
        case Verbatim(label, text):
            fence = _ticks(text, 3)
            return f"*{_inline(label)}*\n\n{fence}text\n{visible(text)}\n{fence}"
