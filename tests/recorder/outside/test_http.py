"""The real HTTP clients against a server on loopback, which is stopped before each replay."""

import socket
import urllib.request

import httpx
import pytest
import requests

from support.api import COOKIE, CUSTOMER, SIGNATURE, TOKEN, Api
from support.leaks import holds
from tracemask.recorder import record
from tracemask.recorder.credentials import REMOVED
from tracemask.recorder.outside import _content
from tracemask.recorder.outside.http import _exchange
from tracemask.recorder.run import Recorder
from tracemask.schemas import Refused, pack_recording

CLIENTS = """
    import asyncio, gzip, urllib.request
    import aiohttp, httpx, httpx2, requests, urllib3

    def with_urllib(method, url, body=None, timeout=20):
        with urllib.request.urlopen(urllib.request.Request(url, body, method=method), timeout=timeout) as reply:
            body = reply.read()
            return reply.status, gzip.decompress(body) if reply.headers["Content-Encoding"] else body

    def with_requests(method, url, body=None, timeout=20):
        reply = requests.request(method, url, data=body, timeout=timeout)
        reply.raise_for_status()
        return reply.status_code, reply.content

    def with_urllib3(method, url, body=None, timeout=20):
        reply = urllib3.request(method, url, body=body, timeout=timeout, retries=1)
        return reply.status, reply.data

    def with_httpx(method, url, body=None, timeout=20):
        with httpx.Client(timeout=timeout, follow_redirects=True, verify=False) as client:
            reply = client.request(method, url, content=body).raise_for_status()
        return reply.status_code, reply.content

    def with_async_httpx2(method, url, body=None, timeout=20):
        async def ask():
            async with httpx2.AsyncClient(timeout=timeout, follow_redirects=True, verify=False) as client:
                reply = await client.request(method, url, content=body)
                return reply.status_code, reply.content
        return asyncio.run(ask())

    def with_aiohttp(method, url, body=None, timeout=20):
        async def ask():
            async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout), raise_for_status=True) as session:
                async with session.request(method, url, data=body) as reply:
                    return reply.status, await reply.read()
        return asyncio.run(ask())

    ALL = {name[5:]: value for name, value in globals().items() if name.startswith("with_")}
"""


@pytest.fixture
def closed_port():
    """Ours, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def http_steps(project):
    return [step for step in project.read().steps if step.kind == "http"]


def test_every_client_gets_in_a_replay_what_it_got_in_the_run(project, closed_port):
    project.write("clients.py", CLIENTS)
    project.write(
        "agent.py",
        """
        import sys
        from clients import ALL
        from tracemask.recorder import agent, tool

        def outcome(client, method, url):
            try:
                body = b"amount=5" if method == "POST" else None
                return ALL[client](method, url, body, 0.3 if url.endswith(("slow", "stall")) else 20)
            except Exception as error:
                return type(error).__name__

        def outcomes(url, closed):
            paths = "customers gzip moved chunks binary empty unsized cut stall slow hangup broken".split()
            asked = [("GET", f"{url}/{path}") for path in paths]
            asked += [("POST", f"{url}/customers"), ("HEAD", f"{url}/customers"), ("GET", closed)]
            return [(client, *request) for client in ALL for request in asked]

        @agent
        def main(url, closed):
            return [tool(outcome, rerun=True)(*request) for request in outcomes(url, closed)]

        if __name__ == "__main__":
            main(*sys.argv[1:])
        """,
    )
    with Api() as api:
        project.python("agent.py", api.url, f"http://127.0.0.1:{closed_port}/")
    recording = project.read()
    got = {tuple(step.input.values()): step.output for step in recording.steps if step.kind == "tool"}
    assert {got[key] for key in got if key[2].endswith("chunks")} == {(200, b"abcde")}
    assert got["requests", "GET", f"{api.url}/slow"] == "ReadTimeout"
    assert got["urllib", "GET", f"{api.url}/cut"] == "IncompleteRead"
    assert (recording.run.incomplete, recording.run.failed_steps, recording.run.status) == (False, 0, "ok")
    assert sum(request[0] == "POST" for request in api.seen) == 6
    unzipped = [step.output["body"] for step in http_steps(project) if "/gzip" in step.input["url"]]
    assert len(unzipped) == 12 and all(CUSTOMER["name"] in body for body in unzipped)

    replay = project.cli("replay", "last", "--json", status=None).json
    assert (replay["first_difference"], replay["verdict"]) == (None, "reproduced"), replay["reason"]


def test_a_twin_keeps_a_failure_in_a_response_and_a_fix_is_proven(project):
    with Api() as api:
        source = f"""
            import requests
            from tracemask.recorder import agent, tool

            @tool(rerun=True)
            def balance(customer):
                requests.post("{api.url}/customers/" + customer + "?seen=1", json={{"id": customer}})
                reply = requests.get("{api.url}/moved/" + customer)
                assert reply.status_code == 200
                return float(reply.json()["balance"])

            @agent(tier="restricted")
            def main(customer):
                return balance(customer)

            if __name__ == "__main__":
                import sys
                main(sys.argv[1])
            """
        project.write("agent.py", source)
        project.python("agent.py", CUSTOMER["id"], status=1)
    project.cli("twin", "last", "--as", "internal")
    replayed = project.cli("replay", "last", "--as", "internal", "--json").json
    assert (replayed["verdict"], replayed["first_difference"]) == ("reproduced", None)
    twin = pack_recording(project.read(clearance="internal"))
    assert not any(holds(twin, marker) for marker in (*CUSTOMER.values(), SIGNATURE))
    project.write("agent.py", source.replace('["balance"]', '["balance"].replace(",", "")'))
    assert project.cli("replay", "last", "--as", "internal", "--json").json["verdict"] == "fixed"


def test_botocore_is_answered_with_no_aws_settings(project, bucket):
    bucket.put_object(Key="totals.csv", Body=b"total\nn/a\n")
    project.write(
        "agent.py",
        f"""
        import boto3
        from tracemask.recorder import agent

        s3 = boto3.client("s3", endpoint_url="{bucket.meta.client.meta.endpoint_url}")

        @agent
        def main():
            s3.put_object(Bucket="{bucket.name}", Key="started", Body=b"yes")
            try:
                s3.head_object(Bucket="{bucket.name}", Key="absent")
            except s3.exceptions.ClientError:
                return int(s3.get_object(Bucket="{bucket.name}", Key="totals.csv")["Body"].read().split()[1])

        if __name__ == "__main__":
            main()
        """,
    )
    project.python("agent.py", status=1)
    assert [step.name for step in http_steps(project)] == ["PUT", "HEAD", "GET"]
    bucket.objects.all().delete()
    replay = project.cli("replay", "last", "--json").json
    assert (replay["verdict"], replay["first_difference"], list(bucket.objects.all())) == ("reproduced", None, [])


@pytest.mark.parametrize("session", [requests.Session, lambda: httpx.Client(follow_redirects=True)])
def test_credentials_are_sent_and_never_stored(project, session):
    password = "pw6Rt2Yu8Io4Pa"
    with Api() as api, record(), session() as client:
        token = client.post(f"{api.url}/login", data={"user": "ana", "password": password}).json()["access_token"]
        client.get(f"{api.url}/moved", headers={"Authorization": f"Bearer {token}"})
        with pytest.raises(Exception, match="500"):
            client.get(f"{api.url}/broken?api_key={password[::-1]}").raise_for_status()
    secrets = [password, password[::-1], TOKEN, COOKIE, SIGNATURE]
    assert all(secret in str(api.seen) for secret in secrets)
    assert not any(holds(pack_recording(project.read()), secret) for secret in secrets)
    assert http_steps(project)[0].input["body"] == f"user=ana&password={REMOVED}"


def test_a_body_over_the_limit_reaches_the_agent_and_is_a_gap(project, monkeypatch):
    for module in (_exchange, _content):
        monkeypatch.setattr(module, "LARGEST_CONTENT", 1000)
    with Api() as api, record():
        assert len(requests.get(f"{api.url}/binary").content) == 512_000
    (step,) = http_steps(project)
    assert (step.partial, step.output["body"], project.read().run.incomplete) == (True, "", True)
    assert "is not stored" in project.cli("show", "last").out


def test_a_response_streams_and_one_that_is_left_is_partial(project):
    with Api() as api, record(), urllib.request.urlopen(f"{api.url}/stall") as reply:
        assert reply.read(9) == b"the first"
    (step,) = http_steps(project)
    assert (step.partial, step.output["body"], step.status) == (True, "the first", "ok")


def test_a_replay_ends_where_the_code_reads_more_than_was_stored(project):
    with Api() as api:
        source = f"""
            import urllib.request
            from tracemask.recorder import agent

            @agent
            def main():
                return int(urllib.request.urlopen("{api.url}/binary").read(3))

            if __name__ == "__main__":
                main()
            """
        project.write("agent.py", source)
        project.python("agent.py", status=1)
    project.write("agent.py", source.replace("int(", "len(").replace("read(3)", "read()"))
    replay = project.cli("replay", "last", "--json", status=1).json
    assert replay["verdict"] != "fixed" and "beyond what was stored" in replay["reason"]


def test_the_address_is_passed_on_before_anything_is_sent(project, monkeypatch):
    def refuse(_, address):
        raise Refused(str(tuple(address)))

    monkeypatch.setattr(Recorder, "touch", refuse)
    with Api() as api, record():
        for get in (requests.get, httpx.get, urllib.request.urlopen):
            with pytest.raises(Refused, match=f"'http', '127.0.0.1', {api.port}"):
                get(f"{api.url}/customers")
    assert api.seen == []
