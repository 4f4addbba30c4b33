"""Starts compaction when journals pile up. Kept apart so that recording does not import Arrow."""

import contextlib
import threading

from ._store import Store, log

_JOURNALS = 128
_busy = threading.Lock()


def compact_if_due(store: Store) -> None:
    """Returns at once. The process waits for the compaction before it exits."""
    with contextlib.suppress(OSError):
        if len(store.folder.names("journal")) >= _JOURNALS and _busy.acquire(blocking=False):
            try:
                threading.Thread(target=_compact, args=(store,), name="tracemask-compaction").start()
            except RuntimeError:
                _busy.release()


def _compact(store: Store) -> None:
    try:
        from ._compaction import compact

        compact(store, wait=False)
    except Exception as error:
        log.warning(
            "tracemask: compaction failed (%s). Nothing is lost; run `tracemask compact`.", type(error).__name__
        )
    finally:
        _busy.release()
