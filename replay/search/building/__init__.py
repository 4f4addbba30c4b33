"""Builds a twin around a cause: a healthy background, and mocks with the properties that the failure needs."""

# mypy: implicit-reexport
from ._background import BackgroundFinder
from ._cells import Unit, needed_units
from ._mocking import Choices, Mocker
from ._rules import is_named
from ._setting import Setting
