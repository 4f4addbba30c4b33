"""An ordinary REST API on loopback, with the ways in which one goes wrong."""

import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN, COOKIE, SIGNATURE = "tokZq7mK2xWp9LrT4vB", "cookie8Hn3Vb6Tq1Xs5", "sig4Fd9Gh2Jk7Lm3Np"
CUSTOMER = {"id": "CUS48213", "name": "Zoë Marchetti", "balance": "1,204.50"}
JSON = {"Content-Type": "application/json"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        if length is not False:
            self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.command, self.path, dict(self.headers), sent))
        customer = json.dumps(CUSTOMER, ensure_ascii=False).encode()
        match self.path.split("?")[0].split("/")[1]:
            case "customers":
                self.reply(200, customer, JSON)
            case "gzip":
                self.reply(200, gzip.compress(customer), JSON | {"Content-Encoding": "gzip"})
            case "moved":
                self.reply(302, headers={"Location": f"/gzip/{CUSTOMER['id']}?X-Amz-Signature={SIGNATURE}"})
            case "login":
                body = json.dumps({"access_token": TOKEN}).encode()
                self.reply(200, body, JSON | {"Set-Cookie": f"sid={COOKIE}; Path=/"})
            case "chunks":
                self.reply(200, b"2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n", {"Transfer-Encoding": "chunked"}, False)
            case "binary":
                self.reply(200, bytes(range(256)) * 2000)
            case "empty":
                self.reply(204, length=False)
            case "unsized":
                self.reply(200, b"to the end", {"Connection": "close"}, False)
            case "cut":
                self.reply(200, b"the first part", length=100)
                self.close_connection = True
            case "stall":
                self.reply(200, b"the first part", length=100)
                time.sleep(1)
            case "slow":
                time.sleep(1)
            case "hangup":
                self.close_connection = True
            case _:
                self.reply(500, b"it broke")

    do_POST = do_HEAD = do_GET

    def log_message(self, *args):
        pass


class Api:
    """`seen` has each request's method, path, headers and body."""

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.handle_error = lambda *_: None  # Clients leave early here.
        self.seen = self._server.seen = []
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
