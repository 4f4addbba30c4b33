"""A marker in each place that data can take. None may reach a lower reader, a log or the user's other exporters."""

import json

from support.leaks import files_holding, holds
from support.served import Served

PLACES = [
    *("prompt", "reasoning", "reply", "argument", "key", "dataclass", "bytes", "json", "message", "cause", "note"),
    *("traceback", "file", "header", "rejection"),
]
MARKERS = {place: f"Vq{place}Zx48151623" for place in PLACES}

AGENT = """
    import dataclasses, json, logging, sys
    import anthropic, openai
    from tracemask.recorder import agent, outputs, tool

    @dataclasses.dataclass
    class Patient:
        diagnosis: str

    @tool
    def look_up(m):
        (outputs() / m["file"]).write_text("x")
        return {m["key"]: Patient(m["dataclass"]), "raw": m["bytes"].encode(), "text": json.dumps({"a": m["json"]})}

    @tool(rerun=True)
    def check(argument, m):
        try:
            exec(compile("1 / 0", m["traceback"], "exec"))
        except ZeroDivisionError as first:
            first.args = (m["cause"],)
            error = ValueError(f"cannot use {m['message']}")
            error.add_note(m["note"])
            raise error from first

    @agent(tier="restricted")
    def main(url, m):
        asked = [{"role": "user", "content": m["prompt"]}]
        anthropic.Anthropic(base_url=url).messages.create(model="claude", max_tokens=9, messages=asked)
        try:
            openai.OpenAI(base_url=url).responses.create(model="gpt-4o", input=m["prompt"])
        except openai.BadRequestError:
            pass
        look_up(m)
        check(m["argument"], m)
"""
DRIVER = """
    import json, logging, sys
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
    trace.set_tracer_provider(provider)
    logging.basicConfig()
    logging.getLogger("tracemask").setLevel(logging.DEBUG)
    import agent
    try:
        agent.main(*json.load(sys.stdin))
    except ValueError:
        pass
"""


def found_in(data):
    return [place for place, marker in MARKERS.items() if holds(data, marker)]


def test_no_marker_reaches_a_lower_reader_a_log_or_another_exporter(project):
    content = [
        {"type": "thinking", "thinking": f"It is {MARKERS['reasoning']}.", "signature": "c2ln"},
        {"type": "text", "text": MARKERS["reply"]},
    ]
    reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": content}
    reply |= {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 2}}
    headers = {"content-type": "application/json", "x-tenant": MARKERS["header"], "request-id": "req_1"}
    rejection = {"error": {"message": MARKERS["rejection"], "code": MARKERS["rejection"]}}
    project.write("agent.py", AGENT)
    project.write("test_driver.py", DRIVER)
    with Served([(200, headers, json.dumps(reply).encode()), (400, headers, json.dumps(rejection).encode())]) as server:
        recorded = project.python("test_driver.py", input=json.dumps([server.url, MARKERS]))
    assert "execute_tool check" in recorded.out
    assert found_in(recorded.text) == []
    cleared = project.cli("show", "last", "--json").text
    assert set(found_in(cleared)) >= set(PLACES) - {"header"}

    shown = []
    for _ in ("the first draw", "the searched twin"):
        for command in (["runs"], ["show", "last"], ["diff", "last", "last"], ["artifacts", "last"], ["audit"]):
            shown += [project.cli(*command, "--as", "internal", *more).text for more in ([], ["--json"])]
        shown.append(project.cli("show", "last", "--full", "--as", "internal").text)
        for view in ("runs", "steps", "mounts", "audit", "payloads"):
            shown.append(project.cli("sql", f"FROM {view}", "--as", "internal", "--json").text)
        shown.append(project.cli("twin", "last", "--as", "internal", "-o", "twin.tmbundle").text)
    replayed = project.cli("replay", "last", "--as", "internal", "--json")
    assert [step["verdict"] for step in replayed.json["steps"] if step["name"] == "check"] == ["reproduced"]
    project.cli("note", "last", "--masked", "-o", "note")
    project.cli("compact")
    assert found_in("\n".join([*shown, replayed.text])) == []
    assert [place for place, marker in MARKERS.items() if files_holding(marker, project.root)] == []
