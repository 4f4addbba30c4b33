"""Searches runs by id, hash, name and text.

What it finds, and how much it reads, depends only on skeletons and on payloads that the reader is cleared for. So a
guess at a secret in another run, or at the hash of one, is neither confirmed nor denied.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...recorder.store import Snapshot
from ...schemas import Instance, Recording, RunSkeleton, Step, Value, skeleton_token
from ..reader import Filters, Reader, list_runs

DEPTH = 200


@dataclass(frozen=True)
class Hit:
    run_id: str
    where: str
    step_id: str | None = None


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    """Newest first."""
    read: int = 0
    """How many runs' text was searched."""
    more: bool = False
    """A greater depth could find more."""


def search(reader: Reader, text: str, filters: Filters | None = None, depth: int = DEPTH) -> Found:
    """Looks for an id or hash in every run, or else for the text in the newest `depth` runs that may be read."""
    text, filters = text.strip(), filters or Filters()
    # The search text is not audited: it is often a run's value, and would stay in the trail after a purge.
    reader.audit("search")
    found, unread, more = reader.query(lambda snapshot: _in_skeletons(reader, snapshot, text, filters, depth))
    read = 0
    for recording in reader.cleared(unread, "search"):
        read += 1
        if hit := _in_text(recording, text.casefold()):
            found.setdefault(hit.run_id, (recording.run, hit))
    return Found([hit for _, hit in sorted(found.values(), key=lambda pair: _newest_first(pair[0]))], read, more)


def _in_skeletons(
    reader: Reader, snapshot: Snapshot, text: str, filters: Filters, depth: int
) -> tuple[dict[str, tuple[RunSkeleton, Hit]], list[RunSkeleton], bool]:
    """The hits by run, the runs whose text is to be read, and whether either was cut short."""
    found: dict[str, tuple[RunSkeleton, Hit]] = {}

    def look(ways: Iterable[tuple[str, Filters]]) -> bool:
        cut = False
        for where, narrowed in ways:
            runs = list_runs(snapshot, narrowed, depth + 1, 0)
            cut = cut or len(runs) > depth
            for run in runs[:depth]:
                found.setdefault(run.run_id, (run, Hit(run.run_id, where)))
        return cut

    more = look(_by_id(reader, snapshot, text, filters))
    if found:
        return found, [], more
    named: dict[str, Any] = {
        name: text for name in ("agent", "tool", "model") if getattr(filters, name) in (None, text)
    }
    more = look((f"{name} name", replace(filters, **{name: value})) for name, value in named.items())
    unread = [run for narrowed in _cleared(reader, filters) for run in list_runs(snapshot, narrowed, depth + 1, 0)]
    return found, sorted(unread, key=_newest_first)[:depth], more or len(unread) > depth


def _newest_first(run: RunSkeleton) -> tuple[int, str]:
    return -(run.started_at or 0), run.run_id


def _cleared(reader: Reader, filters: Filters) -> list[Filters]:
    """The filters, once for each tier that the reader is cleared for."""
    tiers = reader.store.tiers
    allowed = [tier for tier in tiers.names if tiers.covers(reader.clearance, tier)]
    return [replace(filters, tier=tier) for tier in allowed if filters.tier in (None, tier)]


def _by_id(reader: Reader, snapshot: Snapshot, text: str, filters: Filters) -> Iterator[tuple[str, Filters]]:
    lower = text.lower()
    if re.fullmatch(r"[0-9a-f]{6,32}", lower):
        rows = snapshot.lookup("runs", "run_id", [lower], prefix=True)
        if rows:
            yield "run id", replace(filters, run_ids=tuple(row["run_id"] for row in rows))
    if re.fullmatch(r"[0-9a-f]{64}", lower):
        yield "prompt hash", replace(filters, prompt_hashes=(lower,))
        # The viewer holds every tier's hash key. Using one above the reader's clearance would confirm a guess.
        keyed = [reader.store.keyring.keyed_hash(str(own.tier), lower) for own in _cleared(reader, Filters())]
        for narrowed in _cleared(reader, filters):
            yield "prompt hash", replace(narrowed, prompt_hashes=tuple(filter(None, keyed)))
    if skeleton_token(text):
        yield "request id", replace(filters, request_id=text)
        if filters.session_id in (None, text):
            yield "session", replace(filters, session_id=text)


def _in_text(recording: Recording, needle: str) -> Hit | None:
    # Model steps share their history's objects, so each message is read once.
    seen: set[int] = set()
    steps = sorted(recording.steps, key=lambda step: step.kind == "agent")
    for step in steps:
        for where, value in _sides(step):
            if _holds(value, needle, seen):
                return Hit(recording.run.run_id, f"{where} of {step.name}", step.step_id)
    return None


def _sides(step: Step) -> list[tuple[str, Value]]:
    error = step.error and f"{step.error.type}: {step.error.message}"
    return [("input", step.input), ("error", error), ("result", step.output)]


def _holds(value: Value, needle: str, seen: set[int]) -> bool:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, Instance):
            stack.append(item.fields)
        elif isinstance(item, dict | list | tuple | set | frozenset):
            if id(item) not in seen:
                seen.add(id(item))
                stack.extend([*item, *item.values()] if isinstance(item, dict) else item)
        elif item is not None and not (isinstance(item, int) and item.bit_length() > 14000):
            text = item.decode("utf-8", "replace") if isinstance(item, bytes) else str(item)
            if needle in text.casefold():
                return True
    return False
