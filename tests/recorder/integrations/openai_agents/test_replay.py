"""Replays run the SDK's real loop in a child process, after the scripted model has been shut down."""

import asyncio
import os
import shutil

import pytest
from agents import OutputGuardrailTripwireTriggered

from support.agents_sdk import MARKER, load, outline, scripted, scripted_socket, steps
from support.leaks import files_holding, holds
from support.project import CHECKOUT
from tracemask.recorder.testing import calls


def replayed(project, *options, status=0):
    done = project.cli("replay", "last", "--json", *options, status=status)
    if done.json["masked"]:
        assert not holds(done.text, MARKER)
    return done.json


def executed(replay, kind):
    return [step["name"] for step in replay["steps"] if step["executed"] and step["kind"] == kind]


def test_the_example_fixes_its_calculator_leaks_nothing_and_replays_masked(project):
    shutil.copytree(CHECKOUT / "examples/openai_agents", project.folder, dirs_exist_ok=True)
    invoices = project.folder / "data/invoices.csv"
    invoices.write_text(invoices.read_text().replace("Marguerite", MARKER))
    # The example must be safe as it ships, without the tests' switch.
    project.python("run.py", env={k: v for k, v in os.environ.items() if k != "OPENAI_AGENTS_DISABLE_TRACING"})

    recording = project.read()
    assert [(step.name, step.status, step.exit_code) for step in steps(recording, "tool")] == [
        ("exec_command", "error", 1),
        ("apply_patch", "ok", None),
        ("exec_command", "ok", 0),
        ("exec_command", "ok", 0),
        ("invoice_total", "error", None),
    ]
    assert [step.request_id for step in steps(recording, "model")] == [f"req_scripted_{n}" for n in range(1, 7)]
    assert (recording.run.input_tokens, recording.run.output_tokens) == (6 * 209, 6 * 358)
    artifacts = {file.path: file for file in recording.artifacts}
    assert {path: file.tier for path, file in artifacts.items()} == {
        "outputs/calculator.py": "restricted",
        "outputs/sample.csv": "restricted",
    }
    assert b"a + b" in artifacts["outputs/calculator.py"].read()
    assert MARKER.encode() in artifacts["outputs/sample.csv"].read()

    replay = replayed(project, "--as", "internal")
    assert (replay["verdict"], replay["masked"]) == ("reproduced", True)
    assert executed(replay, "agent") == ["fix_calculator", "Engineer"]
    assert executed(replay, "tool") == ["invoice_total"]
    assert not executed(replay, "sandbox") + executed(replay, "model")
    assert files_holding(MARKER, project.root) == [invoices]

    code = project.folder / "calculator_agent.py"
    code.write_text(code.read_text().replace('row["amount"]', 'row["amount"].replace(",", "")'))
    assert replayed(project, "--as", "internal")["verdict"] == "fixed"


SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("ledger")

@server.tool()
def find_account(name: str) -> str:
    if name == "nobody":
        raise ValueError("no such account")
    return "the account of " + name

server.run()
"""

DESK = """
import sys
from typing import Literal

from agents import *
from agents.mcp import MCPServerStdio
from pydantic import BaseModel
from tracemask.recorder import agent, tool

class Verdict(BaseModel):
    outcome: Literal["paid", "declined"]
    amount: int
    reason: str

@input_guardrail
def polite(context, agent, text):
    print("side effect")
    return GuardrailFunctionOutput(None, False)

@tool_output_guardrail
def redact(data):
    return ToolGuardrailFunctionOutput.reject_content("withheld")

@function_tool(needs_approval=True, tool_output_guardrails=[redact])
def refund(customer: str) -> str:
    print("side effect")
    return "refunded " + customer

@function_tool
def notify(customer: str) -> str:
    raise ConnectionError("cannot reach " + customer)

@tool(rerun=True)
@function_tool
def parse_amount(text: str) -> float:
    return float(text)

@agent(tier="restricted")
async def main(question: str) -> str:
    command = {"command": sys.executable, "args": ["server.py"]}
    async with MCPServerStdio(command, client_session_timeout_seconds=120) as ledger:
        helper = Agent("Helper", tools=[parse_amount]).as_tool("ask_helper", "Reads amounts.")
        billing = Agent("Billing", tools=[refund, notify, helper], mcp_servers=[ledger], output_type=Verdict)
        triage = Agent("Triage", handoffs=[billing], input_guardrails=[polite])
        result = await Runner.run(triage, question, auto_previous_response_id=True)
        state = await RunState.from_string(triage, result.to_state().to_string())
        state.approve(state.get_interruptions()[0])
        result = Runner.run_streamed(triage, state)
        async for _ in result.stream_events():
            pass
        return result.final_output.outcome
"""


def test_handoffs_guardrails_approvals_mcp_and_structured_output_replay_with_no_side_effect(project):
    project.write("server.py", SERVER)
    script = [
        calls("transfer_to_billing"),
        [calls("find_account", name=MARKER), calls("find_account", name="nobody"), calls("notify", customer=MARKER)],
        calls("refund", customer=MARKER),
        calls("ask_helper", input=f"What does {MARKER} owe?"),
        calls("parse_amount", text="1,204.50"),
        "I cannot read it.",
        f'{{"outcome": "paid", "amount": 1204, "reason": "{MARKER} asked"}}',
    ]
    with scripted(project, script):
        assert asyncio.run(load(project, DESK).main(f"Refund {MARKER}")) == "paid"
    recording = project.read()
    assert not recording.run.incomplete
    assert sorted((step.name, step.error_type) for step in recording.failures()) == [
        ("find_account", "ErrorResult"),
        ("notify", "ConnectionError"),
        ("parse_amount", "ValueError"),
    ]
    assert [name for _, kind, name, _ in outline(recording) if kind == "mcp"][:2] == ["connect", "list_tools"]

    for options in ([], ["--as", "internal"]):
        replay = replayed(project, *options)
        assert replay["verdict"] == "reproduced", replay["reason"]
        assert len(replay["steps"]) == len(recording.steps)
        assert replay["steps"][0]["output"] in ("paid", "declined")
        assert executed(replay, "tool") == ["ask_helper", "parse_amount"]
        assert not executed(replay, "mcp") + executed(replay, "guardrail")
        assert "side effect" not in replay["output"]
        assert options or replay["first_difference"] is None


DIRECT = """
import io
from pathlib import Path

from agents import RunConfig, Runner, function_tool, responses_websocket_session
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from tracemask.recorder import agent, outputs, tool
from tracemask.recorder.integrations.openai_agents import sandbox_manifest

FILES = sandbox_manifest("manifest.toml")

@agent(tier="internal")
async def main() -> bool:
    client = UnixLocalSandboxClient()
    async with await client.create(manifest=FILES) as first:
        await first.write(Path("note"), io.BytesIO(b"hello"))
        assert (await first.exec("cp", "secret.txt", "copy", shell=False)).ok()
    saved = client.serialize_session_state(first.state)
    await client.delete(first)
    async with await client.resume(client.deserialize_session_state(saved)) as session:

        @function_tool
        @tool(rerun=True)
        async def read_number() -> int:
            return int((await session.read(Path("copy"))).read())

        async with responses_websocket_session() as socket:
            config = RunConfig(model_provider=socket.provider, sandbox=SandboxRunConfig(session=session, cwd="."))
            await Runner.run(SandboxAgent(name="Worker", tools=[read_number]), "go", run_config=config)
    return (outputs() / "note").exists()
"""


def test_a_websocket_and_direct_use_of_a_sandbox_replay(project):
    project.write("data/secret.txt", MARKER)
    project.manifest({"secret.txt": "restricted"})
    with scripted_socket(project, [calls("exec_command", cmd="cat copy", login=False), calls("read_number"), "done"]):
        assert asyncio.run(load(project, DIRECT).main())
    assert [(s.name, s.status) for s in steps(project.read(), "tool")] == [
        ("write", "ok"),
        ("exec", "ok"),
        ("exec_command", "ok"),
        ("read_number", "error"),
        ("read", "ok"),
    ]
    for options in ([], ["--as", "internal"]):
        replay = replayed(project, *options)
        assert replay["verdict"] == "reproduced", replay["reason"]
        assert executed(replay, "tool") == ["read_number"]
        assert replay["steps"][0]["status"] == "ok"
        assert options or replay["first_difference"] is None


OWN_MODEL = """
import os

from agents import *
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from tracemask.recorder import agent, tool

@function_tool
def look_up(name: str) -> str:
    return name

@output_guardrail
@tool(rerun=True)
def long_enough(context, agent, output):
    return GuardrailFunctionOutput(None, len(output) < 1000)

@agent(tier="restricted")
async def main() -> None:
    secret = os.environ.get("SECRET")
    usage = Usage(requests=1, input_tokens=20, output_tokens=5, total_tokens=25)
    call = ModelStep([function_call("look_up", {"name": secret}, call_id="call_1")], usage=usage)
    model = ScriptedModel([[assistant_message("hello")], call, [assistant_message(secret)]] if secret else [])
    await Runner.run(Agent("Greeter", model=model), "hello", session=SQLiteSession("chat"))
    result = Runner.run_streamed(Agent("Clerk", model=model, tools=[look_up], output_guardrails=[long_enough]), "go")
    async for _ in result.stream_events():
        pass
"""


def test_a_model_with_no_http_is_recorded_and_answered_and_a_rerun_guardrail_trips_again(project):
    project.monkeypatch.setenv("SECRET", MARKER)
    with pytest.raises(OutputGuardrailTripwireTriggered):
        asyncio.run(load(project, OWN_MODEL).main())
    assert [step.input_tokens for step in steps(project.read(), "model")] == [None, 20, None]

    replay = replayed(project, "--as", "internal")
    assert replay["verdict"] == "reproduced", replay["reason"]
    assert executed(replay, "guardrail") == ["long_enough"]
    assert [step["name"] for step in replay["steps"] if step["kind"] == "tool"] == ["look_up"]
