import datetime as dt

import pytest
import yaml

from support.documents import HOSTILE, MARKER, assert_marker_goes, replacing, upset_copies
from support.formats import decoded, written

CONFIG = f"""\
# By {MARKER}
base: &{MARKER}
  timeout: 30  # {MARKER}
  tags: [a, "{MARKER}", '012', ~]
{MARKER}:
  <<: *{MARKER}
  timeout: 1.5
both:
  <<: [*{MARKER}, {{extra: 1}}]
same: *{MARKER}
on: push
404: [NO, yes, 1.10, 012, 0x1F, 1_000, 22:22, 1e3, .inf, 2024-03-05, 2024-03-05 10:00:00, True, "", Zoë]
empty:
note: >
  Dear {MARKER},
  hello
people:
- {{name: target, id: !!str 7}}
- name: "target"
- name: |-
    target
---
- second
"""


def loaded(text):
    return list(yaml.safe_load_all(text))


def test_pyyaml_reads_the_copy_as_it_reads_the_original():
    first, second = loaded(written(decoded(CONFIG, "a.yaml")))
    assert repr([first, second]) == repr(loaded(CONFIG))
    assert first["same"] is first["base"]


def test_a_spelling_that_changes_the_type_is_a_leaf_without_quotes():
    node = decoded("[NO, 1.10, 012, 22:22, 12, 2024-03-05, SE]".replace(", ", "\n- ").replace("[", "- ")[:-1], "a.yml")
    assert node.content == ["NO", "1.10", "012", "22:22", 12, dt.date(2024, 3, 5), "SE"]
    assert loaded(written(node, replacing("NO", "OFF")))[0][0] is False
    assert loaded(written(node, replacing("NO", "DK")))[0][0] == "DK"
    assert loaded(written(node, replacing("SE", "NO")))[0][-1] == "NO"


@pytest.mark.parametrize("value", [1e20, -1e-7, float("-inf"), None, False, dt.datetime(2024, 3, 5, 10), "", "null"])
def test_a_leaf_of_any_type_is_read_back(value):
    assert loaded(decoded("a: 1", "a.yml").write({"a": value})) == [{"a": value}]


def test_the_writer_holds_no_text():
    assert_marker_goes(decoded(CONFIG, "a.yaml"))
    assert_marker_goes(decoded(f"%TAG !e! tag:{MARKER},2024:\n---\na: !e!x 1\nb: !{MARKER} [1]\n", "a.yaml"))


def test_any_changed_tree_loads():
    assert len({repr(loaded(copy)) for copy in upset_copies(decoded(CONFIG, "a.yaml"), 150)}) > 50


def test_an_alias_may_move_before_its_anchor():
    node = decoded("- &a {x: 1}\n- {<<: *a, y: 2}\n", "a.yml")
    assert loaded(node.write(node.content[::-1])) == [[{"x": 1, "y": 2}, {"x": 1}]]
    assert loaded(node.write(node.content[1:])) == [[{"y": 2}]]


def test_hostile_text_stays_text():
    people = loaded(written(decoded(CONFIG, "a.yaml"), replacing("target", HOSTILE)))[0]["people"]
    assert [person["name"] for person in people] == [HOSTILE] * 3


def test_a_tag_builds_nothing_and_still_stops_a_safe_loader(tmp_path):
    copy = written(decoded(f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']", "a.yml"))
    assert not (tmp_path / "made").exists()
    with pytest.raises(yaml.constructor.ConstructorError, match="python/object/apply"):
        loaded(copy)


def test_aliases_are_not_expanded():
    text = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    node = decoded(text, "a.yml")
    assert node.format == "YAML"
    assert len(written(node)) < 2 * len(text)


@pytest.mark.parametrize("text", ["a: b: c\nd: 1\n", "a:\n\tb: 1\n", "a: *gone\nb: 1\n", "b: 1\na: " + "[" * 9999])
def test_a_syntax_error_falls_to_lines(text):
    assert decoded(text, "a.yaml").format == "lines"


def test_a_value_is_yaml_only_if_it_says_so():
    assert decoded("---\nname: a\n").format == "YAML"
    assert decoded("Note: call back\nWhen: today") is None
    assert decoded("---\ntitle: Front matter\n---\nAnd prose.") is None
