"""Nothing that the first release offered may vanish, or come to need another argument."""

import inspect
from pathlib import Path

import pytest
import typer

from support.surface import command_surface, parameters, python_surface
from tracemask.cli._main import load
from tracemask.replay.pytest_plugin import tracemask_replay

LINES = (Path(__file__).parent / "fixtures/first_release.txt").read_text().splitlines()[1:]
FIRST_RELEASE = {name.strip(): set(words.split()) for name, words in (line.split("|") for line in LINES)}


def today(name):
    if name == "tracemask_replay":
        return parameters(inspect.unwrap(tracemask_replay)(request=None))
    return python_surface(name) if "." in name else command_surface(typer.main.get_command(load()))[name]


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_what_the_first_release_offered_is_still_there(name):
    then, now = FIRST_RELEASE[name], set(today(name))
    assert {word for word in then - now if not word.startswith("!")} == set(), "these are gone"
    assert {word for word in now - then if word.startswith("!")} == set(), "these have become required"
