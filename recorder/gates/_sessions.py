"""Remembers the labels that the runs of a session pass on, without showing a lower keyring which sessions there are.

A label is an empty file, `sessions/ID/RANK-SECONDS`. It holds no payload and outlives a purge, as a conversation can.

People choose a session's name, often after a person, so it can be guessed. Its ID is therefore keyed with the hash key
of the label's tier. The names of the other kinds, such as sandboxes, are random, and their ID is keyed with the key
that every keyring holds. The first release did that for all.
"""

import hmac
from collections.abc import Iterable

from ..store import Store
from ._inheritance import mark

_GUESSABLE = ("session", "state")


def session_ids(store: Store, kind: str, name: str) -> dict[str | None, str]:
    """A name's id in each tier whose hash key is held, lowest first. Before those, under None, the common one."""
    ids: dict[str | None, str] = {None: store.keyring.derive_id(kind, name)}
    text = f"name\0{kind}\0{name}".encode("utf-8", "surrogatepass")
    for tier, keys in store.keyring.keys.items():
        if keys.hash_key and kind in _GUESSABLE:
            ids[tier] = hmac.digest(bytes.fromhex(keys.hash_key), text, "sha256").hex()[:32]
    return ids


def id_in_tier(ids: dict[str | None, str], tier: str) -> str:
    """For a tier above the keyring's, the highest that there is."""
    return ids.get(tier) or [*ids.values()][-1]


def mark_session(store: Store, session_id: str, tier: str, retention: int | None) -> None:
    """`retention` is in seconds."""
    mark(store, f"sessions/{session_id}/{store.tiers.rank(tier)}-{retention or 0}")


class Session:
    """One run's part in a session."""

    def __init__(self, store: Store, name: str, kind: str = "session") -> None:
        self._store = store
        self._ids = session_ids(store, kind, name)
        self.id = id_in_tier(self._ids, store.tiers.top)
        """For the skeleton. Under the highest key, since the run may yet rise. The first `inherited` can change it."""
        self._is_settled = False

    def inherited(self, own_tier: str) -> tuple[str | None, int | None]:
        """The highest tier and the shortest retention of the session's runs so far."""
        store, is_first = self._store, not self._is_settled
        self._is_settled = True
        found = store.folder.each(lambda each: store.folder.names(f"sessions/{each}"), [*self._ids.values()])
        tier, retention = self._labels(name for names in found for name in names)
        # A session that the first release began keeps its id, until it rises above what that id has given away.
        common_tier, _ = self._labels(found[0])
        if is_first and store.tiers.covers(common_tier, store.tiers.highest([own_tier, tier])):
            self.id = self._ids[None]
        return tier, retention

    def mark(self, tier: str, retention: int | None) -> None:
        is_common = self.id == self._ids[None]
        mark_session(self._store, self.id if is_common else id_in_tier(self._ids, tier), tier, retention)

    def _labels(self, files: Iterable[str]) -> tuple[str | None, int | None]:
        marks = [name.rpartition("/")[2].partition("-") for name in files]
        labels = [(int(rank), int(seconds)) for rank, _, seconds in marks if rank.isdecimal() and seconds.isdecimal()]
        if not labels:
            return None, None
        names = self._store.tiers.names
        periods = [seconds for _, seconds in labels if seconds]
        return names[min(max(labels)[0], len(names) - 1)], min(periods, default=None)
