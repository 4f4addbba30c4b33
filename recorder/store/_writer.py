"""Turns a run's steps and files into skeleton rows and sealed chunks."""

import os
from collections.abc import Iterable
from typing import Any

from ...schemas import FILE_FIELDS, STEP_FIELDS, File, History, Opaque, Step, pack, pack_each, rounded_size
from ._journal import Row, Rows, frame
from ._prompts import PromptHasher
from ._sealing import DataKey
from ._store import Store, new_id, now


class RunWriter:
    """One writer of one run at one tier, with a key of its own. Not thread-safe.

    Add to it, then `take` the rows for a journal. All payloads added since the last `take` share one sealed chunk.
    `key_row` must be stored first.
    """

    def __init__(self, store: Store, run_id: str, tier: str) -> None:
        self.store, self.run_id, self.tier = store, run_id, tier
        self.lost: list[Opaque] = []
        """Values that could not be stored."""
        secret = os.urandom(32)
        self._key_id = new_id(12)
        self._key = DataKey(secret, run_id)
        tier_key, wrapped = store.keyring.wrap(tier, secret, f"{run_id}/{self._key_id}")
        self.key_row: Row = {"run_id": run_id, "key_id": self._key_id, "tier": tier, "tier_key": tier_key}
        self.key_row |= {"wrapped": wrapped, "created_at": now()}
        self._seq = 0
        self._history, self._prompts = History(), PromptHasher()
        self._rows: Rows = []
        self._items: list[bytes] = []

    def run(self, payload: dict[str, Any] | None = None, **skeleton: Any) -> None:
        """Set fields of the run. The payload's keys are `code`, `root` and `meta`."""
        self._rows.append(("runs", {"run_id": self.run_id, "tier": self.tier, "written_at": now(), **skeleton}))
        if payload:
            self._items.append(pack(["run", None, payload], self.lost))

    def step_part(self, row: Row, payload: dict[str, Any], *, model: bool = False) -> None:
        """Add the start of a step, its end, or both. Rows with one `step_id` in one journal are merged."""
        row["run_id"] = self.run_id
        if model:
            self._condense(row, payload)
        item = pack(["step", row["step_id"], payload], self.lost)
        if "output" not in payload:
            if "input" in payload:
                row["input_bytes"] = rounded_size(len(item))
        elif "input" not in payload:
            row["output_bytes"] = rounded_size(len(item))
        else:
            row["input_bytes"] = rounded_size(len(pack(payload["input"])))
            row["output_bytes"] = rounded_size(len(pack(payload["output"])))
        self._items.append(item)
        self._rows.append(("steps", row))

    def _condense(self, row: Row, payload: dict[str, Any]) -> None:
        for side in ("input", "output"):
            new: dict[int, bytes] = {}
            condensed = self._history.condense(payload.get(side), new, self.lost)
            if condensed is None:
                continue
            messages = payload.pop(side)["messages"]
            payload[f"condensed_{side}"] = condensed
            row[f"{side}_bytes"] = rounded_size(self._history.size + len(pack(condensed)))
            self._items += pack_each([["history", number, packed] for number, packed in new.items()])
            if messages and side == "input":
                plain = self._prompts.sha256(messages, condensed["messages"])
                row["prompt_hash"] = self.store.keyring.keyed_hash(self.tier, plain)
                payload["meta"] = {**payload.get("meta", {}), "prompt_sha256": plain}

    def step(self, step: Step) -> None:
        """Add a whole step."""
        row = {name: value for name in STEP_FIELDS if (value := getattr(step, name)) is not None}
        payload = {"input": step.input, "output": step.output, "meta": step.meta or None}
        if step.error:
            row.setdefault("error_type", step.error.type)
            payload["error"] = step.error.stored()
        self.step_part(row, {k: v for k, v in payload.items() if v is not None}, model=step.kind == "model")

    def file(self, file: File) -> None:
        self._rows.append(("files", {"run_id": self.run_id, **{name: getattr(file, name) for name in FILE_FIELDS}}))
        payload = {"path": file.path, "source": file.source, "sha256": file.sha256, "meta": file.meta}
        self._items.append(pack(["file", file.file_id, payload], self.lost))

    def take(self) -> Rows:
        rows, items, self._rows, self._items = self._rows, self._items, [], []
        if items:
            seq, self._seq = self._seq, self._seq + 1
            sealed = self._key.seal(seq, b"".join(items))
            rows.append(("chunks", {"run_id": self.run_id, "key_id": self._key_id, "seq": seq, "sealed": sealed}))
        return rows

    def write_failed(self) -> None:
        """Call this when the rows from the last `take` did not reach the store."""
        self._rows, self._items = [pair for pair in self._rows if pair[0] == "runs"], []
        self._history.forget()


def journal_name(suffix: str = "log") -> str:
    return f"journal/{now():014x}-{new_id(12)}.{suffix}"


def commit_keys(store: Store, keys: Iterable[Row]) -> None:
    """Wrapped keys get files of their own, so that destroying them never touches the steps."""
    if rows := [("keys", key) for key in keys]:
        store.folder.write(journal_name("keys"), frame(rows))


def commit(store: Store, frames: Iterable[Rows]) -> None:
    """Store rows durably, all or nothing."""
    store.folder.write(journal_name(), map(frame, frames))
