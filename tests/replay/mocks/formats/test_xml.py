from xml.dom import minidom
from xml.etree import ElementTree

import pytest

from support.documents import HOSTILE, MARKER, assert_marker_goes, replacing, upset_copies
from support.formats import decoded, written

ORDERS = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE orders SYSTEM "{MARKER}.dtd">
<?{MARKER} {MARKER}?>
<orders xmlns="urn:{MARKER}" xmlns:{MARKER}="urn:{MARKER}:2" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <!-- {MARKER} -->
  <order id="1" {MARKER}:by="target" xml:lang="de">
    <price>1.50</price>
    <note>Für <b>{MARKER}</b> <i>only</i>, target<b/></note>
    <link>target</link>
    <{MARKER}:link><inner xmlns="">a &amp; b</inner></{MARKER}:link>
  </order>
  <order>
    <price xsi:nil="true"/>
    <{MARKER} {MARKER}="{MARKER}"><![CDATA[<{MARKER}>]]></{MARKER}>
    <steps><a/><b/><a/></steps>
    <x:again xmlns:x="urn:one"><x:again xmlns:x="urn:two"/></x:again>
  </order>
</orders>
"""


def seen(element):
    mixed = any((text or "").strip() for text in (element.text, *(child.tail for child in element)))
    texts = [element.text, *(child.tail for child in element)] if mixed else None
    return element.tag, element.attrib, texts, [seen(child) for child in element]


def test_the_library_reads_the_copy_as_it_reads_the_original():
    copy = written(decoded(ORDERS.encode(), "a.xml"))
    assert seen(ElementTree.fromstring(copy)) == seen(ElementTree.fromstring(ORDERS))
    assert minidom.parseString(copy).documentElement.firstChild.data == "\n  "
    assert f"<{MARKER}:link>".encode() in copy


def test_like_elements_are_like_records():
    text = '<r><o id="1"><p>2</p><t>a</t><t>b</t></o><o><p/><t>c</t></o></r>'
    assert written(decoded(text)) == text
    assert decoded(text).content["root"]["r"]["o"] == [
        {"attributes": {"id": "1"}, "content": {"p": "2", "t": ["a", "b"]}},
        {"content": {"p": "", "t": ["c"]}},
    ]


def test_the_writer_holds_no_text_but_well_known_namespaces():
    node = decoded(ORDERS, "a.xml")
    assert_marker_goes(node)
    assert "XMLSchema-instance" not in repr(node.content["namespaces"])


@pytest.mark.parametrize(("declared", "real"), [("ISO-8859-1", "latin-1"), ("UTF-16", "utf-16"), ("UTF-8", "latin-1")])
def test_the_declared_and_the_real_encoding_stay(declared, real):
    data = f'<?xml version="1.0" encoding="{declared}"?>\n<a>Zoë Müller</a>'.encode(real)
    assert written(decoded(data, "a.xml")) == data


def test_any_changed_tree_parses():
    copies = upset_copies(decoded(ORDERS.encode(), "a.xml"), 200)
    assert len({repr(seen(ElementTree.fromstring(copy))) for copy in copies}) > 50


def test_hostile_text_stays_text():
    order = ElementTree.fromstring(written(decoded(ORDERS.encode(), "a.xml"), replacing("target", HOSTILE)))[0]
    assert order[2].text == order.get(f"{{urn:{MARKER}:2}}by") == HOSTILE


@pytest.mark.parametrize(
    "text",
    [
        "<a>\n<b></a>",
        '\n<?xml version="1.0"?>\n<a/>',
        f'<?xml version="1.0" encoding="{MARKER}"?>\n<a/>',
        '<!DOCTYPE a [<!ENTITY e "x">]>\n<a>&e;</a>',
        '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]>\n<a>&e;</a>',
        '<!DOCTYPE a SYSTEM "a.dtd">\n<a>&nbsp;</a>',
        "<a>\n" * 5000 + "</a>" * 5000,
    ],
    ids=range(7),
)
def test_a_syntax_error_or_an_entity_falls_to_lines(text):
    assert decoded(text, "a.xml").format == "lines"


@pytest.mark.parametrize("text", ["<answer>42</answer>", "a < b", "<ana@example.com>", "Use <a><b/></a>"])
def test_ordinary_text_is_no_document(text):
    assert decoded(text) is None


def test_a_bare_ampersand_is_read_and_written_back_as_the_slip_that_it_is():
    node = decoded("<a>\n<b>R&D</b></a>", "a.xml")
    assert node.format == "XML"
    assert "<b>R&D</b>" in written(node)
