"""A deep agent's backend on OpenSandbox. The SDK itself is captured with no import from here."""

from typing import TYPE_CHECKING, Any

from ._install import install

if TYPE_CHECKING:
    from ._backend import OpenSandboxBackend

__all__ = ["OpenSandboxBackend"]


def __getattr__(name: str) -> Any:
    # The SDK's capture lives in this package too, and must load without deepagents.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._backend import OpenSandboxBackend

    return OpenSandboxBackend
