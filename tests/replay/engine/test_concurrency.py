import json
import random
import time

import pytest

from tracemask.recorder.testing import ScriptedModel
from tracemask.replay.engine._code import find_code
from tracemask.replay.engine._isolation import choose_isolation
from tracemask.replay.engine._result import Options
from tracemask.replay.engine._sandbox import Sandbox as Stage
from tracemask.replay.engine._verdict import Judge
from tracemask.schemas._messages import text_of

THREADS = """
    from concurrent.futures import ThreadPoolExecutor, as_completed
    import openai
    from tracemask.recorder import agent, tool

    @tool
    def look_up(order):
        return order[::-1]

    @tool(rerun=True)
    def collect(pairs):
        raise ValueError(len(pairs))

    @agent(tier="restricted")
    def main(url, orders):
        client = openai.OpenAI(base_url=url)
        def ask(order):
            first = client.responses.create(model="m", input=f"About {order}").output_text
            return [order, look_up(order), first, client.responses.create(model="m", input="Go on").output_text]
        with ThreadPoolExecutor(4) as pool:
            collect([done.result() for done in as_completed([pool.submit(ask, order) for order in orders])])
"""
TASKS = (
    THREADS[: THREADS.index("    def main")]
    + """    async def main(url, orders):
        import asyncio
        client = openai.AsyncOpenAI(base_url=url)
        async def ask(order):
            first = (await client.responses.create(model="m", input=f"About {order}")).output_text
            return [order, look_up(order), first, (await client.responses.create(model="m", input="Go on")).output_text]
        collect([await done for done in asyncio.as_completed([asyncio.create_task(ask(order)) for order in orders])])
"""
)
START = "import agent, asyncio, json, sys; asyncio.run(agent.main(*json.loads(sys.argv[1])))"


@pytest.mark.parametrize("code", [THREADS, TASKS], ids=["threads", "tasks"])
def test_concurrent_calls_replay_the_same_twenty_times(project, code):
    rng = random.Random(1)

    def turn(messages):
        time.sleep(rng.random() / 10)
        return f"Ticket T-{rng.randrange(10**8, 10**9)} for {text_of({'messages': messages})}"

    project.write("agent.py", code)
    with ScriptedModel(turn) as model:
        project.python("-c", START, json.dumps([f"{model.url}/v1", [f"OR-55210{n}" for n in range(5)]]), status=1)
    cleared = project.read()
    masked = project.cli("replay", "last", "--as", "internal", "--json").json
    assert masked["verdict"] == "reproduced"
    assert [order in reply for order, _, reply, _ in masked["steps"][-1]["input"]["pairs"]] == [True] * 5

    options, isolation = Options(), choose_isolation()
    staged = find_code(cleared.code, project.folder)
    with Stage(staged, options, isolation, []) as stage:
        results = [Judge(cleared, stage.run(cleared), staged, options, isolation).replay() for _ in range(20)]
    assert [(result.verdict, result.first_difference) for result in results] == [("reproduced", None)] * 20


def test_a_fresh_token_in_a_prompt_is_a_difference_that_does_not_stop_the_replay(project):
    project.write(
        "agent.py",
        """
        import secrets, openai
        from tracemask.recorder import agent, tool

        @agent(tier="restricted")
        def main(url):
            reply = openai.OpenAI(base_url=url).responses.create(model="m", input=secrets.token_hex(16))
            tool(name="parse", rerun=True)(lambda text: int(text))(reply.output_text)
    """,
    )
    with ScriptedModel(["several"]) as model:
        project.python("-c", f"import agent; agent.main('{model.url}/v1')", status=1)
    for clearance in ("restricted", "internal"):
        result = project.cli("replay", "last", "--as", clearance, "--json").json
        assert result["verdict"] == "reproduced"
        assert result["first_difference"].startswith("step 2 (model m): input.messages[0].parts[0].content was")
