"""Makes traced tool calls with one library, in that library's environment: _caller.py LIBRARY MODE CALLS."""

import contextlib
import json
import os
import signal
import statistics
import sys
import time

# The script's folder has modules that would hide the libraries' own.
sys.path.pop(0)

ROW = '{"flight_number": "HAT%03d", "origin": "JFK", "destination": "SEA", "seats": %d, "price": %d}, '
ANSWER = "".join(ROW % (n * 37, n * 7 % 20, n * 131 % 900) for n in range(12))[:1000]
ROUNDS = 9


def lookup(query: str, page: int) -> str:
    return ANSWER


def provider(*, exporting):
    from opentelemetry.sdk.trace import TracerProvider

    made = TracerProvider()
    if exporting:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        made.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(os.environ["SINK"] + "/v1/traces")))
    return made


def bare():
    tracer = provider(exporting=False).get_tracer("bare")

    def call(query, page):
        with tracer.start_as_current_span("lookup") as span:
            span.set_attribute("input", json.dumps({"query": query, "page": page}))
            result = lookup(query, page)
            span.set_attribute("output", json.dumps(result))
            return result

    return call


# Each of these gives the traced tool, a block that makes the calls one run, and a function that flushes.


def tracemask():
    from tracemask.recorder import record, tool
    from tracemask.recorder.store._upkeep import wait_for_upkeep

    # A compaction that was left running would slow the baseline's round, and flatter the ratio.
    return tool(lookup), lambda: record("run", tier="restricted"), wait_for_upkeep


def tracemask_with_provider():
    from opentelemetry import trace

    trace.set_tracer_provider(provider(exporting=False))
    return tracemask()


def langfuse():
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="pk-lf-test", secret_key="sk-lf-test", base_url=os.environ["SINK"])
    return observe(as_type="tool")(lookup), lambda: client.start_as_current_observation(name="run"), client.flush


def openinference():
    from openinference.instrumentation import OITracer, TraceConfig

    made = provider(exporting=True)
    tracer = OITracer(made.get_tracer("benchmark"), TraceConfig())
    return tracer.tool(lookup), lambda: tracer.start_as_current_span("run"), made.force_flush


def mlflow():
    import mlflow

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("benchmark")
    return mlflow.trace(lookup, span_type="TOOL"), lambda: mlflow.start_span("run"), mlflow.flush_trace_async_logging


def timed(call, run, calls):
    with run():
        start = time.perf_counter()
        for page in range(calls):
            call("direct flights from JFK to SEA", page)
        return (time.perf_counter() - start) / calls * 1e6


def main(library, mode, calls):
    call, run, flush = globals()[library]()
    if mode == "cost":
        # Rounds take turns, so that a busy machine slows both alike. Flushing is not timed.
        baseline, pairs = bare(), []
        for _ in range(ROUNDS):
            pairs.append((timed(call, run, calls), (flush(), timed(baseline, contextlib.nullcontext, calls))[1]))
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        print(json.dumps({"microseconds": statistics.median(pair[0] for pair in pairs), "ratio": ratio}))
        return
    with run():
        for page in range(calls):
            call("direct flights from JFK to SEA", page)
        if mode == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
    flush()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
