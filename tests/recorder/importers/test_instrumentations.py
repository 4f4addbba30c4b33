"""Real clients, instrumentations and exporter. Only the model is scripted."""

import importlib.util
import os

import pytest

from support.intake import Collector
from support.leaks import files_holding
from tracemask.recorder.testing import ScriptedModel, calls
from tracemask.schemas._messages import text_of

MARKER = "Zq7marker4815162342"
PROGRAM = f"""
    import json
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
    from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor as Official
    import agents, openai

    def refund(order: str) -> str:
        return "Error: card declined for " + order

    def by_hand(provider):
        messages = [{{"role": "user", "content": "Refund {MARKER}"}}]
        with provider.get_tracer("app").start_as_current_span("run"):
            while True:
                reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
                if not reply.tool_calls:
                    return
                call = reply.tool_calls[0]
                result = refund(**json.loads(call.function.arguments))
                messages += [reply.model_dump(), {{"role": "tool", "tool_call_id": call.id, "content": result}}]

    def with_agents(provider):
        agent = agents.Agent(name="Billing", model="gpt-4o", tools=[agents.function_tool(refund)])
        agents.Runner.run_sync(agent, "Refund {MARKER}")

    agents.set_trace_processors([])
    for instrumentor, processor, work in [
        (OpenInference(), SimpleSpanProcessor, by_hand),
        (Official(), BatchSpanProcessor, by_hand),
        (OpenAIAgentsInstrumentor(), BatchSpanProcessor, with_agents),
    ]:
        provider = TracerProvider()
        provider.add_span_processor(processor(OTLPSpanExporter()))
        instrumentor.instrument(tracer_provider=provider)
        work(provider)
        instrumentor.uninstrument()
        provider.shutdown()
"""


def test_the_stock_exporter_records_through_collect_under_three_instrumentations(project):
    for module in ("opentelemetry.exporter", "openinference", "opentelemetry.instrumentation", "agents"):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"{module} is not installed: it comes with the `test` extra")
    script = [calls("refund", order=MARKER), "The refund failed."] * 3
    with ScriptedModel(script) as model, Collector("--tier", "confidential") as collector:
        settings = {
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
        }
        project.python(project.write("app.py", PROGRAM), env=os.environ | settings)
    runs = project.reader().runs()[::-1]
    assert [(run.name, run.status, run.tier) for run in runs] == [
        (name, "ok", "confidential") for name in ("run", "run", "Billing")
    ]
    for run in runs:
        assert (run.model_steps, run.input_tokens, run.output_tokens, run.cached_tokens) == (2, 418, 716, 128)
        asked, tool, answered = (step for step in project.read(run.run_id).steps if step.kind in ("model", "tool"))
        assert (text_of(asked.input), text_of(answered.output)) == (f"Refund {MARKER}", "The refund failed.")
        assert (tool.name, tool.input, tool.status) == ("refund", {"order": MARKER}, "error")
        assert MARKER not in project.cli("show", run.run_id, "--json", "--as", "internal").out
    assert files_holding(MARKER, project.store) == []
