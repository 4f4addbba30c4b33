"""Patches each HTTP library when the user's code imports it."""

from types import ModuleType

from ...patching import when_imported
from . import _http_client, _httpx


def _install_aiohttp(aiohttp: ModuleType) -> None:
    # Imported late, since it needs aiohttp.
    from . import _aiohttp

    _aiohttp.install(aiohttp)


def install_http() -> None:
    when_imported("httpx", _httpx.install)
    when_imported("httpx2", _httpx.install)
    when_imported("http.client", _http_client.install)
    when_imported("urllib3", _http_client.install_urllib3)
    when_imported("aiohttp", _install_aiohttp)
