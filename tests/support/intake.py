"""Spans for tests, and a receiver in a process of its own."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass

from tracemask.recorder.importers.common._target import TargetLabels as Labels
from tracemask.recorder.importers.spans._intake import Intake
from tracemask.recorder.importers.spans._otlp import json_spans
from tracemask.recorder.store._store import open_store

START = 1_760_000_000 * 10**9
JSON = {"content-type": "application/json"}
PROTOBUF = {"content-type": "application/x-protobuf"}


def _pairs(attributes):
    def value(given):
        if isinstance(given, dict | list):
            return {"stringValue": json.dumps(given)}
        return {"intValue": str(given)} if isinstance(given, int) else {"stringValue": given}

    return [{"key": key, "value": value(given)} for key, given in attributes.items()]


def span(number, parent=None, attributes=None, *, trace=1, name="work", error=None, events=None):
    """A span in OTLP's JSON. Its number is its id, and the second that it starts in."""
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(START + number * 10**9),
        "endTimeUnixNano": str(START + number * 10**9 + 5 * 10**8),
        "attributes": _pairs(attributes or {}),
        "status": {} if error is None else {"code": 2, "message": error},
        "events": [{"name": kind, "attributes": _pairs(fields)} for kind, fields in events or ()],
    }


def chat(tokens=None, **more):
    """A model span's attributes. Underscore pairs in a keyword are dots."""
    usage = dict(zip(("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"), tokens or (), strict=False))
    extra = {key.replace("__", "."): value for key, value in more.items()}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"} | usage | extra


def tool(name, result="done"):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.result": result}


def agent(name="support"):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def envelope(*spans, resource=None, scope=None):
    scoped = {"spans": spans} | ({"scope": {"name": scope}} if scope else {})
    return {"resourceSpans": [{"resource": {"attributes": _pairs(resource or {})}, "scopeSpans": [scoped]}]}


def imported(project, content, *options, name="input.json"):
    """Import some content as a file. Returns the runs that it made, read with full clearance."""
    project.write(name, content if isinstance(content, bytes) else json.dumps(content).encode())
    return [project.read(run_id) for run_id in project.cli("import", name, "--json", *options).json["run_ids"]]


@contextlib.contextmanager
def intake(tier="internal"):
    """A function that stores one request's spans, as the receiver does."""
    store = open_store(create=True)
    with contextlib.closing(Intake(store, "otlp")) as sink:
        yield lambda *spans, **more: sink.add(
            json_spans(json.loads(json.dumps(envelope(*spans, **more)))), Labels.of(store, tier)
        )


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Collector:
    def __init__(self, *options, **environment):
        command = [sys.executable, "-m", "tracemask.cli", "collect", "--port", "0", *map(str, options)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | environment
        )
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert found, self.process.communicate()
        self.url, self.port = found[0], int(found[1])

    def request(self, body, headers=JSON, path="/v1/traces", method="POST"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, {k.lower(): v for k, v in reply.getheaders()}, reply.read())

    def send(self, *spans, headers=None):
        reply = self.request(envelope(*spans), JSON | (headers or {}))
        assert (reply.status, reply.json) == (200, {})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.output = "".join(self.process.communicate(timeout=120))
