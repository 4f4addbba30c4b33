"""The SDK's real uploader, pointed at a receiver on loopback."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import agents
import pytest
from agents import Agent, Runner, function_tool
from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor

from support.agents_sdk import MARKER, scripted
from tracemask.recorder import record, tool
from tracemask.recorder.testing import calls


@pytest.fixture
def uploaded():
    """A function that flushes the uploader and returns all that has arrived."""
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        processor = BatchTraceProcessor(BackendSpanExporter(endpoint=f"http://127.0.0.1:{server.server_port}/"))
        agents.set_trace_processors([processor])
        yield lambda: processor.force_flush() or "".join(bodies)
        processor.shutdown()
        server.shutdown()


def ask(project, tier=None):
    @function_tool
    @tool(tier=tier)
    def look() -> str:
        return MARKER

    with scripted(project, [calls("look"), "done"]):
        asyncio.run(Runner.run(Agent("Clerk", tools=[look]), "go"))


def test_a_run_above_the_lowest_tier_uploads_nothing_and_later_work_does(project, uploaded):
    with record(tier="internal"):
        ask(project)
    assert uploaded() == ""
    ask(project)
    assert MARKER in uploaded()


def test_a_run_at_the_lowest_tier_uploads_when_it_has_ended(project, uploaded):
    with record(tier="public"):
        ask(project)
        assert uploaded() == ""
    assert MARKER in uploaded()


def test_a_run_whose_tier_rises_uploads_nothing(project, uploaded):
    with record(tier="public"):
        ask(project)
        ask(project, "restricted")
    assert uploaded() == ""


def test_a_span_that_outlasts_its_run_is_not_uploaded(project, uploaded):
    with agents.trace("outer"):
        with record(tier="restricted"):
            span = agents.custom_span("late", {"value": MARKER})
            span.start()
        span.finish()
    assert "outer" in uploaded()
    assert MARKER not in uploaded()
