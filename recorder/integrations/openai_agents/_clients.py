"""Every sandbox client, a user's own included, passes the mount gate in `create()` and `resume()`."""

import time
from pathlib import Path
from typing import Any

from agents.sandbox import Manifest as SandboxManifest
from agents.sandbox.entries import BaseEntry
from agents.sandbox.session import BaseSandboxClient

from ....schemas import BadInput
from ...patching import Original, patch, patch_subclasses
from ...seam import Call, Scope
from . import _entries, _snapshots
from ._absent import absent_session, absent_state
from ._commands import covering, is_covered
from ._sandbox import Sandbox, begin_lifetime, sandbox_of
from ._tools import protocol_of


async def _replayed(scope: Scope, lifetime: Call, manifest: Any, session_id: Any = None) -> Any:
    assert lifetime.answer is not None
    if lifetime.answer.error:
        await lifetime.result_async()
    if exact := lifetime.answer.meta.get("wire"):
        manifest = SandboxManifest.model_validate(dict(manifest or ()) | exact)
    session = absent_session(absent_state(manifest, session_id), bool(protocol_of(lifetime).get("pty")))
    Sandbox(scope, lifetime, session, 0)
    return session


async def _create(scope: Scope, create: Original, client: Any, /, **options: Any) -> Any:
    if is_covered():
        return await create(**options)
    handler, manifest = scope.handler, options.get("manifest")
    lifetime = begin_lifetime(scope, client.backend_id, "new")
    if lifetime.answer is not None:
        return await _replayed(scope, lifetime, manifest)
    try:
        _entries.mount_all(handler, _entries.check_entries(handler, manifest))
        if client.backend_id == _entries.LOCAL:
            _entries.check_local_root(handler, manifest)
            if options.get("snapshot") is None and handler.above_lowest_tier:
                # Its folder does not outlast the run, so a later `resume()` needs a snapshot.
                options["snapshot"] = _snapshots.DefaultSnapshot()
        since = time.monotonic()
        with covering():
            session = await create(**options)
        await _admit(scope, client, session)
    except BaseException as error:
        lifetime.fail(error)
        raise
    Sandbox(scope, lifetime, session, since)
    return session


async def _admit(scope: Scope, client: Any, session: Any) -> None:
    """Gate the entries that a client has added itself. They reach the sandbox only at `start()`, which is later."""
    try:
        _entries.check_entries(scope.handler, session.state.manifest)
    except BaseException:
        with covering():
            await client.delete(session)
        raise
    scope.handler.join_session(str(session.state.session_id), "sandbox")
    _snapshots.protect(session.state)


async def _resume(scope: Scope, resume: Original, client: Any, /, state: Any) -> Any:
    if is_covered():
        return await resume(state)
    lifetime = begin_lifetime(scope, client.backend_id, "saved state")
    if lifetime.answer is not None:
        return await _replayed(scope, lifetime, state.manifest, state.session_id)
    try:
        _entries.check_entries(scope.handler, state.manifest)
        scope.handler.inherit_from(str(state.session_id), "sandbox")
        _snapshots.protect(state)
        if state.type == _entries.LOCAL and state.workspace_root_owned:
            # The SDK would make it again, readable by everyone.
            Path(state.manifest.root).mkdir(mode=0o700, parents=True, exist_ok=True)
        since = time.monotonic()
        with covering():
            session = await resume(state)
        await _admit(scope, client, session)
    except BaseException as error:
        lifetime.fail(error)
        raise
    Sandbox(scope, lifetime, session, since)
    return session


async def _delete(scope: Scope, delete: Original, _: object, /, session: Any) -> Any:
    sandbox = None if is_covered() else sandbox_of(scope.handler, session)
    if sandbox:
        await sandbox.collect()
    try:
        with covering():
            return session if scope.handler.replaying else await delete(session)
    finally:
        if sandbox:
            sandbox.end()


def _checked_client(scope: Scope, resolve: Original, _: object) -> Any:
    client = resolve()
    if not isinstance(client, BaseSandboxClient):
        raise BadInput("This sandbox client cannot be gated or recorded. Derive its class from BaseSandboxClient.")
    return client


def _default_snapshot(scope: Scope, resolve: Original, _: object, snapshot: Any) -> Any:
    return _snapshots.DefaultSnapshot() if snapshot is None else resolve(snapshot)


def install() -> None:
    patch_subclasses(BaseEntry, {"apply": _entries.applying})
    patch_subclasses(BaseSandboxClient, {"create": _create, "resume": _resume, "delete": _delete})
    manager = "agents.sandbox.runtime_session_manager:SandboxRuntimeSessionManager"
    patch(f"{manager}._resolve_client", _checked_client)
    patch(f"{manager}._resolve_snapshot_spec", _default_snapshot, ["snapshot"])
