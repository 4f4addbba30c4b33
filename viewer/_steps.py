"""One step in full: its error, arguments, result, messages and ids."""

import contextlib
import json
from collections.abc import Iterator

from ..replay.display import cost, duration
from ..schemas import Failure, Message, Part, Step, Value, messages_of
from ._dom import Child, Node, h
from ._parts import button, counted, facts, icon, mono, pill, section, step_icon, step_name, table
from ._values import one_line, value_view
from ._visit import Visit

_MOST_PARTS = 50
_MOST_FRAMES = 12
_MOST_ROWS = 20
_NEW_MESSAGES = 8
_OURS = ("wire", "protocol", "lane", "prompt_sha256")


def conversation_in(value: Value) -> list[Message]:
    """The messages in a model's input or output. The form is checked, as a tool's value can look similar."""
    found = messages_of(value)
    formed = all(
        isinstance(item, dict)
        and isinstance(item.get("parts"), list)
        and all(isinstance(p, dict) for p in item["parts"])
        for item in found
    )
    return found if formed else []


def step_title(step: Step) -> Node:
    marks = [
        pill("failed", "bad") if step.status == "error" else None,
        pill("unfinished", "warn") if step.status == "unfinished" else None,
        pill("partial", "warn", "The stream was cut before its end") if step.partial else None,
        pill(f"attempt {step.attempt}") if (step.attempt or 1) > 1 else None,
    ]
    return h("h2.step-title", step_icon(step), h("span", step_name(step)), marks)


def step_facts(visit: Visit, step: Step) -> Node:
    def tokens(total: int | None, share: int | None, word: str) -> str:
        return "" if total is None else f"{total:,}" + (f" ({share:,} {word})" if share else "")

    pairs: list[tuple[str, Child]] = [
        ("Kind", step.kind),
        ("Started", visit.time(step.started_at, "%H:%M:%S")),
        ("Duration", duration(step.started_at, step.ended_at)),
        ("Exit code", None if step.exit_code is None else str(step.exit_code)),
        ("In replay", ("executed" if step.rerun else "answered from the recording") if step.kind == "tool" else None),
        ("Input tokens", tokens(step.input_tokens, step.cached_tokens, "cached")),
        ("Output tokens", tokens(step.output_tokens, step.reasoning_tokens, "reasoning")),
        ("Cost", cost(step.cost_usd)),
    ]
    return facts(pairs, "strip")


def step_ids(visit: Visit, step: Step) -> Child:
    plain = step.meta.get("prompt_sha256")
    pairs: list[tuple[str, Child]] = [
        ("Provider", step.provider),
        ("Model", step.model),
        ("Request id", mono(step.request_id)),
        ("Response id", mono(step.response_id)),
        ("Prompt SHA-256", mono(plain if isinstance(plain, str) else None)),
        ("Keyed hash", mono(step.prompt_hash if step.prompt_hash != plain else None)),
    ]
    meta = {name: value for name, value in step.meta.items() if name not in _OURS}
    return [
        section("Request", facts(pairs)) if any(value for _, value in pairs) else None,
        section("Metadata", value_view(visit, "meta", meta)) if meta else None,
    ]


def step_values(visit: Visit, step: Step, slot: str = "", *, whole: str | None = None) -> Iterator[Child]:
    """`whole` is the address of the whole conversation."""
    if step.error or step.error_type:
        yield error_view(visit, f"{slot}error", step.error or Failure(type=step.error_type or ""))
    asked, answered = (conversation_in(value) if step.kind == "model" else [] for value in (step.input, step.output))
    if asked:
        spoke = max((n + 1 for n, item in enumerate(asked[:-1]) if item.get("role") == "assistant"), default=0)
        start = max(spoke, len(asked) - _NEW_MESSAGES)
        earlier = counted(start, "earlier message")
        before = h("div.earlier", button([icon("forum"), earlier], whole) if whole else earlier) if start else None
        yield section("Input", before, messages_view(visit, f"{slot}in", asked[start:], start))
    elif step.input not in (None, {}):
        title = "Arguments" if step.kind in ("tool", "agent") else "Input"
        yield section(title, value_view(visit, f"{slot}input", step.input))
    if answered:
        yield section("Reply", messages_view(visit, f"{slot}out", answered))
    elif step.output is not None and not (step.error and step.output == step.error.message):
        yield _rows_view(step)
        yield section("Result", value_view(visit, f"{slot}output", step.output))


def _rows_view(step: Step) -> Child:
    """The start of a statement's result, as a table."""
    output = step.output if step.kind == "sql" and isinstance(step.output, dict) else {}
    columns, rows = output.get("columns"), output.get("rows")
    if not columns or not rows or not all(isinstance(row, tuple) and len(row) == len(columns) for row in rows):
        return None
    cells = [
        [h("span.dim", "NULL") if cell is None else one_line(cell, 60) for cell in row] for row in rows[:_MOST_ROWS]
    ]
    title = f"The first {_MOST_ROWS} of {len(rows):,} rows" if len(rows) > _MOST_ROWS else counted(len(rows), "row")
    return section(title, table([one_line(name, 40) for name in columns], cells))


def model_settings(visit: Visit, step: Step) -> Child:
    if step.kind != "model" or not conversation_in(step.input):
        return None
    rest = {name: value for name, value in step.input.items() if name != "messages" and value}
    tools = rest.pop("tools", None)
    return [
        section(
            "Parameters",
            value_view(
                visit, "parameters", rest.get("parameters") if len(rest) == 1 and "parameters" in rest else rest
            ),
        )
        if rest
        else None,
        section("Tools offered", value_view(visit, "tools", tools, "code.short")) if tools else None,
    ]


def error_view(visit: Visit, slot: str, error: Failure, depth: int = 0) -> Node:
    frames = error.frames[-_MOST_FRAMES:]
    lines = [
        h(
            "div.frame",
            h("span", f"{str(file).split('site-packages/')[-1]}:{line} in {function}"),
            h("code", one_line(source or "", 300)),
        )
        for file, line, function, source in frames
    ]
    hidden = len(error.frames) - len(frames)
    cause = error.cause if depth < 3 else None
    return h(
        "div.error",
        h("strong", icon("error"), "Caused by " * bool(depth), error.type),
        value_view(visit, slot, error.message, "message") if error.message else None,
        h("div.frames", h("div.frame", h("span", counted(hidden, "outer frame"))) if hidden else None, lines),
        error_view(visit, f"{slot}-cause", cause, depth + 1) if cause else None,
    )


def messages_view(visit: Visit, slot: str, messages: list[Message], first: int = 0) -> Node:
    return h("div.messages", (_message(visit, f"{slot}{n}", item) for n, item in enumerate(messages, first)))


def _message(visit: Visit, slot: str, message: Message) -> Node:
    role, parts = one_line(message.get("role") or "message", 30), message["parts"]
    shown = [_part(visit, f"{slot}-{number}", part) for number, part in enumerate(parts[:_MOST_PARTS])]
    rest = value_view(visit, f"{slot}-rest", parts[_MOST_PARTS:]) if parts[_MOST_PARTS:] else None
    return h(
        f"div.turn.{role if role in ('user', 'assistant', 'system') else 'other'}",
        h("span.role", role),
        h("div", shown, rest),
    )


def _part(visit: Visit, slot: str, part: Part) -> Child:
    kind, content = part.get("type"), part.get("content")
    if kind == "tool_call":
        label = h("span.label", icon("build"), "calls ", h("code", one_line(part.get("name") or "")))
        return [label, value_view(visit, slot, _parsed(part.get("arguments")))]
    if kind == "tool_call_response":
        return value_view(visit, slot, _unfolded(part.get("response")))
    if kind in ("reasoning", "refusal") and isinstance(content, str):
        return content and [h("span.label", icon("psychology"), kind), value_view(visit, slot, content, "prose.aside")]
    return value_view(visit, slot, content, "prose" if isinstance(content, str) else "code")


def _unfolded(text: Value) -> Value:
    """JSON in a string is easier to read as a structure. It stays text if parsing would change any of it."""
    value = _parsed(text)
    if not isinstance(text, str) or not isinstance(value, dict | list):
        return text
    spellings = (json.dumps(value, separators=s, ensure_ascii=a) for s in (None, (",", ":")) for a in (True, False))
    return value if text in spellings else text


def _parsed(arguments: Value) -> Value:
    with contextlib.suppress(ValueError, RecursionError):
        if (
            isinstance(arguments, str)
            and len(arguments) < 100_000
            and arguments.count("[") + arguments.count("{") < 200
        ):
            return json.loads(arguments)
    return arguments
