"""Times what recording adds to an HTTP call, in bare SDK spans: _http_caller.py CALLS."""

import contextlib
import json
import multiprocessing
import socket
import statistics
import sys
import time

import httpx
import requests
from _caller import ANSWER, bare

from tracemask.recorder import record
from tracemask.recorder.store._upkeep import wait_for_upkeep

ROUNDS = 31
HEAD = "HTTP/1.1 200 OK\r\nServer: uvicorn\r\nDate: Mon, 02 Mar 2026 09:00:00 GMT\r\nContent-Type: application/json\r\n"
REPLY = f"{HEAD}Content-Length: {len(ANSWER)}\r\n\r\n{ANSWER}".encode()
HEADERS = {"Authorization": "Bearer bench4Kq8Zt2Lw6Xv9Rm1"}


def serve(listener):
    while True:
        with listener.accept()[0] as connection:
            while connection.recv(65536):
                connection.sendall(REPLY)


def timed(call, block, calls):
    """In this thread's CPU time, which leaves out the wait for the server."""
    with block():
        start = time.thread_time()
        for page in range(calls):
            call("flights", page)
        return (time.thread_time() - start) / calls * 1e6


def added(client, url, calls):
    def get(path, page):
        return client.get(f"{url}/{path}?page={page}", headers=HEADERS)

    def get_and_span(path, page):
        return get(path, page), span(path, page)

    span, rounds = bare(), []
    for _ in range(ROUNDS):
        recorded = timed(get, lambda: record("run", tier="restricted"), calls)
        wait_for_upkeep()
        plain, alone, both = (timed(call, contextlib.nullcontext, calls) for call in (get, span, get_and_span))
        rounds.append((recorded - plain, alone, both - plain))
    ours, alone, beside = (statistics.median(column) for column in zip(*rounds, strict=True))
    return ours / alone, ours / beside


def main(calls):
    found = {}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        multiprocessing.get_context("fork").Process(target=serve, args=(listener,), daemon=True).start()
        for name, session in (("httpx", httpx.Client), ("requests", requests.Session)):
            with session() as client:
                found[name] = added(client, f"http://127.0.0.1:{listener.getsockname()[1]}", calls)
    print(json.dumps(found))


if __name__ == "__main__":
    main(int(sys.argv[1]))
