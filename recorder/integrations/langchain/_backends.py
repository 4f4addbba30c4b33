"""Captures deepagents' sandbox backends, whoever wrote them.

Under one of deepagents' own tools, the tool is the step. A call by the agent's code or by middleware is a step itself.
"""

import contextlib
import dataclasses
import inspect
import sys
from types import FrameType, ModuleType
from typing import Any

from ....schemas import ProtocolFacts, Step, StepFields, StepKind, returned_failure
from ...patching import Invocation, for_each_subclass, intercept, require, setting
from ...seam import Call
from ..sandboxes import Operation, Upload, admit_uploads, describe_uploads, keep_download, operation
from ._shapes import join, split

_METHODS = ("execute", "ls", "read", "write", "edit", "delete", "grep", "glob", "upload_files", "download_files")
_PROTOCOL = "deepagents.backends.protocol"
_GO_BETWEENS = (f"{__package__}.", Invocation.__module__, "deepagents.backends.")
"""Modules whose frames lie between a backend's method and its real caller."""


def install(module: ModuleType) -> None:
    base = require(module, "SandboxBackendProtocol")
    for name in ("execute", "upload_files", "download_files"):
        require(base, name)
    for_each_subclass(base, _cover)


def _cover(cls: type) -> None:
    for method in _METHODS:

        async def interceptor(invocation: Invocation, method: str = method) -> Any:
            return await _call(invocation, method)

        for name in (method, f"a{method}"):
            owner = next((base for base in cls.__mro__ if name in vars(base)), None)
            if owner and inspect.isfunction(vars(owner)[name]):
                intercept(owner, name, interceptor)


def _is_a(backend: object, name: str) -> bool:
    return any(cls.__name__ == name and cls.__module__.startswith("deepagents.") for cls in type(backend).__mro__)


def _called_by_middleware() -> bool:
    """Such a call skips the gates: middleware moves only what the run already holds, such as a long result."""
    frame: FrameType | None = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("deepagents.middleware.")


async def _call(invocation: Invocation, method: str) -> Any:
    backend, handler, outer = invocation.instance, invocation.scope.handler, operation.get()
    # A local shell's files are this machine's, so they cross no boundary.
    local = _is_a(backend, "FilesystemBackend")
    if not _is_a(backend, "SandboxBackendProtocol") or (local and method != "execute"):
        return await invocation.proceed()
    gated, uploads = not _called_by_middleware(), _uploads(invocation, method)
    arguments = invocation.named()
    first, *rest = arguments.values()

    async def proceed(inner: Operation) -> Any:
        if gated:
            admit_uploads(handler, uploads)
        inner.admitted += [content for _, content in uploads]
        if method == "edit":  # A long edit travels as two files.
            inner.admitted += [text.encode() for text in rest if isinstance(text, str)]
        with setting(operation, inner):
            return await _labelled(invocation, inner)

    if outer is not None and not handler.replaying:
        return await proceed(outer)
    # A local command is recorded as a tool, so that what it changes in the workspace is kept for replay.
    kind: StepKind = "tool" if local else "sandbox"
    with invocation.scope.begin(kind, method, describe_uploads(uploads) if uploads else arguments) as call:
        if call.answer is not None:
            return _rebuilt(call, await invocation.answer(call), first)
        with call.inside():
            result = await proceed(Operation())
        if gated and method == "download_files":
            for found in result:
                if found.content is not None:
                    keep_download(call, found.path, found.content)
        _finish(call, result, gated)
        return result


def _uploads(invocation: Invocation, method: str) -> list[Upload]:
    (name, first), *rest = invocation.named().items()
    if method == "write":
        return [(first, rest[0][1].encode())]
    if method != "upload_files":
        return []
    uploads = [(path, content.encode() if isinstance(content, str) else bytes(content)) for path, content in first]
    invocation.change(**{name: uploads})
    return uploads


async def _labelled(invocation: Invocation, inner: Operation) -> Any:
    """Call the backend, and inherit the labels of the runs that used its sandbox before."""
    try:
        return await invocation.proceed()
    finally:
        # This comes after the call, because a lazy backend has no id before its first one. OpenSandbox's capture
        # inherits the labels by itself.
        if not inner.labelled:
            inner.labelled, name = True, None
            with contextlib.suppress(Exception):  # It has none, or its sandbox could not be started.
                name = invocation.instance.id
            if name:
                invocation.scope.handler.join_session(str(name), "sandbox")


def _field_names() -> set[str]:
    classes = [cls for cls in vars(sys.modules[_PROTOCOL]).values() if getattr(cls, "__module__", None) == _PROTOCOL]
    return {name for cls in classes if isinstance(cls, type) for name in inspect.get_annotations(cls)}


def _finish(call: Call, result: Any, can_fail: bool) -> None:
    """Middleware probes for files that may not exist, which is no failure."""
    items = result if isinstance(result, list) else [result]
    outcomes = [returned_failure(item) for item in items if can_fail]
    error, code = next((outcome for outcome in outcomes if outcome != (None, None)), (None, None))
    skeleton: StepFields = {} if code is None else {"exit_code": code}
    if not all(type(item).__module__ == _PROTOCOL and dataclasses.is_dataclass(item) for item in items):
        call.finish(result, error, **skeleton)
        return
    fields = [dataclasses.asdict(item) for item in items]
    shape, output = split(fields if isinstance(result, list) else fields[0], _field_names(), None)
    protocol: ProtocolFacts = {"shape": shape, "class": type(items[0]).__name__ if items else None}
    call.finish(output, error, {"protocol": protocol}, **skeleton)


def _rebuilt(call: Call, answer: Step, first_argument: Any) -> Any:
    if (protocol := answer.meta.get("protocol")) is None:
        return call.handler.result(answer)

    def built(fields: dict[str, object]) -> object:
        cls = getattr(sys.modules[_PROTOCOL], str(protocol["class"]))
        # Not through the constructor, which checks line numbers that a twin has redrawn.
        item = object.__new__(cls)
        for field in dataclasses.fields(cls):
            object.__setattr__(item, field.name, fields.get(field.name))
        if answer.exit_code is not None:
            item.exit_code = answer.exit_code
        return item

    found = join(protocol["shape"], answer.output, None, call.handler.revive)
    if not isinstance(found, list):
        return built(found)
    paths = [asked if isinstance(asked, str) else asked[0] for asked in first_argument]
    return [built(fields | {"path": path}) for fields, path in zip(found, paths, strict=False)]
