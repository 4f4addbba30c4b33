import http.client
import socket

import openai
import requests

from support.api import Api
from tracemask.recorder import record, tool
from tracemask.recorder.store._upkeep import wait_for_upkeep
from tracemask.recorder.testing import ScriptedModel


def talk(connection):
    connection.sendall(b"GET /empty HTTP/1.1\r\n\r\n")
    return connection.recv(100)


def test_an_unrecorded_connection_is_noted_with_one_warning(project, caplog):
    with Api() as api, record():
        for _ in range(2):
            with socket.create_connection(("127.0.0.1", api.port)) as connection:
                tool(name="ask")(lambda: talk(connection))()
    assert project.read().run.incomplete
    assert caplog.text.count("used the network") == 1 and str(api.port) not in caplog.text
    missing = project.cli("show", "last", "--json").json["missing"]
    assert "no code" in missing[0] and f"127.0.0.1:{api.port}" in missing[1]
    assert "step 2 (tool ask)" in missing[2] and "only if a replay executes that tool" in missing[2]
    assert "may not replay" in project.cli("show", "last").out
    assert str(api.port) not in project.cli("show", "last", "--as", "public", "--json").out


def test_a_connection_from_before_the_run_is_noted_too(project):
    with Api() as api, socket.create_connection(("127.0.0.1", api.port)) as connection, record():
        talk(connection)
    assert project.read().run.incomplete


def test_recorded_calls_and_our_own_traffic_leave_the_run_complete(project, bucket, monkeypatch):
    monkeypatch.setenv("TRACEMASK_STORE", f"s3://{bucket.name}/store")
    with Api() as api, record(session="s"), ScriptedModel(["Hi"]) as model:
        openai.OpenAI(base_url=f"{model.url}/v1").responses.create(model="m", input="Hello")
        connection = http.client.HTTPConnection("127.0.0.1", api.port)
        for _ in range(2):
            connection.request("GET", "/customers")
            connection.getresponse().read()
        connection.close()
        near, far = socket.socketpair()
        with near, far:
            near.send(b"wake up")
    wait_for_upkeep()
    recording = project.read()
    assert [step.kind for step in recording.steps] == ["agent", "model", "http", "http"]
    assert not recording.run.incomplete


def test_a_host_whose_capture_is_off_is_a_gap_with_no_warning(project, monkeypatch, caplog):
    monkeypatch.setenv("TRACEMASK_NO_CAPTURE", "127.0.0.1")
    with Api() as api, record():
        requests.get(f"{api.url}/customers")
    assert "http capture was turned off" in project.cli("show", "last", "--json").json["missing"][-1]
    assert "incomplete" not in caplog.text and len(project.read().steps) == 1


def test_show_says_when_nothing_is_missing(project):
    project.write("script.py", "print(1)")
    project.command("record", "script.py")
    assert "ready to replay" in project.cli("show", "last").out
