"""Splits what a tool returns into a shape, which a twin keeps, and a payload, which it masks.

A shape holds only words from this file and the `names` from code, such as a graph's nodes and state keys.
"""

import sys
from collections.abc import Callable, Container
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

from ....schemas import Shape, Value

_MESSAGES: dict[str, type[BaseMessage]] = {
    "tool": ToolMessage,
    "ai": AIMessage,
    "human": HumanMessage,
    "system": SystemMessage,
    "remove": RemoveMessage,
}
_FIELDS = ("content", "artifact", "name", "id", "tool_call_id", "tool_calls", "additional_kwargs")
_KEYS = frozenset(
    (
        *_FIELDS,
        *("type", "role", "text", "base64", "url", "image_url", "mime_type", "args", "encoding"),
        *("graph", "update", "resume", "goto", "node", "arg"),
    )
)
_WORDS = {
    "type": ("text", "image", "image_url", "audio", "video", "file", "tool_call", *_MESSAGES),
    "role": ("system", "user", "assistant", "tool"),
    "encoding": ("utf-8", "base64"),
    "graph": ("__parent__",),
    "id": ("__remove_all__",),
    "error": ("file_not_found", "permission_denied", "is_directory", "invalid_path"),
}


def _is(value: object, name: str) -> bool:
    """LangGraph is optional, and none of its objects exist before it is imported."""
    types = sys.modules.get("langgraph.types")
    return types is not None and isinstance(value, getattr(types, name, ()))


def is_structured(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, BaseMessage) or _is(item, "Command") for item in items)


def split(value: Any, names: Container[str], call_id: str | None, key: object = None) -> tuple[Shape, Value]:
    if key == "is_dir" and key in names and type(value) is bool:
        return {"word": value}, value
    if isinstance(value, str):
        fixed = value in _WORDS.get(str(key), ()) or (key in ("goto", "node") and value in names)
        return ({"word": value} if fixed else {"call_id": True} if value == call_id else None), value
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        pairs = [split(item, names, call_id, key) for item in value]
        shapes = [shape for shape, _ in pairs]
        return ({"items": shapes}, type(value)(item for _, item in pairs)) if any(shapes) else (None, value)
    shape: dict[str, Value] = {}
    if kind := next((kind for kind, cls in _MESSAGES.items() if isinstance(value, cls)), None):
        shape = {"message": kind, "failed": getattr(value, "status", None) == "error"}
        value = {name: field for name in _FIELDS if (field := getattr(value, name, None)) or name == "content"}
        if kind == "tool" and value.get("id", "").startswith("lc_"):
            del value["id"]  # LangChain drew it at random, and it would differ in every replay.
    elif _is(value, "Command"):
        shape = {"class": "Command"}
        value = {name: field for name in ("graph", "update", "resume", "goto") if (field := getattr(value, name))}
    elif _is(value, "Send"):
        shape, value = {"class": "Send"}, {"node": value.node, "arg": value.arg}
    if type(value) is not dict:
        return None, value
    fields = {name: split(item, names, call_id, name) for name, item in value.items()}
    shape["keys"] = [name if name in _KEYS or name in names else None for name in fields]
    shape["items"] = [inner for inner, _ in fields.values()]
    return shape, {name: item for name, (_, item) in fields.items()}


def join(shape: Shape, payload: Value, call_id: str | None, revive: Callable[[Value], Any]) -> Any:
    """The live value. Keys are matched by position, as a twin may have masked them."""
    if shape is None:
        return revive(payload)
    if "items" not in shape:
        return shape.get("word", call_id)
    values = payload.values() if isinstance(payload, dict) else payload
    items = [join(inner, item, call_id, revive) for inner, item in zip(shape["items"], values, strict=True)]
    if "keys" not in shape:
        return type(payload)(items)
    fields = {known or key: item for known, key, item in zip(shape["keys"], payload, items, strict=True)}
    if "message" in shape:
        return _MESSAGES[shape["message"]](**fields, **({"status": "error"} if shape["failed"] else {}))
    if "class" in shape:
        from langgraph.types import Command, Send

        return (Send if shape["class"] == "Send" else Command)(**fields)
    return fields
