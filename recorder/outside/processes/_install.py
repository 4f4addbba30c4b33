"""Patches the standard library's ways to start a program."""

from types import ModuleType

from ...patching import when_imported
from . import _popen


def _install_asyncio(asyncio: ModuleType) -> None:
    # Imported late, since it needs asyncio, which is slow to import.
    from . import _asyncio

    _asyncio.install()


def install_processes() -> None:
    _popen.install()
    when_imported("asyncio", _install_asyncio)
