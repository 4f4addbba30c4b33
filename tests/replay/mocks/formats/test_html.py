import io
import json

import lxml.html
import pandas as pd
import pytest

from support.documents import HOSTILE, MARKER, assert_marker_goes, replacing, upset_copies
from support.formats import decoded, written

PAGE = f"""\
<!DOCTYPE html PUBLIC "{MARKER}">
<html lang="en">
<head><meta charset="utf-8"><meta name="author" content="{MARKER}"><title>{MARKER} &amp; Co</title>
<style>.{MARKER} > a {{}}</style><script type="application/ld+json">{{"by": "{MARKER} & <Co>"}}</script></head>
<body>
<!-- {MARKER} -->
<p id="intro" title="target">Dear <b>{MARKER}</b>,<br>Zoë&nbsp;says <i>target</i>
<p><b>a</b><i>b</i> <b>c</b>
<ul>
  <li class="item sale" data-{MARKER}="{MARKER}"><a href="/{MARKER}?a=1&amp;b=2">One</a>
  <li class="item"><ul><li>Inner</ul>
</ul>
<{MARKER}-card>x</{MARKER}-card>
<table><caption>{MARKER}</caption>
<thead><tr><th>name<th>fee</thead>
<tbody><tr><td>{MARKER}<td>1,200<tr><td colspan="2"><a href="/x">waived</a></tbody></table>
<table><tr class="{MARKER}"><td>1<td>2<tr><td>3<td>4</table>
</body></html>
"""


def seen(page):
    elements = [element for element in lxml.html.fromstring(page).iter() if isinstance(element.tag, str)]
    words = [element.text_content().split() for element in elements if element.tag in ("p", "li", "td", "script")]
    return [(element.tag, dict(element.attrib), len(list(element.iterancestors()))) for element in elements], words


def test_lxml_and_pandas_read_the_copy_as_they_read_the_original():
    copy = written(decoded(PAGE, "a.html"))
    assert seen(copy) == seen(PAGE)
    tables = [[table.to_dict() for table in pd.read_html(io.StringIO(page))] for page in (copy, PAGE)]
    assert tables[0] == tables[1]


def test_a_table_is_a_table_and_like_neighbours_are_a_list():
    table = decoded("<table><tr><th>a<th>b<tr><td>1<td>2</table>").content["content"]["table"]["table"]
    assert (table.rows, table.has_header) == ([["a", "b"], ["1", "2"]], True)
    assert decoded("<ul>\n<li>a</li>\n<li>b</li>\n</ul>").content["content"]["ul"]["lines"] == [
        {"li": "a"},
        {"li": "b"},
    ]


def test_the_writer_holds_no_text():
    assert_marker_goes(decoded(PAGE, "a.html"))
    assert_marker_goes(decoded(f'<meta charset="{MARKER}"><td colspan="{MARKER}"><?{MARKER}></{MARKER}>', "a.html"))


def test_standard_words_stay_when_every_leaf_and_name_changes():
    copy = written(decoded('<div><meta charset="utf-8"><a href="/a" data-a="b">c</a></div>'), lambda leaf: "z")
    assert copy == '<div><meta charset="utf-8"><a href="z" z="z">z</a></div>'


def test_any_changed_tree_is_written_and_no_leaf_becomes_markup():
    copies = set(upset_copies(decoded(PAGE, "a.html"), 150))
    assert len(copies) > 50
    assert all(copy.count("</script>") == copy.count("<script") for copy in copies)


def test_hostile_text_stays_text():
    intro = lxml.html.fromstring(written(decoded(PAGE), replacing("target", HOSTILE))).get_element_by_id("intro")
    assert intro.get("title") == intro.find("i").text == HOSTILE
    page = written(decoded("<html><script>target</script></html>"), replacing("target", json.dumps(HOSTILE)))
    assert json.loads(lxml.html.fromstring(page).findtext(".//script")) == HOSTILE


@pytest.mark.parametrize("text", ["<p> starts a paragraph", "1 <b and b> 2", "<div>" * 5000 + "</div>"], ids=range(3))
def test_ordinary_or_too_deep_text_is_no_document(text):
    assert decoded(text) is None
