"""Fixtures for the tests that execute code."""

import os

import pytest

from tracemask.replay.engine._isolation import works
from tracemask.replay.reader import _reader


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """A run's seed comes from its random key. Fixing it makes a search repeatable; TRACEMASK_TEST_SEED tries others."""
    seed, open_run = os.environ.get("TRACEMASK_TEST_SEED", "1").encode().ljust(32), _reader.open_run
    monkeypatch.setattr(_reader, "open_run", lambda *args: open_run(*args) and seed)


@pytest.fixture
def use_isolation(monkeypatch):
    def use(isolation):
        if isolation != "guards" and not works(isolation):
            pytest.skip(f"{isolation} does not work on this machine")
        monkeypatch.setenv("TRACEMASK_ISOLATION", isolation)

    return use
