"""Small things that the store's tests share."""

import json
import sys

from tracemask.recorder import record, tool
from tracemask.recorder.store._compaction import compact
from tracemask.recorder.store._store import open_store

LOOPBACK_ONLY = """
import sys
def guard(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
        raise OSError("only loopback")
sys.addaudithook(guard)
"""
"""Python that keeps a server from looking for its outside address."""


@tool
def echo(value):
    return value


def record_run(*values, name="probe", tier="internal"):
    with record(name, tier=tier) as run:
        for value in values:
            echo(value)
    return run.id


def fold(**options):
    return compact(open_store(), **options)


def sql(project, query):
    return project.cli("sql", query, "--json").json


def outputs_of(project, run):
    return [step.output for step in project.read(run).steps if step.kind == "tool"]


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x55
    path.write_bytes(data)


def fail_with(store, path):
    """A task for a worker, whose error quotes a file."""
    raise ValueError(path.read_text())


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def otlp(spans):
    """A request's body for tool spans, given as (trace number, span number)."""
    listed = [
        {
            "traceId": f"{trace:032x}",
            "spanId": f"{span:016x}",
            "parentSpanId": "f" * 16,
            "name": "execute_tool echo",
            "startTimeUnixNano": str(1_700_000_000 * 10**9 + span * 1000),
            "endTimeUnixNano": str(1_700_000_001 * 10**9),
            "attributes": [
                {"key": "gen_ai.operation.name", "value": {"stringValue": "execute_tool"}},
                {"key": "gen_ai.tool.name", "value": {"stringValue": "echo"}},
                {"key": "gen_ai.tool.call.result", "value": {"stringValue": f"span {span}"}},
            ],
        }
        for trace, span in spans
    ]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}).encode()
