import os

import pytest

from tracemask.replay._isolation import works


@pytest.fixture
def use_isolation(monkeypatch):
    def use(isolation):
        if isolation != "guards" and not works(isolation):
            # CI installs both sandboxes, so a skip there would hide a fault.
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{isolation} does not work on this machine")
        monkeypatch.setenv("TRACEMASK_ISOLATION", isolation)

    return use
