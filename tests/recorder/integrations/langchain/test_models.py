"""Models that are built on neither the openai nor the anthropic client."""

import asyncio

import openai
import pytest
from langchain_core.language_models import BaseChatModel, FakeStreamingListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from support.deepagents import scripted
from tracemask.recorder import record
from tracemask.schemas._messages import text_of


async def gathered(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda model: model.invoke("Hello"),
    "ainvoke": lambda model: asyncio.run(model.ainvoke("Hello")),
    "stream": lambda model: list(model.stream("Hello")),
    "astream": lambda model: asyncio.run(gathered(model.astream("Hello"))),
}


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize(
    "make",
    [lambda: GenericFakeChatModel(messages=iter(["Good day"])), lambda: FakeStreamingListLLM(responses=["Good day"])],
)
def test_each_call_is_one_step(project, how, make):
    with record(tier="public"):
        WAYS[how](make())
    _, step = project.read().steps
    assert (step.kind, text_of(step.input), text_of(step.output)) == ("model", "Hello", "Good day")
    assert step.input_tokens is None


def test_a_stream_that_is_left_is_partial(project):
    with record(tier="public"):
        stream = GenericFakeChatModel(messages=iter(["one two three"])).stream("Hello")
        next(stream)
        stream.close()
    _, step = project.read().steps
    assert (step.partial, text_of(step.output)) == (True, "one")


def test_usage_comes_from_the_reply(project):
    usage = {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13, "input_token_details": {"cache_read": 2}}
    with record(tier="public"):
        GenericFakeChatModel(messages=iter([AIMessage("Hi", usage_metadata=usage)])).invoke("Hello")
    run = project.read().run
    assert (run.input_tokens, run.output_tokens, run.cached_tokens) == (9, 4, 2)


def test_a_model_that_wraps_the_openai_client_counts_once(project):
    class Wrapper(BaseChatModel):
        _llm_type = "wrapper"

        def _generate(self, messages, stop=None, **options):
            reply = openai.OpenAI().responses.create(model="m", input=messages[-1].content)
            return ChatResult(generations=[ChatGeneration(message=AIMessage(reply.output_text))])

    with scripted(project, ["Hi"]), record(tier="public"):
        Wrapper().invoke("Hello")
    _, step = project.read().steps
    assert (step.request_id, step.input_tokens, text_of(step.output)) == ("req_scripted_1", 209, "Hi")
