"""Maps a function over a store's work: in this process, or on a Dask cluster whose workers hold their own keyrings."""

import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ...schemas import BadInput, Damaged, Refused, TracemaskError, cause_of
from ._store import Store, open_store

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = 30
"""Seconds to wait for the scheduler, and then for its first worker."""
_AHEAD = 1024
"""Tasks that the scheduler holds at a time."""
_ERRORS = {error.__name__: error for error in (Refused, Damaged, BadInput, TracemaskError)}


def map_store(
    function: Callable[[Store, Item], Result], store: Store, items: Iterable[Item], *, cluster: str | None = None
) -> Iterator[Result]:
    """`function(store, item)` for each item, in order. The first error ends the map.

    On a cluster, items and results pass through the scheduler, so neither may hold a key or a payload. `function` is
    defined at module level, and must be safe to call twice: the work of a worker that dies is done again.
    """
    if cluster is None:
        return (function(store, item) for item in items)
    return _on_cluster(function, store, items, cluster)


def _on_cluster(
    function: Callable[[Store, Item], Result], store: Store, items: Iterable[Item], address: str
) -> Iterator[Result]:
    with _client(address) as client:
        place = (str(store.folder), store.keyring.keyring_id)
        futures = (client.submit(_task, function, *place, [item], pure=False) for item in items)
        waiting = deque(itertools.islice(futures, _AHEAD))
        while waiting:
            error, result = _outcome(waiting.popleft(), address)
            if error:
                raise _ERRORS[error](result)
            waiting.extend(itertools.islice(futures, 1))
            yield result


@contextlib.contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise BadInput("--cluster needs Dask. Install tracemask with its `dask` extra.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    # Given no address, Dask would start a cluster of its own.
    if not address.strip():
        raise BadInput("--cluster needs the address of a Dask scheduler, such as tcp://scheduler:8786.")
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise BadInput(
            f"No Dask scheduler answers at {address}. Give its address as tcp://HOST:PORT or tls://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise BadInput(f"The scheduler at {address} has no workers. Start one: `dask worker {address}`.") from None
        yield client


def _outcome(future: Any, address: str) -> tuple[str | None, Any]:
    try:
        outcome: tuple[str | None, Any] = future.result()
    except Exception as error:
        raise BadInput(
            f"The cluster at {address} could not finish a task ({type(error).__name__}). Check that its workers are "
            "alive and have this release of tracemask, then run the command again."
        ) from None
    return outcome


def _task(
    function: Callable[[Store, Item], object], location: str, keyring_id: str, boxed: list[Item]
) -> tuple[str | None, object]:
    """Runs on a worker. It never raises: Dask would send the exception, which can quote a payload, to the scheduler."""
    try:
        store = open_store(location)
        if store.keyring.keyring_id != keyring_id:
            raise BadInput(f"{location} is another store there. Use a shared folder or an s3:// store.")
        return None, function(store, boxed[0])
    except TracemaskError as error:
        return next(name for name, kind in _ERRORS.items() if isinstance(error, kind)), f"On a worker: {error}"
    except Exception as error:
        return "TracemaskError", f"A worker failed ({cause_of(error)}). Run the command without --cluster to see where."
