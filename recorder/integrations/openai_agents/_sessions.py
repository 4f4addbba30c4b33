"""Operations on a sandbox, as steps. Those that the SDK's own tools and lifecycle perform are parts of their steps."""

import functools
import inspect
import io
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agents.sandbox.errors import WorkspaceReadNotFoundError
from agents.sandbox.session import BaseSandboxSession
from agents.sandbox.types import ExecResult

from ....schemas import NON_ZERO_EXIT, Failure, Value
from ...patching import Around, Original, patch, patch_subclasses
from ...seam import Call, Scope, argument_namer
from . import _entries, _snapshots
from ._commands import covering, is_covered
from ._sandbox import Sandbox, begin_lifetime, sandbox_of
from ._tools import protocol_of

_COMMANDS = ("exec", "pty_exec_start", "pty_write_stdin")
_READS = ("read", "_read_for_availability")
_OTHERS = (
    *("read_bounded", "write", "_write_new_file", "ls", "rm", "mv", "mkdir", "same_file", "extract", "apply_patch"),
    *("resolve_exposed_port", "apply_manifest", "persist_workspace", "hydrate_workspace"),
)
# These run commands on some back ends, and return nothing that a replay needs.
_UPKEEP = ("pty_terminate_all", "provision_manifest_accounts", "_validate_manifest_application", "_apply_entry_batch")


async def _sandbox(scope: Scope, session: BaseSandboxSession) -> Sandbox:
    """A session that this run did not make is gated when the run first touches it."""
    if sandbox := sandbox_of(scope.handler, session):
        return sandbox
    lifetime = begin_lifetime(scope, session.state.type, "live session")
    try:
        _entries.check_entries(scope.handler, session.state.manifest)
        scope.handler.inherit_from(str(session.state.session_id), "sandbox")
    except BaseException as error:
        lifetime.fail(error)
        raise
    _snapshots.protect(session.state)
    sandbox = Sandbox(scope, lifetime, session, time.monotonic())
    with covering():
        if scope.handler.replaying or await session.running():
            await sandbox.note_start()
    return sandbox


def _outermost(around: Callable[..., Awaitable[Any]]) -> Around:
    """Wrappers, subclasses and operations call one another. Only the first call counts."""

    def checked(scope: Scope, original: Original, session: BaseSandboxSession, /, *args: Any, **kwargs: Any) -> Any:
        if is_covered():
            return original(*args, **kwargs)
        by_sdk = sys._getframe(2).f_globals.get("__name__", "").startswith("agents.")

        async def operate() -> Any:
            sandbox = await _sandbox(scope, session)
            return await around(scope, sandbox, functools.partial(original, *args, **kwargs), by_sdk)

        return operate()

    return checked


async def _lifecycle(sandbox: Sandbox, name: str, operate: Callable[[], Awaitable[None]]) -> None:
    with sandbox.scope.begin("sandbox", name) as call:
        if call.answer is not None:
            await call.result_async()
        else:
            with covering():
                await operate()


async def _start(scope: Scope, sandbox: Sandbox, start: Original, by_sdk: bool) -> None:
    await _lifecycle(sandbox, "start", start)
    sandbox.stopped = False
    await sandbox.note_start()


async def _stop(scope: Scope, sandbox: Sandbox, stop: Original, by_sdk: bool) -> None:
    await sandbox.collect()
    await _lifecycle(sandbox, "stop", stop)


async def _shutdown(scope: Scope, sandbox: Sandbox, shutdown: Original, by_sdk: bool) -> None:
    await sandbox.collect()
    try:
        await _upkeep(scope, sandbox, shutdown, by_sdk)
    finally:
        sandbox.started, sandbox.stopped = False, True
        sandbox.end()


async def _running(scope: Scope, sandbox: Sandbox, running: Original, by_sdk: bool) -> Any:
    # The SDK asks before each turn, so this also tells that its tools may be about to change something.
    sandbox.used = True
    return sandbox.started if scope.handler.replaying else await _upkeep(scope, sandbox, running, by_sdk)


async def _upkeep(scope: Scope, sandbox: Sandbox, operate: Original, by_sdk: bool) -> Any:
    with covering():
        return None if scope.handler.replaying else await operate()


def _operation(name: str) -> Around:
    named = argument_namer(inspect.unwrap(getattr(BaseSandboxSession, name)))
    step_name = {"_read_for_availability": "read", "_write_new_file": "write"}.get(name, name)

    async def step(scope: Scope, sandbox: Sandbox, operate: "functools.partial[Any]", by_sdk: bool) -> Any:
        arguments = named((None, *operate.args), operate.keywords)
        input = {key: value for key, value in arguments.items() if value is not None and key != "data"}
        sandbox.used = True
        # The SDK's capabilities probe for files, and a probe that finds none has not failed.
        with scope.begin("sandbox" if by_sdk else "tool", step_name, input) as call:
            if call.answer is not None:
                return await _answered(call, name, input)
            try:
                with covering():
                    result = await _archived(call, name, operate, arguments)
            except WorkspaceReadNotFoundError:
                if by_sdk:
                    call.finish(meta={"protocol": {"missing": True}})
                raise
            return _finish(call, name, result, by_sdk)

    return _outermost(step)


async def _archived(call: Call, name: str, operate: "functools.partial[Any]", arguments: dict[str, Value]) -> Any:
    """An archive of the workspace is a snapshot, whoever asks for it."""
    if name == "persist_workspace":
        with await operate() as archive:
            return _snapshots.seal(call.handler, archive)
    if name == "hydrate_workspace":
        with _snapshots.unseal(call.handler, arguments["data"]) as archive:
            return await operate.func(archive)
    return await operate()


def _finish(call: Call, name: str, result: Any, by_sdk: bool) -> Any:
    if name in _COMMANDS:
        code = result.exit_code
        output: Value = {"stdout": result.stdout, "stderr": result.stderr} if name == "exec" else result
        failed = Failure(type=NON_ZERO_EXIT, message=f"exit code {code}") if code and not by_sdk else None
        call.finish(output, failed, exit_code=code)
    elif name in _READS:
        with result:
            content = result.read()
        call.finish(content)
        return io.BytesIO(content) if isinstance(content, bytes) else io.StringIO(content)
    else:
        call.finish(None if name == "persist_workspace" else result)
    return result


async def _answered(call: Call, name: str, input: dict[str, Value]) -> Any:
    assert call.answer is not None
    result = await call.result_async()
    if protocol_of(call).get("missing"):
        raise WorkspaceReadNotFoundError(path=Path(input["path"]))
    if name == "exec":
        stdout, stderr = result.values()  # By position, as a twin may have masked the keys.
        return ExecResult(stdout=stdout, stderr=stderr, exit_code=call.answer.exit_code or 0)
    if name in _COMMANDS:
        object.__setattr__(result, "exit_code", call.answer.exit_code)
    if name in (*_READS, "persist_workspace"):
        return io.StringIO(result) if isinstance(result, str) else io.BytesIO(result or b"")
    return result


async def _validate_path(scope: Scope, validate: Original, _: object, /, *args: Any, **kwargs: Any) -> Any:
    with covering():
        return await validate(*args, **kwargs)


def _fingerprints(scope: Scope, decide: Original, session: BaseSandboxSession) -> Any:
    """A local sandbox would leave its workspace's plain hash in /tmp, which lets anyone confirm a guess."""
    return decide() and not (session.state.type == _entries.LOCAL and scope.handler.above_lowest_tier)


async def _runner_done(scope: Scope, cleanup: Original, resources: Any) -> None:
    """The SDK does not stop a session that it was lent, and that may outlive the run."""
    if not resources._owns_session and (sandbox := sandbox_of(scope.handler, resources.session)):
        await sandbox.collect()
    await cleanup()


def install() -> None:
    lifecycle = {"start": _start, "stop": _stop, "shutdown": _shutdown, "running": _running}
    methods = {name: _outermost(around) for name, around in (lifecycle | dict.fromkeys(_UPKEEP, _upkeep)).items()}
    methods |= {
        "_validate_path_access": _validate_path,
        "_should_compute_snapshot_fingerprint_on_persist": _fingerprints,
    }
    operations = (*_COMMANDS, *_READS, *_OTHERS)
    patch_subclasses(BaseSandboxSession, methods | {name: _operation(name) for name in operations})
    patch("agents.sandbox.runtime_session_manager:_SandboxSessionResources.cleanup", _runner_done)
