"""A scripted stand-in for a model, on loopback, to point real clients at. Only the names in `__all__` are public."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from ..schemas import Failure, Message, Part, Step, call_part, message
from .providers import Json, answer_for, api_at

__all__ = ["ScriptedModel", "calls"]

Turn = str | int | Part | list[Part | str]
"""A reply's text or parts, or the HTTP status of an error."""

USAGE: Json = {"input_tokens": 209, "cached_tokens": 64, "output_tokens": 358, "reasoning_tokens": 166}


def calls(name: str, /, **arguments: Any) -> Part:
    """A turn that calls a tool."""
    return call_part(None, name, json.dumps(arguments))


class ScriptedModel:
    """Speaks Chat Completions, Responses and Anthropic Messages, streamed or not.

    `script` is the turns in order, or a function from a request's messages to its turn. Every reply reports `USAGE`.
    """

    def __init__(self, script: Iterable[Turn] | Callable[[list[Message]], Turn]) -> None:
        turns = None if callable(script) else iter(script)
        self._next: Callable[[list[Message]], Turn] = (
            script if callable(script) else lambda _: next(turns or iter(()), 400)
        )
        self.requests: list[Json] = []
        self._lock = threading.Lock()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                api = api_at(self.path.split("?")[0], body)
                if api is None:
                    self.send_error(404)
                    return
                answer = answer_for(
                    model._step(body, api.read_request(body)["messages"]), api, bool(body.get("stream"))
                )
                self.send_response(answer.status)
                for name, value in (answer.headers | {"content-length": str(len(answer.body))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

            def log_message(self, format: str, *args: Any) -> None:
                return

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        """Anthropic's base URL. OpenAI's is this with `/v1`."""

    def _step(self, body: Json, messages: list[Message]) -> Step:
        with self._lock:
            self.requests.append(body)
            number = len(self.requests)
        turn = self._next(messages)
        step = Step(step_id=f"scripted{number}x", kind="model", name=body.get("model", "scripted"), **USAGE)
        step.started_at, step.request_id = time.time_ns() // 1000, f"req_scripted_{number}"
        step.response_id = f"resp_scripted_{number}"
        if isinstance(turn, int):
            step.error, step.meta = Failure(type="", message="a scripted error"), {"protocol": {"status": turn}}
            return step
        reply = message("assistant", *(turn if isinstance(turn, list) else [turn]))
        reply["parts"] = [
            part | {"id": part["id"] or f"call_{number}_{index}"} if part["type"] == "tool_call" else part
            for index, part in enumerate(reply["parts"])
        ]
        calling = any(part["type"] == "tool_call" for part in reply["parts"])
        step.output = {"messages": [reply], "finish_reason": "tool_call" if calling else "stop"}
        return step

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
