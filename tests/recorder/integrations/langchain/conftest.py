import pytest

from support.deepagents import EXAMPLE, load


@pytest.fixture
def server(project, monkeypatch):
    """The stand-in. Its sandboxes are another machine's disk, so they lie apart from the project's folders."""
    with load(EXAMPLE / "stand_in.py", monkeypatch).StandIn(project.root) as stand_in:
        monkeypatch.setenv("OPEN_SANDBOX_DOMAIN", stand_in.domain)
        monkeypatch.setenv("OPEN_SANDBOX_API_KEY", "sandbox-key-0123456789")
        yield stand_in
