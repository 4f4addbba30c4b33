"""What each instrumentation's attributes become, and what must stay out of the skeleton."""

import json

import pytest

from support.intake import agent, chat, envelope, imported, span, tool
from support.leaks import files_holding, holds
from tracemask.schemas._messages import call_part, message, messages_of, response_part

MARKER = "Zq7marker4815162342"
ASKED = [message("system", "Be brief."), message("user", "Where is A1?")]
CALL = message("assistant", call_part("c1", "lookup", '{"order": "A1"}'))
RAW_ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is A1?"}]
RAW_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"order": "A1"}'}}],
}
OPENLLMETRY = {
    "llm.request.type": "chat",
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": "Be brief.",
    "gen_ai.prompt.1.role": "user",
    "gen_ai.prompt.1.content": [{"type": "text", "text": "Where is A1?"}],
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.tool_calls.0.id": "c1",
    "gen_ai.completion.0.tool_calls.0.name": "lookup",
    "gen_ai.completion.0.tool_calls.0.arguments": '{"order": "A1"}',
}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": "Where is A1?"}),
    ("gen_ai.choice", {"message": RAW_CALL}),
]
MODEL_SPANS = {
    "openllmetry": span(1, None, OPENLLMETRY),
    "message events": span(1, None, chat(), events=EVENTS),
    "content events": span(
        1,
        None,
        {"gen_ai.request.model": "gpt-4o"},
        events=[
            ("gen_ai.content.prompt", {"gen_ai.prompt": RAW_ASKED}),
            ("gen_ai.content.completion", {"gen_ai.completion": [RAW_CALL]}),
        ],
    ),
    "older pydantic-ai": span(1, None, chat(events=[{"event.name": name, **fields} for name, fields in EVENTS])),
    "details event": span(
        1,
        None,
        chat(),
        events=[
            (
                "gen_ai.client.inference.operation.details",
                {"gen_ai.input.messages": ASKED, "gen_ai.output.messages": [CALL]},
            )
        ],
    ),
    "cut by the attribute limit": span(
        1,
        None,
        {
            "openinference.span.kind": "LLM",
            "input.value": {"messages": RAW_ASKED},
            "output.value": RAW_CALL,
            "llm.input_messages.1.message.content": "Where is A1?",
        },
    )
    | {"droppedAttributesCount": 3},
}


@pytest.mark.parametrize("dialect", MODEL_SPANS)
def test_a_model_span_gives_its_prompt_and_reply(project, dialect):
    [run] = imported(project, envelope(MODEL_SPANS[dialect]))
    [step] = run.steps
    assert (step.kind, messages_of(step.input), step.output) == (
        "model",
        ASKED,
        {"messages": [CALL], "finish_reason": "tool_call"},
    )


def test_pydantic_ais_totals_are_not_counted_and_its_exception_is_the_failure(project):
    trace = (
        'Traceback (most recent call last):\n  File "app.py", line 9, in refund\n    raise ModelRetry("declined")\n'
        "pydantic_ai.exceptions.ModelRetry: declined"
    )
    raised = {"exception.type": "pydantic_ai.exceptions.ModelRetry", "exception.message": "declined"}
    root = {"agent_name": "billing", "gen_ai.aggregated_usage.input_tokens": 209, "final_result": "No."}
    called = {"gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "c1", "tool_arguments": {"order": "A1"}}
    failed = span(3, 1, called, error="declined", events=[("exception", raised | {"exception.stacktrace": trace})])
    [run] = imported(project, envelope(span(1, None, root), span(2, 1, chat((209, 358))), failed))
    assert (run.run.name, run.run.total_tokens, run.steps[0].output) == ("billing", 567, "No.")
    step = run.steps[2]
    assert (step.name, step.input, step.meta["call_id"]) == ("refund", {"order": "A1"}, "c1")
    assert (step.error_type, step.error.function, step.error.message) == ("ModelRetry", "refund", "declined")


def test_openllmetrys_decorators_give_agents_and_tools(project):
    def entity(kind, name):
        return {"traceloop.span.kind": kind, "traceloop.entity.name": name}

    called = {"traceloop.entity.input": {"args": [], "kwargs": {"n": 1}}, "traceloop.entity.output": {"error": "no"}}
    [run] = imported(
        project, envelope(span(1, None, entity("workflow", "desk")), span(2, 1, entity("tool", "pay") | called))
    )
    assert [(s.kind, s.name, s.status) for s in run.steps] == [("agent", "desk", "ok"), ("tool", "pay", "error")]
    assert run.steps[1].input == {"n": 1}


def test_foreign_names_and_unknown_attributes_are_kept_as_payload(project):
    odd = {f"app.{MARKER}": MARKER, "error.type": f"no {MARKER}", "session.id": MARKER}
    spans = [
        span(1, None, odd, name=MARKER, error=MARKER, events=[(MARKER, {"exception.type": MARKER})]),
        span(2, 1, chat(gen_ai__response__model=f"{MARKER} wrote", gen_ai__response__finish_reasons=MARKER)),
        span(3, 1, {"openinference.span.kind": "TOOL"}, name=MARKER),
        span(4, 1, {"openinference.span.kind": MARKER, "gen_ai.operation.name": MARKER}),
    ]
    [run] = imported(project, envelope(*spans, resource={"service.name": MARKER}), "--tier", "restricted")
    meta = run.steps[0].meta
    assert (meta["span_name"], meta["attributes"], meta["resource"]) == (MARKER, odd, {"service.name": MARKER})
    assert files_holding(MARKER, project.store) == []
    for arguments in (["show", "last", "--json"], ["show", "last", "--full"], ["runs", "--json"]):
        assert not holds(project.cli(*arguments, "--as", "internal").text, MARKER)


def test_credentials_in_attributes_are_never_stored(project):
    given = {
        "http.request.header.authorization": MARKER,
        "llm.headers": MARKER,
        "http.response.header.set-cookie": MARKER,
    }
    imported(project, envelope(span(1, None, chat(llm__invocation_parameters={"api_key": MARKER, "seed": 4}) | given)))
    assert MARKER not in project.cli("show", "last", "--json").out
    assert project.read().steps[0].input["parameters"] == {"api_key": "credential-removed", "seed": 4}


def transcript(name, result, **fields):
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}]}
    answer = [] if result is None else [{"role": "tool", "tool_call_id": "c", "content": result}]
    return {"messages": [{"role": "user", "content": "Go."}, call, *answer], **fields}


@pytest.mark.parametrize(
    "run",
    [
        transcript("find_mia_li", "Error: unknown tool find_mia_li"),
        transcript("find_mia_li", "Unknown action find_mia_li"),
        transcript("find_mia_li", "Error: find_mia_li is not a valid tool, try one of [lookup]."),
        transcript("find_mia_li", "Tool 'find_mia_li' not found in agent Billing"),
        transcript("find_mia_li", "Error: 'find_mia_li'"),
        transcript("find_mia_li", None),
        transcript("find_mia_li_3668", "Error: failed"),
        transcript("find_mia_li", "fine", tools=[{"type": "function", "function": {"name": "lookup"}}]),
    ],
)
def test_a_tool_name_that_the_model_made_up_is_payload(project, run):
    [recording] = imported(project, run)
    step = recording.steps[-1]
    assert (step.name, step.meta["name"][:11]) == ("(unknown tool)", "find_mia_li")
    assert files_holding("find_mia_li", project.store) == []


@pytest.mark.parametrize(
    "runs",
    [
        [transcript("get_user", "Error: user not found")],
        [transcript("get_user", "Error executing tool get_user: invalid action for this account")],
        [transcript("get_user", None, tools=[{"name": "get_user", "input_schema": {}}])],
        [transcript("get_user", None), transcript("get_user", "Mia")],
    ],
)
def test_a_real_tools_name_is_skeleton_even_if_it_never_succeeds_in_the_run(project, runs):
    assert imported(project, runs)[0].steps[-1].name == "get_user"


def test_a_tool_that_ran_keeps_a_name_with_spaces(project):
    assert imported(project, envelope(span(1, None, tool("Search the web"))))[0].steps[0].name == "Search the web"


def test_a_tool_span_for_a_made_up_name_hides_it(project):
    refused = span(2, 1, tool("find_mia_li", "Unknown tool name: 'find_mia_li'"), error="")
    [run] = imported(project, envelope(span(1, None, agent()), refused))
    assert (run.steps[1].name, run.steps[1].status) == ("(unknown tool)", "error")


def test_a_tool_span_named_only_by_its_span_takes_a_declared_name(project):
    asked = chat(gen_ai__tool__definitions=[{"name": "lookup"}])
    [run] = imported(
        project, envelope(span(1, None, asked), span(2, None, {"openinference.span.kind": "TOOL"}, name="lookup"))
    )
    assert run.steps[1].name == "lookup"


def test_parallel_calls_are_recovered_by_id_and_only_from_the_latest_turn(project):
    earlier = [message("assistant", call_part("a", "old", "{}")), message("tool", response_part("a", "old"))]
    calls = message("assistant", call_part("a", "one", '{"n": 1}'), call_part("b", "two", '{"n": 2}'))
    results = message("user", response_part("b", "second"), response_part("a", "Error: first"))
    [run] = imported(project, envelope(span(1, None, chat(gen_ai__input__messages=[*earlier, calls, results]))))
    assert [(s.name, s.input, s.output, s.status) for s in run.steps[:2]] == [
        ("one", {"n": 1}, "Error: first", "error"),
        ("two", {"n": 2}, "second", "ok"),
    ]
    assert run.run.tool_steps == 2


def test_an_anthropic_transcript(project):
    use = {"type": "tool_use", "id": "t1", "name": "lookup", "input": {"order": "A1"}}
    result = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "is_error": True,
        "content": [{"type": "text", "text": "No."}],
    }
    turns = [("user", "Where is A1?"), ("assistant", [use]), ("user", [result]), ("assistant", "Lost.")]
    body = {"model": "claude-x", "system": "Be brief.", "messages": [{"role": r, "content": c} for r, c in turns]}
    [run] = imported(project, body)
    assert (run.run.origin, [step.name for step in run.steps]) == (
        "anthropic-messages",
        ["chat", "claude-x", "lookup", "claude-x"],
    )
    assert messages_of(run.steps[1].input) == ASKED
    assert (run.steps[2].input, run.steps[2].error.message) == ({"order": "A1"}, "No.")


def response(number, *output, **more):
    usage = {"input_tokens": 10, "output_tokens": 2}
    return {"object": "response", "id": f"resp_{number}", "model": "gpt-4o", "output": output, "usage": usage, **more}


FUNCTION_CALL = {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": '{"order": "A1"}'}
FUNCTION_OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "Error: lost"}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Lost."}]}


def test_responses_api_items_and_objects(project):
    items = [*RAW_ASKED, {"type": "reasoning", "summary": []}, FUNCTION_CALL, FUNCTION_OUTPUT, SAID]
    objects = [*RAW_ASKED, response(1, FUNCTION_CALL), FUNCTION_OUTPUT, response(2, SAID)]
    for listed, tokens in ((items, None), (objects, 24)):
        [run] = imported(project, listed)
        assert [(s.kind, s.status) for s in run.steps[1:]] == [("model", "ok"), ("tool", "error"), ("model", "ok")]
        assert (run.run.origin, run.run.total_tokens) == ("openai-responses", tokens)
    assert run.steps[1].response_id == "resp_1"


def test_responses_are_one_run_only_where_they_are_chained(project):
    lines = [response(1, SAID), response(2, SAID), response(3, SAID, previous_response_id="resp_1")]
    runs = imported(project, "\n".join(map(json.dumps, lines)).encode())
    assert [run.run.model_steps for run in runs] == [2, 1]


def test_a_logged_request_with_its_reply(project):
    reply = {
        "id": "chatcmpl-1",
        "choices": [{"message": RAW_CALL}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 1},
    }
    [run] = imported(project, {"request": {"messages": RAW_ASKED, "model": "gpt-4o"}, "response": reply})
    assert (messages_of(run.steps[1].input), run.steps[1].name, run.run.total_tokens) == (ASKED, "gpt-4o", 6)
