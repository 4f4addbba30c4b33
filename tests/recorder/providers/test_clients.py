"""The real openai and anthropic clients, against a scripted model and recorded exchanges on loopback."""

import asyncio
import hashlib
import json
import os

import anthropic
import openai
import pytest
import yaml

from support.leaks import holds
from support.project import shared_data
from support.served import Served
from tracemask.recorder import record
from tracemask.recorder.testing import ScriptedModel, calls
from tracemask.schemas._messages import parts_of, text_of
from tracemask.schemas._packing import pack_recording

ASK = [{"role": "user", "content": "Grüezi"}]
REQUESTS = {
    "chat": lambda c, **more: c.chat.completions.create(model="gpt-4o", messages=ASK, **more),
    "responses": lambda c, **more: c.responses.create(model="gpt-4o", input="Grüezi", **more),
    "messages": lambda c, **more: c.messages.create(model="claude-sonnet-4-5", max_tokens=9, messages=ASK, **more),
}


def client(api, url, prefix=""):
    if api == "messages":
        return getattr(anthropic, f"{prefix}Anthropic")(base_url=url)
    return getattr(openai, f"{prefix}OpenAI")(base_url=f"{url}/v1")


def models(project):
    return [step for step in project.read().steps if step.kind == "model"]


@pytest.mark.parametrize("api", REQUESTS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prefix", ["", "Async"])
def test_each_attempt_is_a_step_and_usage_counts_once(project, api, stream, prefix):
    async def ask(url):
        async with client(api, url, prefix) as asking:
            reply = await REQUESTS[api](asking, stream=stream)
            return [event async for event in reply] if stream else reply

    with ScriptedModel([429, ["Hello", calls("look", at="this")]]) as model, record(tier="public"):
        asyncio.run(ask(model.url)) if prefix else list(REQUESTS[api](client(api, model.url), stream=stream))

    refused, step = models(project)
    assert (refused.request_id, refused.error_type, refused.input_tokens) == ("req_scripted_1", "RateLimitError", None)
    assert (step.request_id, step.response_id, step.attempt, step.partial) == (
        "req_scripted_2",
        "resp_scripted_2",
        2,
        False,
    )
    assert (step.input_tokens, step.cached_tokens, step.output_tokens) == (209, 64, 358)
    assert step.reasoning_tokens == (None if api == "messages" else 166)
    assert text_of(step.output) == "Hello"
    assert parts_of(step.output, "tool_call")[0]["name"] == "look"
    recording = project.read()
    assert recording.run.prompt_hash == hashlib.sha256("Grüezi".encode()).hexdigest()
    assert (recording.run.total_tokens, recording.run.usage_partial) == (567, False)
    assert recording.run.cost_usd > 0
    assert recording.failures() == []


def test_an_unknown_model_has_no_cost_and_a_secret_prompt_no_plain_hash(project):
    with ScriptedModel(["Hi"]) as model, record(tier="internal"):
        client("chat", model.url).chat.completions.create(model="our-own-7b-x", messages=ASK)
    (step,) = models(project)
    assert step.cost_usd is None
    assert step.meta["prompt_sha256"] == hashlib.sha256("Grüezi".encode()).hexdigest() != step.prompt_hash


def test_a_client_outside_a_run_is_left_alone(project):
    with record(tier="public"):
        pass
    with ScriptedModel(["Hi"]) as model:
        assert REQUESTS["responses"](client("responses", model.url)).output_text == "Hi"
    assert models(project) == []


@pytest.mark.parametrize("closed", [True, False])
def test_a_stream_left_early_is_partial(project, closed):
    chunk = {"id": "chatcmpl-1", "model": "gpt-4o", "choices": [{"index": 0, "delta": {"content": "Once"}}]}
    reply = (
        200,
        {"content-type": "text/event-stream", "x-request-id": "req_1"},
        f"data: {json.dumps(chunk)}\n\n".encode(),
    )
    with Served([reply], pause=True) as server, record(tier="public"):
        stream = REQUESTS["chat"](client("chat", server.url), stream=True)
        next(stream)
        if closed:
            stream.close()
    (step,) = models(project)
    assert (step.partial, step.status, step.request_id, text_of(step.output)) == (True, "ok", "req_1", "Once")
    assert step.output_tokens is None
    assert project.read().run.usage_partial


def test_keys_and_cookies_are_never_stored(project):
    key = os.environ["OPENAI_API_KEY"]
    body = json.dumps({"error": {"message": f"Incorrect API key provided: {key}"}}).encode()
    reply = (401, {"content-type": "application/json", "set-cookie": "id=cookie-value-123", "x-echo": key}, body)
    with Served([reply]) as server, record(tier="public"), pytest.raises(openai.AuthenticationError) as caught:
        REQUESTS["chat"](client("chat", server.url))
    stored = pack_recording(project.read())
    assert key in str(caught.value)
    assert holds(stored, "Incorrect API key")
    assert not holds(stored, key)
    assert not holds(stored, "cookie-value-123")


AGENT = """
    import anthropic, openai
    from tracemask.recorder import agent, tool

    @tool(rerun=True)
    def saw(kinds):
        return kinds

    @agent(tier="restricted")
    def main(url, requests):
        for api, body, stream in requests:
            if not api:
                create = anthropic.Anthropic(base_url=url).messages.create
            else:
                client = openai.OpenAI(base_url=url)
                create = [client.responses.create, client.chat.completions.create][len(api) - 1]
            fields = [{"messages": [], "max_tokens": 9}, {}, {"messages": []}][len(api)]
            try:
                reply = create(model="any", stream=len(stream) > 0, extra_body=body, **fields)
                saw(len(list(reply)) > 0 if stream else reply.model_dump(warnings=False))
            except openai.APIStatusError as error:
                saw([error.status_code, error.request_id])
"""


def cassettes():
    paths = [
        *shared_data("openai-http-otel-contrib").glob("*.yaml"),
        *shared_data("anthropic-http-openllmetry").glob("*.yaml"),
    ]
    return {path.stem: yaml.safe_load(path.read_text())["interactions"] for path in sorted(paths)}


# The end of the response id, then input (with cached), output, cached and reasoning tokens.
REFUSED = ("", None, None, None, None)
USAGE = {
    "test_anthropic_prompt_caching_legacy": [("kc6k", 1167, 187, 0, None), ("tNVF", 1167, 202, 1163, None)],
    "test_anthropic_thinking_streaming_legacy": [("z49Y", 52, 216, 0, None)],
    "test_anthropic_tools_legacy": [("HmGt", 514, 152, None, None)],
    "test_chat_completion_404": [REFUSED],
    "test_chat_completion_multiple_tools_streaming_with_content": [("4dAp", 75, 51, 0, 0)],
    "test_chat_completion_streaming_not_complete": [("eOn4", None, None, None, None)],
    "test_chat_completion_tool_calls_with_content": [("ef6U", 75, 51, 0, 0), ("ZUzR", 99, 25, 0, 0)],
    "test_responses_create_api_error": [REFUSED],
    "test_responses_create_captures_tool_call_content": [("96de", 72, 8, 0, 0)],
    "test_responses_create_reports_reasoning_tokens": [("9fef", 44, 288, 0, 9)],
    "test_responses_create_streaming": [("1eb3", 22, 6, 0, 0)],
}


def test_recorded_exchanges_give_their_ids_and_usage_and_replay(project):
    found = [(name, item) for name, items in cassettes().items() for item in items]
    replies, requests = [], []
    for _, item in found:
        response, body = item["response"], item["response"]["body"]["string"]
        headers = {name.lower(): values[0] for name, values in response["headers"].items()}
        replies.append((response["status"]["code"], headers, body if isinstance(body, bytes) else body.encode()))
        sent = json.loads(item["request"]["body"])
        api = ["messages", "responses", "completions"].index(item["request"]["uri"].rpartition("/")[2])
        # A list's length survives masking, where a flag would be drawn anew.
        requests.append([[1] * api, sent, [1] * bool(sent.pop("stream", False))])
    project.write("agent.py", AGENT)
    with Served(replies) as server:
        project.python(
            "-c", "import agent, json, sys; agent.main(*json.load(sys.stdin))", input=json.dumps([server.url, requests])
        )

    steps = models(project)
    assert [step.request_id for step in steps] == [h.get("x-request-id") or h["request-id"] for _, h, _ in replies]
    usage = {}
    for (name, _), step in zip(found, steps, strict=True):
        usage.setdefault(name, []).append(
            (
                (step.response_id or "")[-4:],
                step.input_tokens,
                step.output_tokens,
                step.cached_tokens,
                step.reasoning_tokens,
            )
        )
    assert usage == USAGE

    cleared = project.cli("replay", "last", "--json").json
    assert (cleared["verdict"], cleared["first_difference"]) == ("played", None)
    masked = project.cli("replay", "last", "--as", "internal", "--json").json
    for result in (cleared, masked):
        assert [step["status"] for step in result["steps"] if step["executed"]] == ["ok"] * (1 + len(found))
