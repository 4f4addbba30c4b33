"""A run's values and messages as blocks of a page."""

import json
from collections.abc import Iterator

from ....schemas import NON_ZERO_EXIT
from ._blocks import Block, Paragraph, Tone, Verbatim
from ._format import JSON_FILE, Outcome
from ._statement import parts

LONGEST_SHOWN = 50_000
_ROLES = ("system", "user", "assistant", "tool")


def outcome(of: Outcome) -> str:
    words = {"ok": "ok", "error": "failed", "unfinished": "did not finish"}.get(of.status, of.status)
    if of.error_type and of.error_type != NON_ZERO_EXIT:
        words += f" with {' '.join(of.error_type.split())}"
    return words if of.exit_code is None else f"{words}, exit code {of.exit_code}"


def value_blocks(label: str, value: object, tone: Tone = "", *, compact: bool = False) -> Iterator[Block]:
    text = _text(value, compact)
    if len(text) <= LONGEST_SHOWN:
        yield Verbatim(label if text else f"{label}: empty", text, tone)
        return
    # A command's verdict is at its end.
    half = LONGEST_SHOWN // 2
    yield Verbatim(label, text[:half], tone)
    yield Paragraph(f"{len(text) - 2 * half:,} characters are left out here. `{JSON_FILE}` has them all.", "quiet")
    yield Verbatim(f"{label}, the end", text[-half:], tone)


def _text(value: object, compact: bool) -> str:
    """Text is as it was. An object shows one field a line, so that a command's output keeps its lines."""
    if isinstance(value, dict) and value.keys() == {"bytes"}:
        value = value["bytes"]
    if isinstance(value, str):
        return value
    if not isinstance(value, dict) or not value:
        line = json.dumps(value, ensure_ascii=False)
        return line if compact or len(line) <= 90 else json.dumps(value, ensure_ascii=False, indent=2)
    lines = []
    for name, item in value.items():
        text = _text(item, compact) or '""'
        nested = "\n" in text or (isinstance(item, dict) and item and item.keys() != {"bytes"})
        lines.append(f"{name}:\n  " + text.removesuffix("\n").replace("\n", "\n  ") if nested else f"{name}: {text}")
    return "\n".join(lines)


def message_blocks(label: str, message: object, *, said: bool) -> Iterator[Block]:
    role = message.get("role") if isinstance(message, dict) else None
    label += f" · {role}" if role in _ROLES and not said else ""
    tone: Tone = "said" if said or role == "assistant" else ""
    for part in parts(message) or [{"type": "text", "content": ""}]:
        match part["type"]:
            case "text":
                yield from value_blocks(label, part.get("content"), tone)
            case "reasoning" | "refusal":
                yield from value_blocks(f"{label} · {part['type']}", part.get("content"), tone)
            case "tool_call":
                asked = {"tool": part.get("name"), "arguments": part.get("arguments")}
                yield from value_blocks(f"{label} · asks for a tool call", asked, tone)
            case "tool_call_response":
                yield from value_blocks(f"{label} · result given to the model", part.get("response"), tone)
            case _:
                yield from value_blocks(f"{label} · other content", part.get("content", part), tone)
