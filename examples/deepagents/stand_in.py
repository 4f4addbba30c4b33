"""A loopback stand-in for an OpenSandbox server, whose real one needs Docker.

It serves the parts of the lifecycle and execd APIs that an agent's file and command tools use. A sandbox is a
private folder, seen as /workspace, /outputs and /tmp by commands that run under bubblewrap with no network.
"""

import datetime as dt
import email.parser
import email.policy
import json
import re
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

FOLDERS = ("workspace", "outputs", "tmp")
Json = dict[str, Any]
Reply = tuple[int, Any]


class Problem(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.reply = status, {"code": code, "message": message}


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


@dataclass
class Box:
    id: str
    folder: Path
    request: Json
    created: dt.datetime
    expires: dt.datetime | None
    state: str = "Running"

    def described(self) -> Json:
        found = {key: self.request[key] for key in ("image", "metadata") if self.request.get(key)}
        found |= {"id": self.id, "status": {"state": self.state}, "createdAt": self.created.isoformat()}
        found |= {"entrypoint": self.request.get("entrypoint") or []}
        return found | ({"expiresAt": self.expires.isoformat()} if self.expires else {})

    def file(self, path: str) -> Path:
        found = (self.folder / str(Path("/workspace", path)).lstrip("/")).resolve()
        if not any(found.is_relative_to(self.folder / name) for name in FOLDERS):
            raise Problem(400, "INVALID_REQUEST_BODY", "the stand-in keeps only /workspace, /outputs and /tmp")
        return found

    def run(self, request: Json) -> subprocess.CompletedProcess[bytes]:
        options = ["--unshare-all", "--die-with-parent", "--clearenv", "--setenv", "PATH", "/usr/bin:/bin"]
        for name in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"):
            options += ["--ro-bind-try", name, name]
        for name in FOLDERS:
            options += ["--bind", str(self.folder / name), f"/{name}"]
        for name, value in ((self.request.get("env") or {}) | (request.get("envs") or {})).items():
            options += ["--setenv", name, value]
        options += ["--dev", "/dev", "--chdir", request.get("cwd") or "/workspace"]
        command = ["bwrap", *options, "bash", "-c", request["command"]]
        seconds = (request.get("timeout") or 60_000) / 1000
        try:
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired as late:
            return subprocess.CompletedProcess(command, -1, late.stdout or b"", late.stderr or b"")


class StandIn:
    """Use as a context manager, and give `domain` to the SDK."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="sandboxes-", dir=folder)).resolve()
        self.boxes: dict[str, Box] = {}
        self.requests: list[tuple[str, str]] = []
        self._exits: dict[str, int] = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (Handler,), {"stand_in": self}))
        self.domain = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self.folder)

    def serve(self, method: str, path: str, query: dict[str, str], content_type: str, body: bytes) -> Reply:
        self.requests.append((method, path))
        request = json.loads(body) if body and "json" in content_type else {}
        if (method, path) == ("POST", "/v1/sandboxes"):
            return self._create(request)
        if (method, path) == ("GET", "/v1/sandboxes"):
            wanted = dict(parse_qsl(query.get("metadata", ""))).items()
            items = [b.described() for b in self.boxes.values() if wanted <= (b.request.get("metadata") or {}).items()]
            pages = {"page": 1, "pageSize": 100, "totalItems": len(items), "totalPages": 1, "hasNextPage": False}
            return 200, {"items": items, "pagination": pages}
        found = re.fullmatch(r"/(v1/sandboxes|execd)/([\w-]+)(.*)", path)
        box = self.boxes.get(found[2]) if found else None
        if found is None or box is None or (box.expires and box.expires < now()):
            raise Problem(404, "NOT_FOUND", "there is no such sandbox")
        if found[1] == "execd":
            return self._execd(box, method, found[3], query, request or (content_type, body))
        return self._lifecycle(box, method, found[3], request)

    def _create(self, request: Json) -> Reply:
        seconds = request.get("timeout")
        if seconds is not None and seconds < 60:
            raise Problem(400, "INVALID_REQUEST", "timeout must be at least 60")
        name = str(uuid.uuid4())
        expires = now() + dt.timedelta(seconds=seconds) if seconds else None
        box = self.boxes[name] = Box(name, self.folder / name, request, now(), expires)
        for folder in FOLDERS:
            (box.folder / folder).mkdir(parents=True)
        return 202, box.described()

    def _lifecycle(self, box: Box, method: str, path: str, request: Json) -> Reply:
        match method, path.split("/")[1:]:
            case "GET", []:
                return 200, box.described()
            case "GET", ["endpoints", _]:
                return 200, {"endpoint": f"{self.domain}/execd/{box.id}"}
            case "DELETE", []:
                shutil.rmtree(self.boxes.pop(box.id).folder)
                return 204, b""
            case "POST", ["pause" | "resume" as action]:
                box.state = "Paused" if action == "pause" else "Running"
                return 202, b""
            case "POST", ["snapshots"]:
                about = {"sandboxId": box.id, "status": {"state": "Ready"}, "createdAt": now().isoformat()}
                return 202, {"id": str(uuid.uuid4()), **about}
            case "POST", ["renew-expiration"]:
                asked = dt.datetime.fromisoformat(request["expiresAt"])
                if asked <= (box.expires or now()):
                    raise Problem(400, "INVALID_EXPIRATION", "expiresAt must be after the current one")
                box.expires = asked
                return 200, {"expiresAt": asked.isoformat()}
        raise Problem(404, "NOT_FOUND", "the stand-in does not serve this")

    def _execd(self, box: Box, method: str, path: str, query: dict[str, str], request: Any) -> Reply:
        match method, path.split("/")[1:]:
            case "GET", ["ping"]:
                return 200, b""
            case "POST", ["command"]:
                return 200, self._events(box.run(request))
            case "GET", ["command", "status", name] if name in self._exits:
                return 200, {"id": name, "running": False, "exit_code": self._exits[name]}
            case "POST", ["files", "upload"]:
                form = f"content-type: {request[0]}\r\n\r\n".encode() + request[1]
                parts = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(form).iter_parts()
                values: list[Any] = [part.get_payload(decode=True) for part in parts]
                for about, content in zip(values[::2], values[1::2], strict=True):
                    target = box.file(json.loads(about)["path"])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content)
                return 200, b""
            case "GET", ["files", "download"]:
                if not box.file(query["path"]).is_file():
                    raise Problem(404, "FILE_NOT_FOUND", "there is no such file")
                return 200, box.file(query["path"]).read_bytes()
        raise Problem(404, "NOT_FOUND", "the stand-in does not serve this")

    def _events(self, done: subprocess.CompletedProcess[bytes]) -> str:
        name = uuid.uuid4().hex
        self._exits[name] = done.returncode
        events: list[Json] = [{"type": "init", "text": name}]
        for kind, data in (("stdout", done.stdout), ("stderr", done.stderr)):
            events += [{"type": kind, "text": line.decode(errors="replace")} for line in data.splitlines()]
        if done.returncode:
            events.append({"type": "error", "error": {"ename": "CommandExecError", "evalue": str(done.returncode)}})
        else:
            events.append({"type": "execution_complete", "execution_time": 1})
        return "".join(f"data: {json.dumps(event | {'timestamp': int(time.time() * 1000)})}\n\n" for event in events)


class Handler(BaseHTTPRequestHandler):
    stand_in: StandIn

    def _body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def _serve(self) -> None:
        url = urlsplit(self.path)
        try:
            status, reply = self.stand_in.serve(
                self.command, url.path, dict(parse_qsl(url.query)), self.headers.get("content-type", ""), self._body()
            )
        except Problem as problem:
            status, reply = problem.reply
        if isinstance(reply, dict):
            kind, body = "application/json", json.dumps(reply).encode()
        elif isinstance(reply, str):
            kind, body = "text/event-stream", reply.encode()
        else:
            kind, body = "application/octet-stream", reply
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = _serve

    def log_message(self, format: str, *args: Any) -> None:
        return
