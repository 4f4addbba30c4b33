"""Captures how a sandbox is created, reconnected, renewed and snapshotted."""

import datetime as dt
import importlib
from typing import Any

from ...patching import Invocation, setting
from ...seam import Call
from ...store import log
from ..sandboxes import Operation, operation
from ._leases import TIER_KEY, TOO_LONG, allowed_ttl, expiry, lease_of, now
from ._services import tag

_RENEW_ON_ACCESS = "access.renew.extend.seconds"


def _seconds(period: dt.timedelta | None) -> int | None:
    return None if period is None else round(period.total_seconds())


async def create(invocation: Invocation) -> Any:
    given, handler = invocation.named(), invocation.scope.handler
    source = {name: given.get(name) for name in ("image", "template_id", "snapshot_id") if given.get(name)}
    # An image's login and the environment's values are credentials.
    arguments = {name: getattr(value, "image", value) for name, value in source.items()}
    arguments |= {"ttl_seconds": _seconds(given["timeout"]), "env": sorted(given.get("env") or ())}
    with invocation.scope.begin("sandbox", "create_sandbox", arguments, provider="opensandbox") as call:
        if call.answer is not None:
            return await _replayed(invocation, call)
        if given.get("volumes"):
            handler.refuse(
                "a sandbox volume has no label",
                "A sandbox volume is a directory with no label. List and label each of its files in the manifest.",
            )
        if label := (given.get("metadata") or {}).get(TIER_KEY):
            handler.raise_tier(label, "a sandbox's label")
        if snapshot := given.get("snapshot_id"):
            handler.inherit_from(snapshot, "snapshot")
        if expiry(handler) and _RENEW_ON_ACCESS in (given.get("extensions") or {}):
            handler.refuse(
                TOO_LONG,
                f"A sandbox that renews itself could outlive the run's retention. Remove {_RENEW_ON_ACCESS}.",
            )
        invocation.change(timeout=allowed_ttl(handler, given["timeout"]))
        return await _opened(invocation, call, new=True)


async def connect(invocation: Invocation, name: str = "connect_sandbox") -> Any:
    arguments = {"sandbox_id": str(invocation.named()["sandbox_id"])}
    with invocation.scope.begin("sandbox", name, arguments, provider="opensandbox") as call:
        if call.answer is not None:
            return await _replayed(invocation, call)
        return await _opened(invocation, call, new=False)


async def resume(invocation: Invocation) -> Any:
    return await connect(invocation, "resume_sandbox")


async def _opened(invocation: Invocation, call: Call, *, new: bool) -> Any:
    with call.inside(), setting(operation, Operation()):
        sandbox = await invocation.proceed()
    tag(sandbox)
    lease = await lease_of(invocation, sandbox._sandbox_service, sandbox.id, new=new)
    call.finish({"sandbox_id": sandbox.id, **lease.described()})
    return sandbox


async def _replayed(invocation: Invocation, call: Call) -> Any:
    """A real SDK object that has spoken to no server. Each call on it is answered from the recording."""
    from opensandbox.config import ConnectionConfig, ConnectionConfigSync
    from opensandbox.models.sandboxes import SandboxEndpoint

    sandbox_id = next(iter(call.handler.result(await invocation.answer(call)).values()))
    config = invocation.named()["connection_config"]
    config = config or (ConnectionConfig() if invocation.is_async else ConnectionConfigSync())
    if invocation.is_async:
        factory = importlib.import_module("opensandbox.adapters.factory").AdapterFactory(config)
    else:
        factory = importlib.import_module("opensandbox.sync.adapters.factory").AdapterFactorySync(config)
    nowhere = SandboxEndpoint(endpoint="replay.invalid")
    services = {
        f"{name}_service": getattr(factory, f"create_{name}_service")(nowhere)
        for name in ("filesystem", "command", "health", "metrics", "egress")
    }
    return invocation.instance(
        sandbox_id=sandbox_id, sandbox_service=factory.create_sandbox_service(), connection_config=config, **services
    )


async def renew(invocation: Invocation) -> Any:
    from opensandbox.models.sandboxes import SandboxRenewResponse

    given = invocation.named()
    asked = given["new_expiration_time"].astimezone(dt.UTC)
    arguments = {"sandbox_id": given["sandbox_id"], "ttl_seconds": _seconds(asked - now())}
    with invocation.scope.begin("sandbox", "renew_sandbox", arguments, provider="opensandbox") as call:
        if call.answer is not None:
            *_, expires = call.handler.result(await invocation.answer(call)).values()
            return SandboxRenewResponse(expires_at=expires)
        lease = await lease_of(invocation, invocation.instance, given["sandbox_id"])
        granted = min(asked, lease.deadline(call.handler) or asked)
        if granted < asked:
            log.warning("tracemask: a sandbox's renewal was cut short, so that it does not outlast retention.")
        if granted < asked and lease.expires and granted <= lease.expires:
            reply = SandboxRenewResponse(expires_at=lease.expires)
        elif granted <= now() < asked:
            call.handler.refuse(TOO_LONG, "This sandbox's retention has ended. Create a new one.")
        else:
            invocation.change(new_expiration_time=granted)
            reply = await invocation.proceed()
        lease.expires = reply.expires_at
        call.finish({"sandbox_id": given["sandbox_id"], **lease.described()})
        return reply


async def snapshot(invocation: Invocation) -> Any:
    sandbox_id = invocation.named()["sandbox_id"]
    with invocation.scope.begin("sandbox", "create_snapshot", {"sandbox_id": sandbox_id}) as call:
        if call.answer is not None:
            return call.handler.result(await invocation.answer(call))
        lease = await lease_of(invocation, invocation.instance, sandbox_id)
        if lease.deadline(call.handler):
            call.handler.refuse(
                "a snapshot would outlive retention",
                "A snapshot never expires, so it would outlive the run's retention. Download the files to keep.",
                "export",
            )
        made = await invocation.proceed()
        call.handler.join_session(made.id, "snapshot")
        call.finish(made)
        return made
