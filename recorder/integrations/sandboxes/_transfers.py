"""The gates on files that go into a sandbox and come out of one."""

import posixpath

from ....schemas import Value
from ...run import add_artifact, gate_upload
from ...seam import Call, Handler
from ._operations import operation, tool_input

Upload = tuple[str, bytes]


def describe_uploads(uploads: list[Upload]) -> dict[str, Value]:
    """A step's input. The content is left out: it is in the run already, or it is refused and must not enter it."""
    return {"paths": [path for path, _ in uploads]}


def admit_uploads(handler: Handler, uploads: list[Upload]) -> None:
    """Gate every upload before any is sent. Text that the model wrote as a tool's argument needs no label."""
    written = [value.encode(errors="replace") for value in (tool_input.get() or {}).values() if isinstance(value, str)]
    outer = operation.get()
    for _, content in uploads:
        if content not in written and not (outer and content in outer.admitted):
            gate_upload(handler, content)


def keep_download(call: Call, path: str, content: bytes, *, partial: bool = False) -> None:
    """Make it an artifact, with the labels that the export gate goes by."""
    path = posixpath.normpath(f"/{path.lstrip('/')}")
    name = path.removeprefix("/outputs/") if path.startswith("/outputs/") else f"downloads{path}"
    add_artifact(call.handler, f"{name}.{call.step_id}.part" if partial else name, content)
