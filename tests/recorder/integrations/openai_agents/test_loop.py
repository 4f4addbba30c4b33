"""What the record shows of the SDK's loop."""

import asyncio
import json

import pytest
from agents import (
    Agent,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    Model,
    OpenAIProvider,
    RunConfig,
    RunContextWrapper,
    Runner,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    function_tool,
    input_guardrail,
    responses_websocket_session,
    tool_input_guardrail,
)
from agents.models.openai_responses import ResponsesWebSocketError

from support.agents_sdk import MARKER, outline, scripted, scripted_socket, steps, writes
from support.leaks import files_holding
from tracemask.recorder import record, tool
from tracemask.recorder.testing import calls
from tracemask.schemas import Refused
from tracemask.schemas._messages import other_part


async def plain(agent, text, **options):
    return await Runner.run(agent, text, **options)


async def streamed(agent, text, **options):
    result = Runner.run_streamed(agent, text, **options)
    async for _ in result.stream_events():
        pass
    return result


both_ways = pytest.mark.parametrize("run", [plain, streamed])


def recorded(project, script, coroutine, tier="internal"):
    with scripted(project, script), record(tier=tier):
        asyncio.run(coroutine)
    return project.read()


@function_tool
def divide(a: int, b: int) -> float:
    return a / b


@both_ways
def test_parallel_calls_keep_their_ids_results_and_real_exceptions(project, run):
    second_done = asyncio.Event()

    @function_tool
    async def echo(word: str) -> str:
        if word == "first":
            await second_done.wait()
        second_done.set()
        return word.upper()

    turn = [calls("echo", word="first"), calls("echo", word="second"), calls("divide", a=1, b=0)]
    recording = recorded(project, [turn, "done"], run(Agent("Clerk", tools=[echo, divide]), "go"))

    by_id = {step.meta["call_id"]: step for step in steps(recording, "tool")}
    assert (by_id["call_1_0"].output, by_id["call_1_1"].output) == ("FIRST", "SECOND")
    failed = by_id["call_1_2"]
    assert (failed.error_type, failed.error.function, failed.input) == ("ZeroDivisionError", "divide", {"a": 1, "b": 0})
    assert recording.failures() == [failed]
    assert [step.request_id for step in steps(recording, "model")] == ["req_scripted_1", "req_scripted_2"]
    assert steps(recording, "agent")[1].output == "done"


@both_ways
def test_usage_counts_once_across_a_handoff_an_agent_tool_and_a_retry(project, run):
    helper = Agent("Helper", tools=[divide])
    billing = Agent("Billing", tools=[helper.as_tool("ask_helper", "Does sums.")])
    script = [429, calls("transfer_to_billing"), calls("ask_helper", input="6/3"), calls("divide", a=6, b=3), "2", "2."]
    recording = recorded(project, script, run(Agent("Triage", handoffs=[billing]), "go"))

    assert outline(recording) == [
        (1, "agent", "Triage", None),
        (2, "handoff", "transfer_to_billing", None),
        (2, "tool", "ask_helper", None),
        (3, "agent", "Helper", None),
        (4, "tool", "divide", None),
    ]
    assert steps(recording, "handoff")[0].output == {"from": "Triage", "to": "Billing"}
    totals = recording.run
    assert (totals.input_tokens, totals.output_tokens, totals.cached_tokens) == (5 * 209, 5 * 358, 5 * 64)


def test_a_function_under_both_decorators_is_one_step_with_the_marks_options(project):
    @tool
    def query(name):
        return 3

    @function_tool(timeout=30)
    @tool(rerun=True, tier="confidential", failed=lambda count: count > 2)
    async def count(context: RunContextWrapper, name: str) -> int:
        return query(name)

    @function_tool
    @tool(rerun=True)
    def double(n: int) -> int:
        return 2 * n

    script = [calls("count", name="x"), calls("double", n=2), "done"]
    recording = recorded(project, script, plain(Agent("Clerk", tools=[count, double]), "go"))

    assert outline(recording)[1:] == [
        (2, "tool", "count", "ErrorResult"),
        (3, "tool", "query", None),
        (2, "tool", "double", None),
    ]
    assert [step.rerun for step in steps(recording, "tool")] == [True, False, True]
    assert steps(recording, "tool")[0].input == {"name": "x"}
    assert (recording.run.tier, recording.run.incomplete) == ("confidential", False)


def test_a_timeout_bad_arguments_and_a_made_up_tool_are_failures(project):
    @function_tool(timeout=0.01, timeout_error_function=lambda context, error: "try later")
    async def slow() -> str:
        await asyncio.sleep(60)

    script = [calls("slow"), calls("divide", a="one"), calls(MARKER), "done"]
    config = RunConfig(tool_not_found_behavior="return_error_to_model")
    recording = recorded(project, script, plain(Agent("Clerk", tools=[slow, divide]), "go", run_config=config))

    assert [(step.name, step.error_type) for step in recording.failures()] == [
        ("slow", "ToolTimeoutError"),
        ("divide", "ModelBehaviorError"),
        ("(unknown tool)", "ErrorResult"),
    ]
    assert not files_holding(MARKER, project.root)


@both_ways
def test_a_refusal_in_a_tool_stops_the_agent(project, run):
    @function_tool
    def send() -> str:
        raise Refused("Not there.")

    with scripted(project, [calls("send"), "done"]) as model, pytest.raises(Refused), record(tier="internal"):
        asyncio.run(run(Agent("Clerk", tools=[send]), "go"))
    assert len(model.requests) == 1


@both_ways
def test_a_tripped_guardrail_is_the_runs_one_failure(project, run):
    @input_guardrail(run_in_parallel=False)
    def polite(context, agent, text):
        return GuardrailFunctionOutput({"reason": "rude"}, True)

    with pytest.raises(InputGuardrailTripwireTriggered):
        recorded(project, [], run(Agent("Clerk", input_guardrails=[polite]), "rude"))

    [failure] = project.read().failures()
    assert (failure.kind, failure.name) == ("guardrail", "polite")
    assert failure.output == {"decision": "trip", "info": {"reason": "rude"}}


@both_ways
def test_running_out_of_turns_fails_the_agent_step(project, run):
    with pytest.raises(MaxTurnsExceeded):
        recorded(project, [calls("divide", a=1, b=1)], run(Agent("Clerk", tools=[divide]), "go", max_turns=1))
    assert [(step.name, step.error_type) for step in project.read().failures()] == [("Clerk", "MaxTurnsExceeded")]


def test_approvals_and_tool_guardrails_show_why_a_call_did_not_run(project):
    @tool_input_guardrail
    def small(data):
        if json.loads(data.context.tool_arguments)["amount"] > 100:
            return ToolGuardrailFunctionOutput.reject_content("too much")
        return ToolGuardrailFunctionOutput.allow()

    @function_tool(needs_approval=True, tool_input_guardrails=[small])
    def refund(amount: int) -> str:
        return "paid"

    async def main():
        clerk = Agent("Clerk", tools=[refund])
        result = await Runner.run(clerk, "go")
        state = result.to_state()
        state.approve(result.interruptions[0])
        state.approve(result.interruptions[1])
        state.reject(result.interruptions[2], rejection_message="twice")
        await Runner.run(clerk, state)

    recording = recorded(project, [[calls("refund", amount=n) for n in (5, 500, 6)], "done"], main())

    assert steps(recording, "agent")[1].output == {"awaiting_approval": ["refund"] * 3}
    assert [(step.meta["call_id"], step.output) for step in steps(recording, "approval")] == [
        ("call_1_0", {"approved": True}),
        ("call_1_1", {"approved": True}),
        ("call_1_2", {"approved": False, "message": "twice"}),
    ]
    assert [step.output["decision"] for step in steps(recording, "guardrail")] == ["allow", "reject"]
    assert [step.input for step in steps(recording, "tool")] == [{"amount": 5}]


def test_custom_shell_and_patch_tools_are_steps(project):
    class Editor:
        def update_file(self, operation):
            return ApplyPatchResult("failed", "no such line")

        create_file = delete_file = update_file

    def shell(request):
        return ShellResult([ShellCommandOutput(stderr="no", outcome=ShellCallOutcome("exit", 7))])

    tools = [
        CustomTool("parse", "Parses.", lambda context, text: int(text)),
        ShellTool(shell),
        ApplyPatchTool(Editor()),
    ]
    item = {"id": "item", "status": "completed"}
    operation = {"type": "update_file", "path": "a.py", "diff": "@@\n-a\n+b\n"}
    script = [
        writes("parse", "twelve"),
        other_part(item | {"type": "shell_call", "call_id": "call_shell", "action": {"commands": ["make"]}}),
        other_part(item | {"type": "apply_patch_call", "call_id": "call_patch", "operation": operation}),
        "done",
    ]
    recording = recorded(project, script, plain(Agent("Clerk", tools=tools), "go"))

    assert [(s.name, s.meta["call_id"], s.error_type, s.exit_code) for s in steps(recording, "tool")] == [
        ("parse", "call_1_0", "ValueError", None),
        ("shell", "call_shell", "NonZeroExit", 7),
        ("apply_patch", "call_patch", "ErrorResult", None),
    ]


def test_a_chain_keeps_the_link_to_each_previous_response(project):
    run = plain(Agent("Clerk", tools=[divide]), "go", auto_previous_response_id=True)
    first, second = steps(recorded(project, [calls("divide", a=1, b=1), "done"], run), "model")
    assert second.input["parameters"]["previous_response_id"] == first.response_id == "resp_scripted_1"


@pytest.mark.parametrize("stream", [False, True])
def test_a_websocket_call_has_usage_and_no_request_id_unless_it_fails(project, stream):
    async def ask(session):
        clerk = Agent("Clerk", tools=[divide])
        if not stream:
            return await session.run(clerk, "go")
        async for _ in session.run_streamed(clerk, "go").stream_events():
            pass
        return None

    async def main():
        async with responses_websocket_session() as session:
            await ask(session)
            with pytest.raises(ResponsesWebSocketError):
                await ask(session)

    with scripted_socket(project, [calls("divide", a=1, b=1), "done", 500]), record(tier="internal"):
        asyncio.run(main())

    recording = project.read()
    assert [(s.request_id, s.response_id, s.input_tokens, s.error_type) for s in steps(recording, "model")] == [
        (None, "resp_scripted_1", 209, None),
        (None, "resp_scripted_2", 209, None),
        ("req_scripted_3", None, None, "ResponsesWebSocketError"),
    ]
    assert recording.run.output_tokens == 2 * 358


def test_outside_a_run_nothing_is_recorded(project):
    recorded(project, ["done"], plain(Agent("Clerk"), "go"))
    with scripted(project, [calls("divide", a=4, b=2), "two"]):
        assert asyncio.run(plain(Agent("Clerk", tools=[divide]), "go")).final_output == "two"
    assert len(project.cli("runs", "--json").json) == 1
    assert not steps(project.read(), "tool")


@pytest.mark.parametrize("by", ["session", "conversation_id", "previous_response_id"])
def test_a_continued_conversation_inherits_its_tier(project, by):
    link = {"session": SQLiteSession("chat"), "conversation_id": "conv_1", "previous_response_id": "resp_scripted_1"}
    first = {} if by == "previous_response_id" else {by: link[by]}
    with scripted(project, ["one", "two", "three"]):
        tiers = []
        for tier, options in [("confidential", first), ("public", {}), ("public", {by: link[by]})]:
            with record(tier=tier) as run:
                asyncio.run(plain(Agent("Clerk"), "go", **options))
            tiers.append(run.tier)
    assert tiers == ["confidential", "public", "confidential"]


@both_ways
def test_a_users_model_that_calls_http_counts_once(project, run):
    class Wrapper(Model):
        def get_response(self, *args, **kwargs):
            return OpenAIProvider().get_model("gpt-5.1").get_response(*args, **kwargs)

        def stream_response(self, *args, **kwargs):
            return OpenAIProvider().get_model("gpt-5.1").stream_response(*args, **kwargs)

    recording = recorded(project, ["done"], run(Agent("Clerk", model=Wrapper()), "go"))
    assert [step.request_id for step in steps(recording, "model")] == ["req_scripted_1"]
    assert recording.run.input_tokens == 209
