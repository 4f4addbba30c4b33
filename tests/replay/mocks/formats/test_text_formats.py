import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.formats import decoded, without, written

MARKER = "Oyelaran"
TEXTS = [
    ("a.csv", 'id;name\r\n1;"Oyelaran; Jr"\r\n\r\n2;"Ng"\r\n3;"Li "x" Oyelaran\r\n'),
    ("a.csv", "sep=|\nid|name\n1|Oyelaran"),
    ("a.json", '{\n  "Oyelaran": [\n    1,\n    null\n  ]\n}\n'),
    ("a.json", '[{"a":"Oyelaran"},{"a":2}]'),
    ("a.json", '[{"a": 1}, {"a": "Oyelaran",}, {"a": 3} {"a": "Oyel'),
    ("a.jsonl", '{"a": "Oyelaran"}\n{"a": 2}\n'),
    ("a.log", "Oyelaran signed in\n\nand out\n"),
    (None, 'Here is Oyelaran:\n```json\n{"name": "Oyelaran", "n": 1,}\n```\nDone, Oyelaran.'),
    (None, 'Result for Oyelaran: {"name": "Oyelaran"}'),
    (None, "{'name': 'Oyelaran', 'ok': True, Oyelaran: [1, 2,]}"),
    (None, '{"a": 1} said Oyelaran'),
]


@pytest.mark.parametrize(("name", "text"), TEXTS)
def test_text_is_written_back_as_it_was_and_the_writer_holds_no_content(name, text):
    assert written(decoded(text, name)) == text
    assert written(decoded(text, name), without(MARKER)) == text.replace(MARKER, "x" * len(MARKER))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_keeps_its_encoding(encoding):
    data = "id,name\n1,Zoë Müller\n".encode(encoding)
    assert written(decoded(data, "a.csv")) == data


@pytest.mark.parametrize("text", ["Hello, Ana", "[1] is a footnote", "{name} is a gap", "a, b\nc"])
def test_ordinary_text_is_no_document(text):
    assert decoded(text) is None


PIECES = [*"{}[]\",:;'\\\n\r\t `1", "```json\n", '{"a": ', MARKER]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["a.csv", "a.json", "a.txt", None]))
def test_no_writer_holds_a_word_of_any_text(text, name):
    assert MARKER not in written(decoded(text, name) or text, without(MARKER))
