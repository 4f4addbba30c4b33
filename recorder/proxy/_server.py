"""Serves the recording proxy from a thread of this process."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Iterator

import uvicorn

from ..seam import entered
from ._app import Proxy


@contextlib.contextmanager
def serving(proxy: Proxy) -> Iterator[str]:
    """Yields the proxy's address, on loopback. Every call has been recorded when the block ends."""
    config = uvicorn.Config(
        proxy,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        async def serve() -> None:
            try:
                await server.serve([listener])
            finally:
                await proxy.aclose()

        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=lambda: asyncio.run(serve()), name="tracemask-proxy", daemon=True)
        with entered(None):
            thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
