"""A note as one page, which has no script and fetches nothing."""

from html import escape
from importlib.resources import files

from ._blocks import Block, Bullets, Callout, Facts, Heading, Paragraph, Table, Verbatim, spans, visible
from ._format import Note

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""
_ON_EVERY_SHEET = '@page { @top-center { content: "Masked: the values are mocks"; font: 600 8pt sans-serif; } }\n'


def to_html(note: Note, blocks: list[Block]) -> str:
    style = (files(__package__) / "note.css").read_text("utf-8") + _ON_EVERY_SHEET * note.masked
    title = escape(visible(note.title)) + " (masked)" * note.masked
    return _PAGE.format(title=title, style=style, body="\n".join(map(_block, blocks)))


def _inline(text: str) -> str:
    return "".join(f"<code>{escape(piece)}</code>" if code else escape(piece) for piece, code in spans(text))


def _each(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{_inline(text)}</{tag}>" for text in texts)


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return _each(f"h{level}", [text])
        case Paragraph(text, tone):
            return f'<p class="{tone}">{_inline(text)}</p>'
        case Callout(lead, text, tone):
            return f'<p class="callout {tone}">{_each("strong", [lead])} {_inline(text)}</p>'
        case Bullets(items):
            return f"<ul>{_each('li', items)}</ul>"
        case Facts(rows):
            return f"<dl>{''.join(_each('dt', [name]) + _each('dd', [value]) for name, value in rows)}</dl>"
        case Table(columns, rows):
            body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
            return f"<table><thead><tr>{_each('th', columns)}</tr></thead><tbody>{body}</tbody></table>"
        case Verbatim(label, text, tone):
            # Browsers drop a line end right after <pre>, so one is added to keep any that the text starts with.
            content = f"<pre>\n{escape(visible(text), quote=False)}</pre>"
            short = " short" * (text.count("\n") + len(text) // 90 < 14)
            return f'<figure class="{tone}{short}">{_each("figcaption", [label])}{content}</figure>'
