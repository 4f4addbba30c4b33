import pytest

from tracemask.schemas import parse


@pytest.mark.parametrize(
    ("text", "place", "line"),
    [
        ('[[mounts]]\nowner = """\nname = 1\n"""\n# name = 2\n"name" = true', ("mounts", 0, "name"), 6),
        ("[[mounts]]\n\n[[mounts]] # second\nname = 1", ("mounts", 1, "absent"), 3),
        ("mounts = [\n  {name = 1},\n  # none\n  {name = 2},\n]", ("mounts", 1, "name"), 4),
        ("a.b = 1\na.c = 2", ("a", "c"), 2),
        ("[a.b]\nc = 1\n[d]\n[a.e]\nf = 1", ("a", "e", "f"), 5),
    ],
)
def test_the_line_of_a_toml_field(text, place, line):
    assert parse(text.encode(), ".toml").line(place) == line


def test_a_scattered_list_of_tables_gets_no_wrong_line():
    assert parse(b"[[a]]\nb = 1\n[c]\n[[a]]\nb = 2", ".toml").line(("a", 1, "b")) in (5, None)
