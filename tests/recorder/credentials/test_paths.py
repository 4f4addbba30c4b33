"""The same credentials, by every way into the store."""

import json

import anthropic
import openai
import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from support.intake import agent, chat, envelope, imported, intake, span, tool
from support.leaks import holds
from support.provider import provider, response
from tracemask.recorder import record
from tracemask.recorder.credentials import REMOVED
from tracemask.recorder.otel import TracemaskSpanProcessor
from tracemask.recorder.proxy import Proxy, serving
from tracemask.recorder.testing import ScriptedModel
from tracemask.schemas import pack

SECRETS = TOKEN, SEARCH, OLDER, MCP, HEADER, KEY = (
    "Tk4nOfAnMcpServer81",
    "Se4rchKeyOfAzure552",
    "O1derSearchKey90417",
    "T0kenOfAHostedTool3",
    "He4derOfAHostedTool",
    "sk-proj-0wnKeyOfTheClient7731",
)
DATA = "My password is hunter22, for the ask-about-order-2026-0001-draft."
PROMPT = f"{DATA}\nOPENAI={KEY}"
SETTINGS = {
    "mcp_servers": [{"url": "https://mcp.test", "authorization_token": TOKEN}],
    "data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": SEARCH}}}],
    "dataSources": [{"parameters": {"indexName": "claims", "key": OLDER}}],
}
TOOLS = [{"type": "mcp", "server_label": "crm", "authorization": MCP, "headers": {"X-Api-Key": HEADER}}]
BODY = {"model": "m", "input": PROMPT, "tools": TOOLS, **SETTINGS}


def check(project, runs=1):
    """Read with the top key, every run has its data and none of the credentials."""
    found = [project.read(run.run_id) for run in project.reader().runs()]
    assert len(found) == runs
    for run in found:
        stored = pack([run.meta, [[s.input, s.output, s.meta, s.error and s.error.stored()] for s in run.steps]])
        assert [secret for secret in SECRETS if holds(stored, secret)] == []
        assert holds(stored, DATA) and holds(stored, REMOVED)


def ask(url):
    with openai.OpenAI(base_url=url, api_key=KEY) as client:
        client.responses.create(model="m", input=PROMPT, tools=TOOLS, extra_body=SETTINGS)


def test_the_openai_client(project):
    with provider() as (url, seen):
        with record():
            ask(url)
        with record(), openai.OpenAI(base_url=url, api_key=KEY) as client:
            client.responses.input_tokens.count(model="m", input=PROMPT, tools=TOOLS)
    assert seen[0] == BODY
    check(project, 2)


def test_the_anthropic_client(project):
    with ScriptedModel(["Hello"]) as model, record():
        client = anthropic.Anthropic(base_url=model.url, api_key=KEY)
        messages = [{"role": "user", "content": PROMPT}]
        client.beta.messages.create(model="m", max_tokens=9, messages=messages, mcp_servers=SETTINGS["mcp_servers"])
    assert TOKEN in str(model.requests)
    check(project)


def test_a_langchain_model_with_a_client_of_its_own(project, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    with record():
        GenericFakeChatModel(messages=iter(["Hello"])).invoke(PROMPT, tools=TOOLS, **SETTINGS)
    check(project)


def test_the_proxy(project):
    with provider() as (upstream, seen), serving(Proxy(upstream)) as url:
        ask(f"{url}/v1")
    assert seen == [BODY]
    check(project)


def test_the_span_processor(project):
    traces = TracerProvider(shutdown_on_exit=False)
    traces.add_span_processor(TracemaskSpanProcessor())
    OpenAIInstrumentor().instrument(tracer_provider=traces)
    try:
        with provider() as (url, _):
            ask(url)
    finally:
        OpenAIInstrumentor().uninstrument()
        traces.shutdown()
    check(project)


def test_spans_in_a_file_and_at_the_receiver(project):
    def traces(at):
        cut_short = json.dumps(BODY)[:-1]
        sent = {"http.request.header.x_api_key": HEADER, "url.full": f"https://search.test/?api-key={SEARCH}"}
        return [
            span(1, None, chat(input__value=BODY, output__value=response("r", tools=TOOLS)), trace=at + 1),
            span(1, None, chat(input__value=cut_short), trace=at + 2),
            span(1, None, agent() | {"input.value": BODY}, trace=at + 3, events=[("request", {"body": BODY})]),
            span(1, None, tool("env", f"{PROMPT} {HEADER} {SEARCH}"), trace=at + 4, error=f"401 for Bearer {MCP}"),
            span(2, 1, sent, trace=at + 4),
        ]

    imported(project, envelope(*traces(10), resource={"api_key": OLDER}))
    with intake() as send:
        send(*traces(20), resource={"api_key": OLDER})
    check(project, 8)


@pytest.mark.parametrize("key", [KEY, HEADER])
def test_a_logged_request(project, key):
    request = BODY | {"input": f"{DATA} {key}", "headers": {"Authorization": f"Bearer {key}"}}
    imported(project, {"request": request, "response": response("r", tools=TOOLS)})
    check(project)
