import pytest

from tracemask.recorder import record, tool
from tracemask.recorder.outside import outside_scope, outside_step
from tracemask.schemas import Address

SHOP = Address("https", "api.shop.test", 443)


def ask(send, describe=lambda result: result):
    scope = outside_scope("http", SHOP)
    return outside_step(scope, "http", "GET", None, send, describe) if scope else send()


def refuse():
    raise ConnectionRefusedError(111, "refused")


def kinds(project):
    return [step.kind for step in project.read().steps]


def test_an_outside_error_that_the_code_handles_is_no_failure(project):
    with record(), pytest.raises(ConnectionRefusedError):
        ask(refuse)
    recording = project.read()
    assert recording.steps[1].error_type == "ConnectionRefusedError"
    assert (recording.failures(), recording.run.failed_steps, recording.run.tool_steps) == ([], 0, 0)


def test_the_tool_that_lets_an_outside_error_through_is_the_failure(project):
    with record(), pytest.raises(ConnectionRefusedError):
        tool(name="fetch")(lambda: ask(refuse))()
    assert [step.name for step in project.read().failures()] == ["fetch"]


def test_a_fault_of_ours_marks_the_run_and_leaves_the_agent_alone(project):
    with record():
        assert ask(lambda: 7, describe=lambda result: 1 / 0) == 7
    assert project.read().run.incomplete


def test_what_an_outside_step_does_to_get_its_result_is_not_another_step(project):
    with record():
        ask(lambda: ask(lambda: 7))
    assert kinds(project) == ["agent", "http"]


@pytest.mark.parametrize(
    ("listed", "captured"),
    [("http", False), ("sql, *.SHOP.test", False), ("api.shop.test:443", False), ("sql,shop.test", True)],
)
def test_capture_is_turned_off_by_kind_or_host(project, monkeypatch, listed, captured):
    monkeypatch.setenv("TRACEMASK_NO_CAPTURE", listed)
    with record():
        assert ask(lambda: 7) == 7
    assert ("http" in kinds(project)) == captured


def test_what_happens_while_a_step_is_stored_is_our_own_work(project):
    class Lazy(dict):
        def keys(self):
            seen.append(outside_scope("http"))
            return []

        __iter__ = None

    seen = []
    with record():
        tool(name="load")(Lazy)()
    assert seen and not any(seen)


def test_replay_raises_the_recorded_exception_and_sends_nothing(project):
    project.write(
        "agent.py",
        """
        import asyncio, os
        from tracemask.recorder import agent, tool
        from tracemask.recorder.outside import outside_scope, outside_step_async

        class Busy(Exception):
            pass

        async def send():
            os.stat("sent")
            error = Busy("try later")
            error.wait = 3
            raise error

        @tool(rerun=True)
        async def fetch():
            try:
                await outside_step_async(outside_scope("http"), "http", "GET", None, send)
            except Busy as error:
                return 1 / (error.wait - 3)

        @agent
        async def main():
            await fetch()

        if __name__ == "__main__":
            asyncio.run(main())
        """,
    )
    sent = project.write("sent", "")
    project.python("agent.py", status=1)
    sent.unlink()
    assert project.cli("replay", "last", "--json").json["verdict"] == "reproduced"
