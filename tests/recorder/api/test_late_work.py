"""Work that outlives its agent's function: background tasks, workers and returned streams."""

import asyncio
import gc
import queue
import threading

import pytest
from fastapi.responses import StreamingResponse

from tracemask.recorder import agent, outputs, tool
from tracemask.recorder.run import _live_run
from tracemask.replay import replay


@tool
def send(what):
    return what


def sent(project, run="last"):
    return [step.input["what"] for step in project.read(run).steps if step.kind == "tool"]


def after_the_run(work):
    """Runs an agent that starts a thread, and lets the thread do its work once the run has ended."""
    go, threads = threading.Event(), []

    @agent(tier="confidential")
    def request():
        threads.append(threading.Thread(target=lambda: go.wait() and work()))
        threads[0].start()

    request()
    go.set()
    threads[0].join()


def test_a_thread_records_into_its_run_after_the_end(project):
    after_the_run(lambda: [send(1), send(2)])
    assert (sent(project), project.read().run.incomplete) == ([1, 2], False)


def test_past_the_limit_the_run_says_that_work_is_missing(project, monkeypatch):
    monkeypatch.setattr(_live_run, "LATE_MINUTES", 0)
    after_the_run(lambda: send(1))
    assert (sent(project), project.read().run.incomplete) == ([], True)


def test_an_agent_that_late_work_calls_is_a_new_run_with_the_old_ones_tier(project):
    after_the_run(agent(lambda: send(1), name="summary", tier="public"))
    assert [(run.name, run.tier) for run in project.reader().runs()] == [
        ("summary", "confidential"),
        ("request", "confidential"),
    ]


def test_a_worker_task_leaves_its_run_with_the_first_job_of_another(project):
    async def serve():
        jobs, workers = asyncio.Queue(), []

        async def work():
            while job := await jobs.get():
                job()

        @agent(tier="restricted")
        async def first():
            workers.append(asyncio.create_task(work()))
            await jobs.put(lambda: send("own"))

        await first()
        for job in (lambda: send("another's"), agent(lambda: send("later"), name="second", tier="public"), None):
            await jobs.put(job)
        await workers[0]

    asyncio.run(serve())
    second, first = project.reader().runs()
    assert (sent(project, first.run_id), sent(project, second.run_id), second.tier) == (["own"], ["later"], "public")


def test_so_does_a_worker_thread(project):
    jobs = queue.Queue()
    jobs.put("another's")
    after_the_run(lambda: [send("own"), send(jobs.get())])
    assert sent(project) == ["own"]


def pieces():
    for number in range(2):
        (outputs() / "log.txt").write_text("so far")
        yield send(str(number))


async def pieces_async():
    for piece in pieces():
        yield piece


async def drained(stream):
    return [piece async for piece in stream]


@pytest.mark.parametrize(
    ("make", "drain"),
    [
        (pieces, list),
        (pieces_async, lambda stream: asyncio.run(drained(stream))),
        (lambda: StreamingResponse(pieces_async()), lambda response: asyncio.run(drained(response.body_iterator))),
    ],
)
def test_a_run_that_returns_a_stream_ends_when_that_is_drained(project, make, drain):
    result = agent(lambda: make(), name="chat")()
    assert project.read().run.status == "running"
    assert drain(result) == ["0", "1"]
    found = project.read()
    assert (found.run.status, found.run.incomplete, found.steps[0].output) == ("ok", False, ["0", "1"])
    assert (sent(project), len(found.artifacts)) == (["0", "1"], 1)


@pytest.mark.parametrize("taken", [0, 1])
def test_a_stream_that_is_dropped_ends_its_run_as_partial(project, taken):
    stream = agent(lambda: pieces(), name="chat")()
    for _ in range(taken):
        next(stream)
    del stream
    gc.collect()
    found = project.read()
    assert (found.run.status, found.steps[0].partial, len(sent(project))) == ("ok", True, taken)


def test_failures_in_a_returned_stream_and_in_a_late_task_are_replayed(project):
    project.write(
        "app.py",
        """
        import asyncio
        from tracemask.recorder import agent, tool

        @tool(rerun=True)
        def parse(text):
            return int(text)

        async def later(text):
            await asyncio.sleep(0.2)
            parse(text)

        async def pieces(text):
            try:
                yield parse(text)
            except ValueError:
                yield 0

        @agent(tier="restricted")
        async def chat(text):
            TASKS.append(asyncio.create_task(later(text)))
            return pieces(text)

        async def serve():
            print([piece async for piece in await chat("7,5")])
            await asyncio.wait(TASKS)

        TASKS = []
        if __name__ == "__main__":
            asyncio.run(serve())
        """,
    )
    project.python("app.py")
    assert "2 reproduced" in replay("last", clearance="internal").reason
    path = project.folder / "app.py"
    path.write_text(path.read_text().replace("int(text)", "float(text.replace(',', '.'))"))
    assert "2 fixed" in replay("last").reason
