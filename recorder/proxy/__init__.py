"""A recording proxy, for agents whose model calls are made in another process."""

# mypy: implicit-reexport
from ._app import Proxy, upstream_url
from ._call import ModelRequest, ProxiedCall
from ._server import serving
