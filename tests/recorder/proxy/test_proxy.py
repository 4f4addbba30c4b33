"""The recording proxy, between the real clients and servers on loopback."""

import contextlib
import gzip
import http.client
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
import pytest
import zstandard

from support.leaks import files_holding, holds
from tracemask.recorder.proxy import _call
from tracemask.recorder.proxy._app import Proxy
from tracemask.recorder.proxy._server import serving
from tracemask.recorder.testing import ScriptedModel, calls
from tracemask.schemas import BadInput
from tracemask.schemas._messages import text_of
from tracemask.schemas._steps import UNKNOWN_TOOL
from tracemask.schemas._values import pack

KEY = "sk-proxy-test-5f1d9c0b7a3e"
HELLO = [{"role": "user", "content": "Hello"}]
CHAT = json.dumps({"model": "m", "messages": HELLO}).encode()


@contextlib.contextmanager
def upstream(reply):
    """A server that keeps each request and lets `reply(handler)` answer it."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(self)
            reply(self)

        do_GET = do_POST

        def answer(self, status, body, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@contextlib.contextmanager
def sent(url, path="/v1/chat/completions", body=CHAT, method="POST", **headers):
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        with connection.getresponse() as response:
            yield response


def status_of(url, *arguments, **options):
    with sent(url, *arguments, **options) as response:
        response.read()
        return response.status


def runs(project):
    return [project.read(run["run_id"]) for run in reversed(project.cli("runs", "--json").json)]


def chunk(text):
    return b"data: %s\n\n" % json.dumps({"id": "c", "choices": [{"index": 0, "delta": {"content": text}}]}).encode()


def test_collect_records_all_three_apis_streamed_or_not(project):
    with ScriptedModel(["Hi."] * 6) as model:
        command = ["-m", "tracemask.cli", "collect", "--port", "0", "--tier", "internal", "--upstream", model.url]
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as collect:
            try:
                url = "http" + collect.stdout.readline().split("http")[1].split("/v1/")[0]
                ours, theirs = openai.OpenAI(base_url=f"{url}/v1"), anthropic.Anthropic(base_url=url)
                assert ours.chat.completions.create(model="m", messages=HELLO).choices[0].message.content == "Hi."
                assert ours.responses.create(model="m", input="Hello").output_text == "Hi."
                assert theirs.messages.create(model="m", messages=HELLO, max_tokens=9).content[0].text == "Hi."
                usage = {"include_usage": True}
                list(ours.chat.completions.create(model="m", messages=HELLO, stream=True, stream_options=usage))
                list(ours.responses.create(model="m", input="Hello", stream=True))
                list(theirs.messages.create(model="m", messages=HELLO, max_tokens=9, stream=True))
            finally:
                collect.terminate()
    found = [(r.run.tier, r.run.status, r.run.total_tokens, r.steps[1].request_id) for r in runs(project)]
    assert found == [("internal", "ok", 567, f"req_scripted_{number}") for number in range(1, 7)]
    assert {(text_of(r.steps[1].input), r.steps[0].output) for r in runs(project)} == {("Hello", "Hi.")}


def test_a_tool_loop_with_a_retry_is_one_run_beside_another_clients(project):
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    script = [[calls("look_up", key=1), calls("Ana_Lim")], "Other.", 500, "Done."]
    with ScriptedModel(script) as model, serving(Proxy(f"{model.url}/v1", "public")) as url:
        create = openai.OpenAI(base_url=f"{url}/v1").chat.completions.create
        reply = create(model="m", messages=HELLO, tools=tools).choices[0].message
        create(model="m", messages=HELLO)
        results = [{"role": "tool", "tool_call_id": c.id, "content": "Error: no such key"} for c in reply.tool_calls]
        create(model="m", messages=[*HELLO, reply, *results], extra_headers={"X-Tracemask-Tier": "confidential"})
    loop, other = runs(project)
    assert [(step.name, step.status) for step in loop.steps[1:]] == [
        ("m", "ok"),
        ("look_up", "error"),
        (UNKNOWN_TOOL, "error"),
        ("m", "error"),
        ("m", "ok"),
    ]
    assert (loop.run.status, loop.run.tier, other.run.tier, other.run.steps) == ("ok", "confidential", "public", 2)


def test_turns_of_one_session_inherit_its_tier_and_no_header_lowers_one(project):
    with ScriptedModel(["One.", "Two."]) as model, serving(Proxy(model.url, "internal")) as url:
        assert status_of(url, thread_id="t", x_tracemask_tier="restricted") == 200
        assert status_of(url, thread_id="t", x_tracemask_tier="public") == 200
        assert status_of(url, x_tracemask_tier="nonsense") == 400
    assert len(model.requests) == 2
    first, second = (recording.run for recording in runs(project))
    assert (first.tier, second.tier) == ("restricted", "restricted") and first.session_id == second.session_id


def test_a_stream_reaches_the_client_before_it_ends_and_one_that_is_left_is_partial(project):
    release = threading.Event()

    def reply(handler):
        handler.answer(200, chunk("So far"), content_type="text/event-stream", x_request_id="req_1")
        release.wait(60)

    with upstream(reply) as (address, _):
        with serving(Proxy(address, "public")) as url, sent(url) as response:
            assert b"So far" in response.readline()
        release.set()
    step = project.read().steps[1]
    assert (step.partial, step.request_id, text_of(step.output)) == (True, "req_1", "So far")


def test_a_reply_that_the_upstream_cuts_off_is_cut_off_for_the_client_too(project):
    def reply(handler):
        handler.answer(200, chunk("So far"), content_type="text/event-stream", content_length="9999")

    cut_off = pytest.raises(http.client.IncompleteRead)
    with upstream(reply) as (address, _), serving(Proxy(address, "public")) as url, cut_off:
        status_of(url)
    recording = project.read()
    assert (recording.run.status, recording.steps[1].error_type) == ("error", "RemoteProtocolError")


def test_credentials_are_forwarded_and_never_stored(project):
    def reply(handler):
        error = json.dumps({"error": {"message": f"Incorrect key {KEY}"}}).encode()
        handler.answer(401, gzip.compress(error), content_encoding="gzip", set_cookie=f"s={KEY}-cookie", x_echo=KEY)

    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": f"OPENAI_API_KEY={KEY}"}]}).encode()
    with upstream(reply) as (address, seen), serving(Proxy(address, "public")) as url:
        headers = {"authorization": f"Bearer {KEY}", "x_tracemask_token": "ours", "content_encoding": "zstd"}
        assert status_of(url, f"/v1/chat/completions?key={KEY}", zstandard.compress(body), **headers) == 401
        assert status_of(url, "/oauth/token", json.dumps({"refresh_token": KEY})) == 401
    assert (seen[0].headers["authorization"], zstandard.decompress(seen[0].body)) == (f"Bearer {KEY}", body)
    assert "x-tracemask-token" not in seen[0].headers and "cookie" not in seen[1].headers

    (recording,) = runs(project)
    step = recording.steps[1]
    assert (step.error.message, recording.run.status) == ("Incorrect key credential-removed", "error")
    assert not holds(pack([[s.input, s.output, s.meta, s.error and s.error.stored()] for s in recording.steps]), KEY)
    assert files_holding(KEY, project.root) == []


def test_it_forwards_only_to_its_upstream(project):
    with upstream(lambda handler: handler.answer(200, b"{}")) as (other, strayed):
        host = other.removeprefix("http://")
        with (
            upstream(lambda handler: handler.answer(307, b"", location=other)) as (address, seen),
            serving(Proxy(f"{address}/api", "public")) as url,
        ):
            assert status_of(url, "/models?a=b", None, "GET", host=host) == 307
            assert status_of(url, f"//{host}/x", None, "GET") == 307
            assert status_of(url, f"{other}/x", None, "GET") in (307, 400)
            assert status_of(url, "/../admin", None, "GET") == status_of(url, "/%2e%2e/admin", None, "GET") == 400
    assert strayed == [] and seen[0].path == "/api/models?a=b"
    assert all(r.path.startswith("/api/") and f"http://{r.headers['host']}" == address for r in seen)


def test_what_cannot_be_recorded_is_not_sent(project, monkeypatch):
    monkeypatch.setattr(_call, "LARGEST_BODY", 1000)
    with upstream(lambda handler: handler.answer(200, b"{}")) as (address, seen), serving(Proxy(address)) as url:
        assert status_of(url, content_encoding="gzip") == status_of(url, content_encoding="br") == 400
        assert status_of(url, body=gzip.compress(b" " * 2000), content_encoding="gzip") == 413
        assert status_of(url, "/v1/responses", None, "GET", upgrade="websocket") == 426
    assert seen == []


def test_an_upstream_that_is_down_is_a_failed_step_of_a_run_at_the_top_tier(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with serving(Proxy(f"http://127.0.0.1:{unused.getsockname()[1]}")) as url:
            assert status_of(url) == 502
    recording = project.read()
    assert (recording.run.tier, [step.error_type for step in recording.failures()]) == ("restricted", ["ConnectError"])


@pytest.mark.parametrize("url", ["", "example.test", "ftp://example.test", "http://", "http://u:hunter2@example.test"])
def test_a_bad_upstream_is_refused_without_being_quoted(url):
    with pytest.raises(BadInput, match="upstream") as raised:
        Proxy(url)
    assert "hunter2" not in str(raised.value)
