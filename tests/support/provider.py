"""A model provider on loopback that keeps responses and conversations, and repeats a request's tools."""

import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def response(response_id, text="Noted.", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}]
    return {"id": response_id, "object": "response", "created_at": 1, "model": "gpt-5-mini", "output": output} | fields


@contextlib.contextmanager
def provider(text="Noted."):
    """Yields its base URL and the bodies that it has been sent. Every response says `text`."""
    numbers, seen = itertools.count(1), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            seen.append(body)
            match self.path.split("?")[0].split("/")[2:]:
                case ["conversations"]:
                    reply = {"id": f"conv_{next(numbers)}", "object": "conversation", "created_at": 1}
                case ["responses"]:
                    repeated = {name: body[name] for name in ("tools", "previous_response_id") if name in body}
                    reply = response(f"resp_{next(numbers)}", text, **repeated)
                case ["responses", stored] if self.command == "GET":
                    reply = response(stored, text)
                case _:
                    reply = {"object": "list", "data": response("", text)["output"], "has_more": False}
            data = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", seen
        finally:
            server.shutdown()
