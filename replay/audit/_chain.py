"""Checks the audit trail's signatures and links, and reads and writes its digest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...recorder.store import Store, is_genuine
from ...schemas import AuditRow, BadInput
from ..display import iso

_DIGEST = re.compile(r"tm1-(\d{1,18})((?:-[0-9a-f]{32})*)")


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    """The id of an entry or run, or a file's name."""
    message: str = field(compare=False)


@dataclass(frozen=True)
class Digest:
    """The ids of the trail's last entries. Each id hashes all before it, so a change to any entry shows."""

    entries: int
    ends: tuple[str, ...]

    def __str__(self) -> str:
        return "-".join(["tm1", str(self.entries), *self.ends])

    @classmethod
    def parse(cls, text: str) -> "Digest":
        found = _DIGEST.fullmatch(text.strip().lower())
        if not found or bool(int(found[1])) != bool(found[2]):
            raise BadInput("That is not a digest. Give the whole text that starts with tm1-, as `verify` printed it.")
        return cls(int(found[1]), tuple(found[2].split("-")[1:]))


def _described(row: AuditRow) -> str:
    try:
        when = (iso(row["time"]) or "")[:19]
    except OverflowError:
        when = "an impossible time"
    return f"{row['entry_id']} ({row['action']} by {row['who']} at {when})"


class Chain:
    """Checks the entries one file at a time. Only the links between them are kept in memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ids: set[str] = set()
        self._followed: set[str] = set()
        self._waiting: dict[str, AuditRow] = {}
        """Ids that have been named and not yet seen, and an entry that names each."""
        self._found: list[Finding] = []

    def add(self, rows: Sequence[AuditRow], *, sorted_by_time: bool) -> None:
        """Add one file's entries. A journal has them in the order of writing, and a Parquet part has them sorted."""
        position = {row["entry_id"]: at for at, row in enumerate(rows)}
        latest = None
        for at, row in enumerate(rows):
            entry_id, previous = str(row["entry_id"]), row["previous"] or []
            if entry_id in self._ids:
                self._note("repeated entry", row, "is in the trail twice")
            if not is_genuine(self._store, row):
                self._note("edited entry", row, "has been edited: it does not match its signature")
            elif sorted_by_time:
                if latest and (latest["time"], latest["entry_id"]) > (row["time"], entry_id):
                    self._note("reordered entry", row, f"is out of order: it stands after {_described(latest)}")
                latest = row
            elif later := [other for other in previous if position.get(other, -1) > at]:
                self._note("reordered entry", row, f"is out of order: it stands before {later[0]}, which it follows")
            self._ids.add(entry_id)
            self._waiting.pop(entry_id, None)
            self._followed.update(previous)
            self._waiting.update((other, row) for other in previous if other not in self._ids)

    def _note(self, kind: str, row: AuditRow, what: str) -> None:
        self._found.append(Finding(kind, str(row["entry_id"]), f"Audit entry {_described(row)} {what}."))

    @property
    def digest(self) -> Digest:
        return Digest(len(self._ids), tuple(sorted(self._ids - self._followed)))

    def findings(self, heads: Sequence[str], earlier: Digest | None) -> Iterator[Finding]:
        yield from self._found
        for gone, row in self._waiting.items():
            yield Finding("removed entry", gone, f"Audit entry {gone} is missing. It came before {_described(row)}.")
        ends = dict.fromkeys(heads, "the store") | dict.fromkeys(earlier.ends if earlier else (), "the digest")
        for end, witness in ends.items():
            if end not in self._ids and end not in self._waiting:
                yield Finding("cut-off tail", end, f"The trail is cut off: {witness} names entry {end}, which is gone.")
        if earlier and earlier.entries > len(self._ids):
            counts = f"the digest counted {earlier.entries:,} entries, and now there are {len(self._ids):,}"
            yield Finding("cut-off tail", "digest", f"The trail is shorter than it was: {counts}.")
