"""Patches asyncpg's connecting, pools and protocol."""

from ....schemas import Value
from ...patching import Original, also_outside, patch
from ...seam import replayer
from ._asking import not_captured
from ._asyncpg_protocol import patch_protocol
from ._asyncpg_stand_ins import connect
from ._postgres import address
from ._upkeep import patch_upkeep


@also_outside
def _note_address(scope: object, original: Original, connection: Value, /) -> None:
    """Before each use, so also for a connection that is older than our patches."""
    original()
    if not hasattr(connection._protocol, "tracemask_address"):
        place, database = connection._addr, connection._params.database
        host, port = place.rsplit("/.s.PGSQL.", 1) if isinstance(place, str) else place
        connection._protocol.tracemask_address = address(host, port, database)


@also_outside
async def _connect(scope: object, original: Original, module: object, /, **options: Value) -> object:
    return connect(options) if replayer() else await original(**options)


def _listen(scope: object, original: Original, connection: Value, /, *args: object, **kwargs: object) -> object:
    connection._check_open()
    not_captured(connection._protocol.tracemask_address, "a notification")
    return original(*args, **kwargs)


def install() -> None:
    patch("asyncpg.connect_utils:_connect", _connect)
    patch_protocol("asyncpg.protocol:Protocol")
    patch("asyncpg.connection:Connection._check_open", _note_address)
    patch("asyncpg.connection:Connection.add_listener", _listen)
    patch_upkeep("asyncpg:connect", "connects")
    for method in ("Pool._get_new_connection", "Pool._acquire"):
        patch_upkeep(f"asyncpg.pool:{method}", "connects")
    patch_upkeep("asyncpg.pool:PoolConnectionHolder.release", "maintains")
    for method in ("_introspect_type", "_introspect_types"):
        patch_upkeep(f"asyncpg.connection:Connection.{method}", "maintains")
