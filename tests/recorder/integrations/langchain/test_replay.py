"""Masked replays run the framework's real loop in a child process."""

import asyncio

import pytest

from support.deepagents import MARKER, module, needs_bubblewrap, restricted_mount, scripted
from support.leaks import files_holding, holds
from tracemask.recorder.testing import calls

LEDGER = f'name,amount\n{MARKER},12.50\nOther Holdings,"1,204.00"\n'

DEEP = '''
    import csv
    from pathlib import Path

    from deepagents import create_deep_agent
    from langchain_core.tools import tool as lc_tool
    from langchain_openai import ChatOpenAI

    from tracemask.recorder import agent, tool, workspace
    from tracemask.recorder.integrations.opensandbox import OpenSandboxBackend

    @lc_tool
    def notify(text: str) -> str:
        """Tell someone."""
        with open(Path(__file__).parent / "sent.log", "a") as log:
            log.write("sent")
        return "sent"

    @lc_tool
    @tool(rerun=True)
    def total(name: str) -> float:
        """Add up a file's amounts."""
        with open(workspace() / name, newline="") as file:
            return sum(float(row["amount"]) for row in csv.DictReader(file))

    @agent(manifest="manifest.toml")
    async def main(question):
        with OpenSandboxBackend("python") as backend:
            model = ChatOpenAI(model="m")
            graph = create_deep_agent(model=model, backend=backend, tools=[notify, total], memory=["/tmp/NOTES"])
            return (await graph.ainvoke({"messages": [{"role": "user", "content": question}]}))["messages"][-1].text
'''


def masked_replay(project):
    done = project.cli("replay", "last", "--as", "internal", "--json", status=None)
    assert done.json["masked"]
    assert not holds(done.text, MARKER)
    return done.json


def executed(replay):
    return [step["name"] for step in replay["steps"] if step["executed"]]


@needs_bubblewrap
def test_a_failing_rerun_tool_in_a_subagent_is_reproduced_then_fixed(project, server):
    restricted_mount(project, LEDGER)
    script = [
        [calls("execute", command="cat ledger.csv"), calls("notify", text=f"Checking {MARKER}")],
        calls("task", subagent_type="general-purpose", description=f"Add up {MARKER}."),
        calls("total", name="ledger.csv"),
    ]
    with scripted(project, script) as model:
        with pytest.raises(ValueError, match=r"1,204\.00"):
            asyncio.run(module(project, DEEP).main(f"What does {MARKER} owe?"))
        traffic = len(model.requests), len(server.requests)
        replay = masked_replay(project)
        assert replay["verdict"] == "reproduced", replay["reason"]
        assert executed(replay) == ["main", "task", "general-purpose", "total"]
        project.write("under_test.py", DEEP.replace('row["amount"]', 'row["amount"].replace(",", "")'))
        assert masked_replay(project)["verdict"] == "fixed"
        assert (len(model.requests), len(server.requests)) == traffic
    assert (project.folder / "sent.log").read_text() == "sent"
    assert files_holding(MARKER, project.home, project.temp, project.store) == []


PLAIN = '''
    from langchain_core.language_models import FakeListLLM, GenericFakeChatModel
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.tools import tool as lc_tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, ToolRuntime
    from langgraph.types import Command, interrupt

    from tracemask.recorder import agent, tool, workspace

    REPLIES = []  # Empty in a replay, where a live call would find no reply.

    class State(MessagesState):
        zq_holder: str

    @lc_tool
    def look_up(runtime: ToolRuntime) -> Command:
        """Find the holder."""
        interrupt("May I?")
        text = (workspace() / "ledger.csv").read_text()
        reply = ToolMessage([{"type": "text", "text": text}], tool_call_id=runtime.tool_call_id)
        return Command(update={"zq_holder": text, "messages": [reply]}, goto="zq_file")

    @tool
    def file_away(text):
        return "filed"

    @agent(manifest="manifest.toml")
    def main():
        model = GenericFakeChatModel(messages=iter(REPLIES))
        builder = StateGraph(State)
        builder.add_node("ask", lambda state: {"messages": [model.invoke(state["messages"])]})
        builder.add_node("tools", ToolNode([look_up]))
        builder.add_node("zq_file", lambda state: {"zq_holder": file_away(state["zq_holder"])})
        builder.add_edge(START, "ask").add_edge("ask", "tools")
        graph, thread = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
        assert "__interrupt__" in graph.invoke({"messages": ["Who?"]}, thread)
        state = graph.invoke(Command(resume=True), thread)
        assert state["messages"][-1].text
        assert "".join(chunk.text for chunk in model.stream("Sum up."))
        return FakeListLLM(responses=REPLIES[1:]).invoke("Again.")
'''


def test_a_plain_graph_with_another_model_takes_the_same_steps(project):
    restricted_mount(project, LEDGER)
    agent = module(project, PLAIN)
    agent.REPLIES += [agent.AIMessage("", tool_calls=[{"name": "look_up", "args": {}, "id": "c1"}]), f"It is {MARKER}."]
    agent.main()
    names = ["main", "GenericFakeChatModel", "look_up", "look_up", "file_away", "GenericFakeChatModel", "FakeListLLM"]
    assert [step.name for step in project.read().steps] == names
    for replay in (masked_replay(project), project.cli("replay", "last", "--json", status=None).json):
        assert (replay["verdict"], executed(replay)) == ("reproduced", ["main"]), replay["reason"]


STATE = """
    from deepagents import create_deep_agent
    from langchain_openai import ChatOpenAI

    from tracemask.recorder import agent, tool

    @tool(rerun=True)
    def publish(files):
        [file] = files.values()
        raise LookupError(len(file["content"]))

    @agent(tier="restricted")
    def main():
        events = []
        for mode, event in create_deep_agent(model=ChatOpenAI(model="m")).stream(
            {"messages": ["Go."]}, stream_mode=["values", "messages"]
        ):
            events += [event] if mode == "values" else []
        publish(events[-1]["files"])
"""


def test_files_in_the_graphs_state_and_corrected_mistakes_are_replayed(project):
    script = [calls("write_file", file_path=5), calls("invented"), calls("write_file", file_path="/a", content=MARKER)]
    with scripted(project, [*script, "Done."]), pytest.raises(LookupError):
        module(project, STATE).main()
    replay = masked_replay(project)
    assert (replay["verdict"], executed(replay)) == ("reproduced", ["main", "publish"]), replay["reason"]


SDK = """
    import datetime as dt

    from opensandbox import Sandbox

    from tracemask.recorder import agent, tool, workspace

    @tool(rerun=True)
    async def check(sandbox_id):
        sandbox = await Sandbox.connect(sandbox_id)
        done = await sandbox.commands.run("cat ledger.csv; exit 7")
        status = await sandbox.commands.get_command_status(done.id)
        if done.exit_code == status.exit_code == 7 and not status.running and done.logs.stdout[0].text:
            raise RuntimeError(await sandbox.files.read_file("/workspace/ledger.csv"))

    @agent(manifest="manifest.toml")
    async def main():
        async with await Sandbox.create("python") as sandbox:
            await sandbox.files.write_file("/workspace/ledger.csv", (workspace() / "ledger.csv").read_bytes())
            assert (await sandbox.renew(dt.timedelta(hours=1))).expires_at
            assert await sandbox.is_healthy()
            try:
                await check(sandbox.id)
            finally:
                await sandbox.kill()
"""


@needs_bubblewrap
def test_the_sdk_alone_is_answered_from_the_recording(project, server):
    restricted_mount(project, LEDGER)
    with pytest.raises(RuntimeError, match=MARKER):
        asyncio.run(module(project, SDK).main())
    traffic = len(server.requests)
    replay = masked_replay(project)
    assert (replay["verdict"], executed(replay)) == ("reproduced", ["main", "check"]), replay["reason"]
    assert len(server.requests) == traffic
