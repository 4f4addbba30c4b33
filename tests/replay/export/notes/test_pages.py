"""Users' text stays text, in real Chromium and in a CommonMark parser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.notes import client_of, pages, publish
from support.viewer import Tab, chromium
from tracemask.recorder import outputs, record, tool
from tracemask.recorder.testing import ScriptedModel
from tracemask.replay.export.notes._blocks import Bullets, Facts, Heading, Monospace, Paragraph, Table, Verbatim
from tracemask.replay.export.notes._markdown import to_markdown

# Relative addresses, so that a page which did fetch one would only look in its own folder.
MARKUP = "</pre></title><script>document.title='ran'</script><img src=a.png> ![b](b.png) [c](c.html) | *d* &amp;"
FENCED = f"\n```\n{MARKUP}\n````\n~~~\n<link rel=stylesheet href=e.css>\n<!-- tracemask note 1 -->\n# f"
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def note(project):
    @tool
    def fail(**arguments):
        raise ValueError(FENCED)

    with ScriptedModel([FENCED + "\u202eevil\x1b[2J"]) as model, record(MARKUP, tier="public"):
        client_of(model).responses.create(model="m", input=FENCED, metadata={MARKUP: MARKUP})
        (outputs() / "`<img src=g.png>|![h](h.png)\n# i").write_text("x")
        with pytest.raises(ValueError):
            fail(**{MARKUP: FENCED})
    words = [word for flag in ("--title", "--author", "--limitation") for word in (flag, MARKUP)]
    return publish(project, "last", "--text", FENCED + " " + "long" * 200, *words)


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_markup_shows_as_text_and_fetches_nothing(project, browser, note, form):
    path = note / "note.html"
    if form == "markdown":
        path = project.write("rendered.html", ("<meta charset=utf-8>" + MARKDOWN.render(pages(note)[1])).encode())
    with Tab.open(browser, "") as tab:
        tab.page.goto(path.as_uri())
        assert tab.requested == [path.as_uri()]
        assert tab.page.locator("script, img, a, link, iframe, object, [src], [href]").count() == 0
        assert tab.page.locator("h1").all_inner_texts() == [MARKUP]
        assert MARKUP in tab.page.locator("li").all_inner_texts()
        assert "`<img src=g.png>|![h](h.png)\\n# i" in tab.page.locator("td").all_inner_texts()
        blocks = [text.removesuffix("\n") for text in tab.page.locator("pre").all_text_contents()]
        assert blocks.count(FENCED) == 2, "the prompt and the error, to the character"
        assert FENCED + "\\u202eevil\\x1b[2J" in blocks
        assert tab.page.title() == (MARKUP if form == "html" else "")
    project.cli("verify", path if form == "html" else project.write("alone.md", (note / "note.md").read_bytes()))


def test_the_page_fits_a_phone_follows_the_theme_and_prints_light(browser, note):
    with Tab.open(browser, "", viewport={"width": 375, "height": 700}) as tab:
        tab.page.goto((note / "note.html").as_uri())
        backgrounds = []
        for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
            tab.page.emulate_media(media=media, color_scheme=scheme)
            backgrounds.append(tab.page.evaluate("getComputedStyle(document.body).backgroundColor"))
            if media == "print":
                tab.page.set_viewport_size({"width": 670, "height": 900})
            assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert backgrounds == ["rgb(255, 255, 255)", "rgb(15, 17, 23)", "rgb(255, 255, 255)"]
        assert tab.page.evaluate("[...document.querySelectorAll('pre')].every(p => p.scrollHeight <= p.clientHeight)")


PIECES = [*"`*_[]()<>!#|\\&~-+=.:1a \n\t", "```", "    ", "![x](y)", "<b>", "1. ", "[x]: y", "---"]
PLAIN = {"text", "code_inline", "hardbreak", "softbreak"}


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join))
def test_no_text_changes_the_structure_of_the_markdown(text):
    def structure(text):
        paragraph = "\n".join(line for line in text.strip().split("\n") if line.strip()) or "x"
        line, name = " ".join(paragraph.split()), Monospace(text)
        blocks = [Heading(1, line), Paragraph(paragraph), Bullets([line]), Verbatim("x", text), Facts([("x", name)])]
        tokens = MARKDOWN.parse(to_markdown([*blocks, Table(["x", "y"], [[name, "end"]])]))
        assert [token.content for token in tokens if token.type == "fence"] == [text + "\n"]
        assert [token.content for token in tokens if token.type == "inline"][-1] == "end"
        return [(token.type, [c.type for c in token.children or () if c.type not in PLAIN]) for token in tokens]

    assert structure(text) == structure("x")
