"""A sandbox's labels and lifetime.

Invariants:
- A run that uses a sandbox has at least the tier of every run that used it before. With no label, the top tier.
- A run puts nothing in a sandbox that would outlive the run's retention, counted from the sandbox's creation.
"""

import datetime as dt
import weakref
from dataclasses import dataclass
from typing import Any

from ....schemas import Value
from ...patching import Invocation, setting
from ...seam import Handler
from ..sandboxes import Operation, operation

TIER_KEY = "tracemask-tier"
TOO_LONG = "a sandbox would outlive retention"
SHORTEST = dt.timedelta(seconds=60)
"""The least time to live that the lifecycle API accepts."""
_SLACK = dt.timedelta(seconds=30)
"""Creation asks for this much less than it could, as the server counts from a later moment."""


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


def expiry(handler: Handler) -> dt.datetime | None:
    end = handler.expires_at
    return None if end is None else dt.datetime.fromtimestamp(end // 1_000_000, dt.UTC)


@dataclass
class Lease:
    created: dt.datetime
    expires: dt.datetime | None

    def deadline(self, handler: Handler) -> dt.datetime | None:
        end = expiry(handler)
        if end is None or handler.retention is None:
            return None
        # Each turn's retention starts afresh, but an earlier turn's files are still in the sandbox.
        return min(end, self.created + dt.timedelta(seconds=handler.retention))

    def described(self) -> dict[str, Value]:
        left = None if self.expires is None else round((self.expires - now()).total_seconds())
        return {"ttl_seconds": left, "expires_at": self.expires}


_leases: "weakref.WeakKeyDictionary[Handler, dict[str, Lease]]" = weakref.WeakKeyDictionary()
"""The sandboxes that each run has used, by id."""


def allowed_ttl(handler: Handler, asked: dt.timedelta | None) -> dt.timedelta | None:
    """The time to live for a new sandbox."""
    if (end := expiry(handler)) is None:
        return asked
    longest = dt.timedelta(seconds=int((end - now() - _SLACK).total_seconds()))
    if longest < SHORTEST:
        handler.refuse(
            TOO_LONG,
            "The run's retention ends before a new sandbox could expire. Give its mounts a longer one.",
        )
    return min(asked or longest, longest)


async def lease_of(invocation: Invocation, service: Any, sandbox_id: str, *, new: bool = False) -> Lease:
    """On a run's first use of a sandbox, ask the server about it and inherit its labels."""
    handler = invocation.scope.handler
    leases = _leases.setdefault(handler, {})
    if outer := operation.get():
        outer.labelled = True
    if new or sandbox_id in leases:
        # Again on each use, as another run may be using the sandbox too.
        handler.join_session(sandbox_id, "sandbox")
    if sandbox_id not in leases:
        with setting(operation, Operation()):
            info = await invocation.done(service.get_sandbox_info(sandbox_id))
        handler.inherit_from(sandbox_id, "sandbox", (info.metadata or {}).get(TIER_KEY))
        leases[sandbox_id] = Lease(info.created_at, info.expires_at)
    return leases[sandbox_id]


def check_lifetime(handler: Handler, lease: Lease) -> None:
    """The server cannot shorten a sandbox's life, so one that is already too long cannot be used."""
    deadline = lease.deadline(handler)
    if deadline and (lease.expires is None or lease.expires > deadline):
        handler.refuse(
            TOO_LONG,
            "This sandbox would outlive the run's retention. Create one inside the run, after the run's mounts.",
        )
