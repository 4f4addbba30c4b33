"""Sorts the calls that reach a free-standing proxy into runs, and recovers their tool calls from the messages."""

import threading
import time

from ...schemas import (
    RETURNED_ERROR,
    Failure,
    ModelInput,
    Status,
    Step,
    Tiers,
    messages_of,
    parts_of,
    prompt_sha256,
    text_of,
)
from ..importers.transcripts import end_with_text
from ..run import Recorder
from ..seam import Call, Scope
from ..store import open_store
from ._call import ModelRequest, ProxiedCall

IDLE_SECONDS = 600
# Ours, then those of Codex, OpenCode and Claude Code.
_SESSION_HEADERS = (
    "x-tracemask-session",
    "thread-id",
    "session-id",
    "session_id",
    "x-session-affinity",
    "x-opencode-session-id",
    "x-claude-code-session-id",
)
_RETRIED = (408, 409, 429)


def _tier_of(request: ModelRequest) -> str:
    """A client's header can only raise the tier that the proxy was given."""
    try:
        tiers = open_store(create=True).tiers
    except OSError:  # The recorder warns of this, and the call goes on.
        tiers = Tiers()
    labels = [request.tier or tiers.top, request.headers.get("x-tracemask-tier")]
    return tiers.highest(tiers.parse(label) for label in labels if label)


class _Run:
    def __init__(self, tier: str | None, session: str | None, opening: str) -> None:
        self.session, self.opening = session, opening
        self.recorder = Recorder("proxy", tier=tier, session=session)
        self.root = Scope(self.recorder).begin("agent", "proxy")
        self.in_flight = 0
        self.waiting: dict[str, Call] = {}
        """Tool calls whose results have not come back, by call id."""
        self.last: ProxiedCall | None = None
        self.used_at = time.monotonic()

    def is_continued_by(self, request: ModelRequest, opening: str) -> bool:
        """Whether a request with no session header is a retry, or carries the result of one of this run's tools."""
        if self.session or self.last is None:
            return False
        if self.last.failed:
            return not self.in_flight and (self.last.request.path, self.last.request.body) == (
                request.path,
                request.body,
            )
        if previous := request.body.get("previous_response_id"):
            return bool(previous == self.last.reply.skeleton.get("response_id"))
        answered = (str(part["id"]) for part in parts_of(request.asked, "tool_call_response"))
        return opening == self.opening and any(call_id in self.waiting for call_id in answered)

    def end_tools(self, asked: ModelInput) -> None:
        # Latest first, as some models use an id more than once.
        for part in reversed(parts_of(asked, "tool_call_response")):
            if call := self.waiting.pop(str(part["id"]), None):
                step = Step(step_id="", kind="tool", name=call.name)
                end_with_text(step, part["response"])
                if part.get("is_error") and step.error is None:
                    step.error = Failure(type=RETURNED_ERROR, message=str(part["response"]))
                call.finish(step.output, step.error, exit_code=step.exit_code)

    def begin_tools(self, call: ProxiedCall) -> None:
        for step in call.tool_steps():
            call_id = str(step.meta["call_id"])
            if repeated := self.waiting.get(call_id):
                repeated.finish(status="unfinished", ended_at=None)
            self.waiting[call_id] = self.root.scope.begin("tool", step.name, step.input, meta=step.meta)

    def close(self) -> None:
        for call in self.waiting.values():
            call.finish(status="unfinished", ended_at=None)
        if self.last and self.last.failed:
            status: Status = "error"
            self.root.finish(None, Failure(type="APIError", message="its last model call failed"))
        else:
            status = "unfinished" if self.waiting or self.in_flight else "ok"
            self.root.finish(text_of(self.last and self.last.reply.output) or None, status=status)
        self.recorder.close(status)


class ProxyRuns:
    """A run lasts from a prompt to the reply that calls no more tools. Thread-safe."""

    def __init__(self) -> None:
        self._open: list[_Run] = []
        self._lock = threading.RLock()

    def begin(self, request: ModelRequest) -> ProxiedCall:
        session = next(filter(None, map(request.headers.get, _SESSION_HEADERS)), None)
        first = [item for item in messages_of(request.asked) if item["role"] != "system"][:1]
        opening = prompt_sha256(first)
        with self._lock:
            tier = _tier_of(request)
            joined = (
                r for r in self._open if (r.session == session if session else r.is_continued_by(request, opening))
            )
            run = next(joined, None)
            if run is None:
                run = _Run(tier, session, opening)
                self._open.append(run)
            else:
                run.recorder.raise_tier(tier, "a proxied call")
            run.end_tools(request.asked)
            call = ProxiedCall(run.root.scope, request, lambda ended: self._ended(run, ended))
            run.in_flight += 1
            return call

    def _ended(self, run: _Run, call: ProxiedCall) -> None:
        with self._lock:
            if run not in self._open:
                return
            run.in_flight, run.last, run.used_at = run.in_flight - 1, call, time.monotonic()
            run.begin_tools(call)
            final = call.status is not None and 400 <= call.status < 500 and call.status not in _RETRIED
            if not run.in_flight and (final or not (call.failed or run.waiting)):
                self._close(run)

    def close_idle(self) -> None:
        with self._lock:
            for run in [r for r in self._open if not r.in_flight and time.monotonic() - r.used_at >= IDLE_SECONDS]:
                self._close(run)

    def close(self) -> None:
        with self._lock:
            for run in list(self._open):
                self._close(run)

    def _close(self, run: _Run) -> None:
        self._open.remove(run)
        run.close()
