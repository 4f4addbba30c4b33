"""TOML, INI and .env files."""

import configparser
import io
import tomllib

import dotenv
import pytest

from support.documents import HOSTILE, MARKER, assert_marker_goes, replacing, upset_copies
from support.formats import decoded, written

TOML = f"""\
[[item]]  # {MARKER}
name = "target"
price = 1.10
[item.size]
"{MARKER} é" = [1, [2.5, inf], {{a = true}}]
[[item]]
name = '{MARKER}\\n'
[{MARKER}]
a.b = 2024-03-05T10:00:00+01:00
when = [2024-03-05, 10:00:00]
none = []
[empty]
"""
INI = f"""\
; {MARKER}
[DEFAULT]
Home = /home/{MARKER}
[{MARKER}]
{MARKER}: 50% ; off
name = target
flag
list =
  a
  b
[empty]
"""
ENV = f"""\
# {MARKER}
export {MARKER}={MARKER} # said {MARKER}
name="target"
B='a "b"'
C="a\\nb"
D=
"""


def ini(data):
    parser = configparser.RawConfigParser(allow_no_value=True)
    parser.read_string(data.decode(errors="replace"))
    return {name: dict(section) for name, section in parser.items()}


def env(data):
    return dotenv.dotenv_values(stream=io.StringIO(data.decode(errors="replace")))


def toml(data):
    return tomllib.loads(data.decode())


@pytest.mark.parametrize(("name", "text", "load"), [("a.toml", TOML, toml), ("a.ini", INI, ini), ("x/.env", ENV, env)])
class TestEachFormat:
    def test_the_library_reads_the_copy_as_it_reads_the_original(self, name, text, load):
        copy = written(decoded(text.encode(), name))
        assert load(copy) == load(text.encode())
        assert f"# {MARKER}".encode() not in copy

    def test_the_writer_holds_no_text(self, name, text, load):
        assert_marker_goes(decoded(text.encode(), name))

    def test_any_changed_tree_loads(self, name, text, load):
        assert len({repr(load(copy)) for copy in upset_copies(decoded(text.encode(), name))}) > 30

    def test_hostile_text_stays_text(self, name, text, load):
        copy = written(decoded(text.encode(), name), replacing("target", HOSTILE))
        assert repr(load(copy)) == repr(load(text.encode())).replace("'target'", repr(HOSTILE))


@pytest.mark.parametrize(
    ("name", "text"), [("a.toml", "a = b\nc = 1\n"), ("a.ini", "[s]\na = 1\na = 2\n"), (".env", "A = 1\nB\n")]
)
def test_a_syntax_error_falls_to_lines(name, text):
    assert decoded(text.encode(), name).content.format == "lines"
