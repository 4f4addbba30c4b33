"""The span processor, on a real tracer provider."""

import pytest
from opentelemetry.sdk.trace import TracerProvider

from support.intake import agent, chat, tool
from tracemask.recorder.otel import TracemaskSpanProcessor
from tracemask.schemas import BadInput


@pytest.fixture
def tracer(project):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(TracemaskSpanProcessor("internal"))
    yield provider.get_tracer("app")
    provider.shutdown()


def test_a_span_is_stored_as_it_ends(project, tracer):
    with tracer.start_as_current_span("root", attributes=agent() | {"tags": ("a", "b")}):
        tracer.start_span("ask", attributes=chat((56, 5))).end()
        assert (project.read().run.status, project.read().run.total_tokens) == ("unfinished", 61)
        with pytest.raises(KeyError), tracer.start_as_current_span("pay", attributes=tool("pay")):
            raise KeyError("A1")
    run = project.read()
    assert (run.run.name, run.run.status, run.run.tier) == ("support", "ok", "internal")
    assert run.steps[0].meta["attributes"]["tags"] == ["a", "b"]
    assert (run.steps[2].error_type, run.steps[2].error.function) == ("KeyError", "test_a_span_is_stored_as_it_ends")


def test_a_store_that_cannot_be_written_warns_and_does_not_stop_the_program(project, tracer, caplog):
    (project.store / "journal").write_text("in the way")
    tracer.start_span("lost").end()
    assert "spans could not be stored" in caplog.text


def test_an_unknown_tier_is_refused_at_once(project):
    with pytest.raises(BadInput, match="no tier named"):
        TracemaskSpanProcessor("secret")


def test_a_recorded_run_is_not_stored_twice_nor_at_a_lower_tier_and_a_fork_keeps_its_spans(project):
    program = """
        import os
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from tracemask.recorder import record, tool
        from tracemask.recorder.otel import TracemaskSpanProcessor

        trace.set_tracer_provider(TracerProvider())
        trace.get_tracer_provider().add_span_processor(TracemaskSpanProcessor("internal"))
        tracer = trace.get_tracer("app")

        @tool
        def lookup():
            tracer.start_span("query", attributes={"sql": "a restricted value"}).end()

        with record("alone", tier="restricted"):
            lookup()
        with tracer.start_as_current_span("request"), record("inside", tier="confidential"):
            lookup()
        with tracer.start_as_current_span("forking", attributes={"gen_ai.agent.name": "forking"}):
            tracer.start_span("before").end()
            if not os.fork():
                tracer.start_span("child").end()
                os._exit(0)
            os.wait()
            tracer.start_span("after").end()
    """
    project.python(project.write("app.py", program))
    assert sorted((run.name, run.tier, run.steps) for run in project.reader().runs()) == [
        ("alone", "restricted", 2),
        ("forking", "internal", 4),
        ("inside", "confidential", 2),
        ("run", "confidential", 1),
    ]
    assert [step.meta["span_name"] for step in project.read().steps] == ["forking", "before", "child", "after"]
