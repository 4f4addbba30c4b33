import asyncio
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import langsmith
import pytest
from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tools import tool as lc_tool
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Send, interrupt

from support.deepagents import MARKER, named, outline, scripted
from support.leaks import holds
from tracemask.recorder import record, tool, workspace
from tracemask.recorder.integrations.langchain import _graphs, _shapes
from tracemask.recorder.testing import calls
from tracemask.schemas._errors import BadInput
from tracemask.schemas._values import pack

ASK = {"messages": [{"role": "user", "content": "Go."}]}


def drive(graph, how, config=None):
    async def events():
        return [event async for event in graph.astream_events(ASK, config)]

    return {
        "invoke": lambda: graph.invoke(ASK, config),
        "ainvoke": lambda: asyncio.run(graph.ainvoke(ASK, config)),
        "stream": lambda: list(graph.stream(ASK, config, stream_mode="messages")),
        "events": lambda: asyncio.run(events()),
    }[how]()


@pytest.mark.parametrize(
    ("how", "model"),
    [
        ("invoke", lambda: ChatAnthropic(model="claude-haiku-4-5")),
        ("ainvoke", lambda: ChatOpenAI(model="gpt-4.1-mini")),
        ("stream", lambda: ChatOpenAI(model="gpt-4.1-mini", stream_usage=True)),
        ("events", lambda: ChatOpenAI(model="gpt-4.1-mini", use_responses_api=True)),
    ],
)
def test_the_default_subagents_calls_are_recorded_once(project, how, model):
    script = [calls("task", subagent_type="general-purpose", description="Try."), calls("execute", command="exit 3")]
    with scripted(project, [*script, "It failed.", "Done."]), record(tier="internal"):
        drive(create_deep_agent(model=model(), backend=LocalShellBackend(workspace(), virtual_mode=True)), how)
    run = project.read()
    assert outline(run) == [(1, "tool", "task"), (2, "agent", "general-purpose"), (3, "tool", "execute")]
    assert [(depth, step.request_id) for depth, step in run.tree() if step.kind == "model"] == [
        (depth, f"req_scripted_{number}") for number, depth in enumerate([1, 3, 3, 1], 1)
    ]
    assert run.run.input_tokens == 4 * 209
    [failure] = run.failures()
    assert (failure.name, failure.exit_code, failure.meta["call_id"]) == ("execute", 3, "call_2_0")


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_function_under_both_decorators_is_one_step_with_its_options(project, how):
    @tool
    def query() -> int:
        return 4

    @lc_tool
    @tool(rerun=True, tier="confidential", failed=lambda result: result["rows"] < 5)
    def count(table: str) -> dict:
        """Count."""
        return {"rows": query()}

    @lc_tool("renamed")
    @tool(failed=lambda result: False)
    def quote() -> str:
        """Quote."""
        return "Error is human."

    with scripted(project, [calls("count", table="t"), calls("renamed"), "Done."]), record(tier="public"):
        drive(create_agent(ChatOpenAI(model="m"), [count, quote]), how)
    run = project.read()
    assert outline(run) == [(1, "tool", "count"), (2, "tool", "query"), (1, "tool", "renamed")]
    assert [(step.name, step.rerun, step.input) for step in run.failures()] == [("count", True, {"table": "t"})]
    assert run.run.tier == "confidential"


def test_each_way_for_a_tool_to_fail_is_a_failure(project):
    class Handled(BaseTool):
        name: str = "handled"
        description: str = "Fails politely."
        handle_tool_error: bool = True

        def _run(self):
            raise ToolException("no such row")

    @lc_tool
    def typed(number: int) -> str:
        """Needs a number."""
        return "fine"

    @lc_tool
    def exits() -> dict:
        """Reports an exit code."""
        return {"returncode": subprocess.run(["false"]).returncode}

    @lc_tool
    def raises() -> str:
        """Raises."""
        raise KeyError("missing")

    script = [calls("handled"), calls("typed", number="x"), calls(MARKER), calls("exits"), calls("raises")]
    with scripted(project, script), pytest.raises(KeyError), record(tier="internal"):
        create_agent(ChatOpenAI(model="m"), [Handled(), typed, exits, raises]).invoke(ASK)
    assert [(step.name, step.error_type) for step in project.read().failures()] == [
        ("handled", "ErrorResult"),
        ("typed", "ValidationError"),
        ("(unknown tool)", "ErrorResult"),
        ("exits", "NonZeroExit"),
        ("raises", "KeyError"),
    ]


def test_an_interrupt_is_no_failure_and_a_later_turn_inherits_the_threads_tier(project):
    @lc_tool
    def approve() -> str:
        """Ask."""
        return interrupt("May I?")

    def turn(tier, graph, given, thread):
        with record(tier=tier) as run:
            graph.invoke(given, {"configurable": {"thread_id": thread}})
        return project.read(run.id)

    with scripted(project, [calls("approve"), "Done.", "Other.", "Another."]):
        graph, unrelated = (create_agent(ChatOpenAI(model="m"), [approve], checkpointer=InMemorySaver()) for _ in "ab")
        first, second = turn("restricted", graph, ASK, "1"), turn("public", graph, Command(resume="Yes."), "1")
        others = turn("public", graph, ASK, "2"), turn("public", unrelated, ASK, "1")
    assert [(s.status, s.output) for run in (first, second) for s in named(run, "approve")] == [
        ("ok", "May I?"),
        ("ok", "Yes."),
    ]
    assert [run.run.tier for run in (second, *others)] == ["restricted", "public", "public"]
    assert first.run.session_id == second.run.session_id != others[0].run.session_id


def test_a_shape_rebuilds_its_value_and_holds_nothing_of_it():
    reply = ToolMessage([{"type": "text", "text": MARKER}, {"type": MARKER}], tool_call_id="id-1", artifact={MARKER: 1})
    value = Command(update={"messages": [reply], MARKER: MARKER}, goto=["next", MARKER, Send("next", {MARKER: 2})])
    shape, payload = _shapes.split(value, {"messages", "next"}, "id-1")
    assert _shapes.join(shape, payload, "id-1", lambda leaf: leaf) == value
    assert not holds(pack(shape), MARKER)
    assert not holds(pack(shape), "id-1")


@pytest.mark.parametrize(("tier", "sent"), [("public", True), ("internal", False)])
def test_langsmith_gets_nothing_from_a_run_above_the_lowest_tier(project, tier, sent):
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(202)
            self.send_header("content-length", "0")
            self.end_headers()

        do_PATCH = do_POST

        def log_message(self, *arguments):
            return

    @lc_tool
    def look() -> str:
        """Look."""
        return MARKER

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{receiver.server_port}"
        tracer = LangChainTracer(client=langsmith.Client(url, api_key="none", auto_batch_tracing=False, info={}))
        with scripted(project, [calls("look"), "Done."]), record(tier=tier):
            create_agent(ChatOpenAI(model="m"), [look]).invoke(ASK, {"callbacks": [tracer]})
        tracer.wait_for_futures()
        receiver.shutdown()
    assert bool(bodies) == any(holds(body, MARKER) for body in bodies) == sent


def test_a_version_without_the_seam_is_a_clear_error():
    class Pregel:
        __module__ = "langgraph.pregel.main"

    with pytest.raises(BadInput, match=r"This version of langgraph has no Pregel\._resolve_checkpointer"):
        _graphs.install(type("main", (), {"Pregel": Pregel}))


def test_outside_a_run_nothing_is_recorded(project):
    with record(tier="public"):
        pass
    assert lc_tool("double", description="Double.")(lambda text: text * 2).invoke("a") == "aa"
    assert [run["run_id"] for run in project.cli("runs", "--json").json] == [project.read().run.run_id]
    assert len(project.read().steps) == 1
