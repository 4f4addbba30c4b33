"""Patches OpenSandbox's SDK, sync and async, at the service classes that all its calls go through."""

import inspect
from types import ModuleType
from typing import Any

from ...patching import Interceptor, Invocation, intercept, require, require_module
from . import _lifecycle, _services

_SANDBOX: dict[str, Interceptor] = {
    "create": _lifecycle.create,
    "create_from_template": _lifecycle.create,
    "connect": _lifecycle.connect,
    "resume": _lifecycle.resume,
    "commands": _services.get_service,
    "files": _services.get_service,
    "files_with_identity": _services.get_service,
    "isolation": _services.not_captured,
}
# A service's module and class, the interceptor for its public methods, and the methods that differ. Those with
# None only call another method, or speak to no server.
_SERVICES: list[tuple[str, str, Interceptor, dict[str, Interceptor | None]]] = [
    (
        "sandboxes",
        "Sandboxes",
        _services.on_server,
        {
            "renew_sandbox_expiration": _lifecycle.renew,
            "create_snapshot": _lifecycle.snapshot,
            "invalidate_endpoint_cache": None,
        },
    ),
    ("command", "Commands", _services.in_sandbox, {"run": _services.in_sandbox}),
    (
        "filesystem",
        "Filesystem",
        _services.in_sandbox,
        {
            "write_files": _services.in_sandbox,
            "read_bytes_detailed": _services.in_sandbox,
            "read_bytes_stream_detailed": _services.download_stream,
            **dict.fromkeys(("write_file", "read_file", "read_bytes", "read_bytes_stream", "with_identity")),
        },
    ),
    ("diagnostics", "Diagnostics", _services.diagnose, {}),
    ("health", "Health", _services.on_server, {}),
    ("metrics", "Metrics", _services.on_server, {}),
    ("egress", "Egress", _services.on_server, {}),
    ("network_policy", "NetworkPolicy", _services.on_server, {}),
]


async def _metrics_disabled(invocation: Invocation) -> Any:
    return invocation.scope.handler.above_lowest_tier or await invocation.proceed()


def install(module: ModuleType) -> None:
    intercept(require_module("opensandbox.internal.lifecycle_metrics"), "_metrics_disabled", _metrics_disabled)
    for package, suffix in (("opensandbox", ""), ("opensandbox.sync", "Sync")):
        sandbox = require(require_module(f"{package}.sandbox"), f"Sandbox{suffix}")
        for name, interceptor in _SANDBOX.items():
            intercept(sandbox, name, interceptor)
        for file, service, usual, special in _SERVICES:
            cls = require(require_module(f"{package}.adapters.{file}_adapter"), f"{service}Adapter{suffix}")
            public = [name for name, found in vars(cls).items() if inspect.isfunction(found) and name[0] != "_"]
            for name in {*public, *special}:
                if chosen := special.get(name, usual):
                    intercept(cls, name, chosen)
