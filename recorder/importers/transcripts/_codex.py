"""Reads the events of `codex exec --json`.

They have no prompts, times or model calls, and give usage once a turn, so each turn is one model step.
"""

from ....schemas import (
    TOKEN_FIELDS,
    BadInput,
    Failure,
    Foreign,
    Step,
    TextKind,
    TokenCounts,
    as_text,
    call_part,
    text_part,
)
from ...providers import Json, parsed, part_of
from ._cli_steps import (
    Steps,
    end,
    end_command,
    name_tool,
    objects,
    say,
    set_usage,
    token_counts,
    usage_of,
    word,
)
from ._imported_run import ImportedRun

ORIGIN = "codex-exec"
_EVENTS = ("thread.started", "turn.started", "turn.completed", "turn.failed", "item.started", "item.completed")
_SPEECH: dict[str, TextKind] = {"reasoning": "reasoning", "agent_message": "text", "assistant_message": "text"}
# The fields of each kind of item that are its arguments.
_TOOLS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "mcp_tool_call": ("server", "arguments"),
    "web_search": ("query", "action"),
    "collab_tool_call": ("prompt", "receiver_thread_ids"),
}


def matches(values: list[Foreign]) -> bool:
    return any(word(event) in _EVENTS for event in objects(values))


def read(values: list[Foreign]) -> list[ImportedRun]:
    """One run for each thread. Codex's totals include the turns before a resume: see `count_since`."""
    if not matches(values):
        raise BadInput("It holds no Codex events. Save the output of `codex exec --json`.")
    threads: dict[str, _Thread] = {}
    thread = _Thread()
    for event in objects(values):
        if word(event) == "thread.started":
            thread_id = word(event, "thread_id")
            thread = threads.setdefault(thread_id, _Thread() if threads else thread)
            thread.interrupt()
        else:
            thread.take(event)
    for each in threads.values() or [thread]:
        each.interrupt()
    return [each.steps.run(ORIGIN, key, total_usage=each.total) for key, each in (threads or {"": thread}).items()]


def count_since(run: ImportedRun, earlier: TokenCounts) -> None:
    """Subtract the tokens that a thread's stored runs have counted from the first turn that resumes it."""
    turn = next((step for step in run.steps if step.kind == "model" and step.input_tokens is not None), None)
    if turn and run.meta.get("total_usage"):
        set_usage(turn, since(usage_of(turn), earlier))


def read_usage(usage: object) -> TokenCounts:
    return token_counts(
        usage,
        input_tokens="input_tokens",
        output_tokens="output_tokens",
        cached_tokens="cached_input_tokens",
        cache_write_tokens="cache_write_input_tokens",
        reasoning_tokens="reasoning_output_tokens",
    )


def since(total: TokenCounts, earlier: TokenCounts | None) -> TokenCounts:
    """How much a running total has grown. If it fell, it was reset, so all of it is new."""
    grown: TokenCounts = {}
    for name in TOKEN_FIELDS:
        count, before = total.get(name), (earlier.get(name) if earlier else None) or 0
        if count is not None and count < before:
            return total
        grown[name] = None if count is None else count - before
    return grown


def api_failure(error: object) -> Failure:
    """Codex quotes the provider's JSON reply as its message."""
    text = as_text(part_of(error, "message") or error or "the turn failed")
    return Failure(type="APIError", message=as_text(part_of(parsed(text), "error", "message") or text))


class _Thread:
    def __init__(self) -> None:
        self.steps = Steps("codex")
        self.total: TokenCounts | None = None
        self._turn: Step | None = None
        self._items: dict[str, Step] = {}
        self._error: Json | None = None

    def take(self, event: Json) -> None:
        kind = word(event)
        error, self._error = self._error, None
        if error and not (kind == "turn.failed" and part_of(event, "error", "message") == error.get("message")):
            self.steps.keep(error)  # Codex went on, so it was a warning or an attempt that it retried.
        if kind == "error":
            self._error = event
        elif kind == "turn.started":
            self.interrupt()
            self._open_turn()
        elif kind in ("turn.completed", "turn.failed"):
            self._end_turn(event.get("usage"), api_failure(event.get("error")) if kind == "turn.failed" else None)
        elif kind.startswith("item.") and isinstance(event.get("item"), dict):
            self._item(event["item"], kind == "item.completed")
        else:
            self.steps.keep(event)

    def interrupt(self) -> None:
        """The stream ends, or another turn starts. Item ids start again with it."""
        if self._error:
            self._end_turn(None, api_failure(self._error))
        self._turn, self._items, self._error = None, {}, None

    def _open_turn(self) -> Step:
        if self._turn is None:
            self._turn = self.steps.add("model", "turn")
            self.steps.root.status, self.steps.root.error, self.steps.root.error_type = "unfinished", None, None
        return self._turn

    def _end_turn(self, usage: object, error: Failure | None) -> None:
        turn, total = self._open_turn(), read_usage(usage)
        if any(count is not None for count in total.values()):
            set_usage(turn, since(total, self.total))
            self.total = total
        end(turn, error)
        end(self.steps.root, error)
        self._turn, self._items = None, {}

    def _item(self, item: Json, completed: bool) -> None:
        kind, item_id = word(item) or word(item, "item_type"), word(item, "id")
        if kind in _SPEECH:
            if completed:
                say(self._open_turn(), text_part(as_text(item.get("text") or ""), _SPEECH[kind]))
            return
        step = self._items.pop(item_id, None)
        if kind not in _TOOLS:
            step = step if step and step.kind == "event" else self.steps.keep(item)
            step.output = item
        else:
            step = self._tool(step if step and step.kind == "tool" else None, kind, item, completed)
        if not completed:
            self._items[item_id] = step

    def _tool(self, step: Step | None, kind: str, item: Json, completed: bool) -> Step:
        arguments = {key: item[key] for key in _TOOLS[kind] if key in item}
        if step is None:
            turn = self._open_turn()
            step = self.steps.add("tool", kind)
            step.meta["call_id"] = item.get("id")
            if "tool" in item:
                name_tool(step, item["tool"])
            say(turn, call_part(word(item, "id"), step.name, arguments))
        step.input = arguments
        rest = {k: v for k, v in item.items() if k not in (*arguments, "id", "type", "item_type", "tool", "status")}
        step.output = item.get("aggregated_output") if kind == "command_execution" else rest or None
        status = word(item, "status")
        if completed and status != "in_progress":
            reported = part_of(item, "error", "message") or item.get("error")
            end_command(step, item.get("exit_code"), reported or (status if status in ("failed", "declined") else None))
        return step
