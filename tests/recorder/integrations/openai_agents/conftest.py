import agents
import pytest
from agents.models import openai_provider


@pytest.fixture(autouse=True)
def no_upload(monkeypatch):
    """The SDK's default processor uploads to OpenAI. It is removed here, and tracing is off in child processes."""
    agents.set_trace_processors([])
    agents.set_tracing_disabled(False)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    # The SDK shares one connection pool, which would outlive each test's event loop.
    monkeypatch.setattr(openai_provider, "_http_client", None)
    yield
    agents.set_trace_processors([])
