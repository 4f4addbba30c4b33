"""Opens sealed payloads. Only the reader calls this, after it has checked the clearance and written the audit entry."""

import functools
import hmac
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..recorder.store._blobs import read_header, read_segments
from ..recorder.store._journal import Row
from ..recorder.store._sealing import DataKey
from ..recorder.store._store import Store
from ..schemas._errors import Damaged
from ..schemas._history import expand
from ..schemas._recording import Code, Recording
from ..schemas._steps import Failure, Step
from ..schemas._values import Value, unpack, unpack_all


def open_run(store: Store, recording: Recording, keys: list[Row], chunks: list[Row]) -> bytes:
    """Fill a skeleton with its payload. Returns the seed of the run's mocks."""
    run_id = recording.run.run_id
    keys = sorted(keys, key=lambda key: (key["created_at"], key["key_id"]))
    secrets = {
        k["key_id"]: store.keyring.unwrap(k["tier"], k["tier_key"], k["wrapped"], f"{run_id}/{k['key_id']}")
        for k in keys
    }
    by_key: dict[str, list[Row]] = defaultdict(list)
    for chunk in chunks:
        by_key[chunk["key_id"]].append(chunk)
    if not keys or not by_key.keys() <= secrets.keys():
        raise Damaged(f"A key of run {run_id[:8]} is missing from the store. Restore the store from a backup.")
    steps = {step.step_id: step for step in recording.steps}
    files = {file.file_id: file for file in recording.files}
    for key_id, secret in secrets.items():
        key = DataKey(secret, run_id)
        history: dict[int, Value] = {}
        for chunk in sorted(by_key[key_id], key=lambda chunk: chunk["seq"]):
            for kind, subject, payload in unpack_all(key.open(chunk["seq"], chunk["sealed"])):
                if kind == "history":
                    history[subject] = unpack(payload)
                elif kind == "step" and subject in steps:
                    _fill_step(steps[subject], payload, history, run_id)
                elif kind == "file" and subject in files:
                    file = files[subject]
                    file.path, file.source, file.sha256 = payload["path"], payload["source"], payload["sha256"]
                    file.meta = payload["meta"]
                    file.chunks = functools.partial(open_file, store, f"blobs/{file.blob}") if file.blob else None
                elif kind == "run":
                    recording.meta |= payload.get("meta") or {}
                    recording.root = payload.get("root", recording.root)
                    recording.code = Code(**payload["code"]) if "code" in payload else recording.code
    recording.view = "real"
    # From a key of the run's own tier: a lower reader who knew the seed could tell which mocks were changed.
    first = max(keys, key=lambda key: store.tiers.rank(key["tier"]))
    return hmac.digest(secrets[first["key_id"]], b"tracemask mock seed", "sha256")


def _fill_step(step: Step, payload: dict[str, Any], history: dict[int, Value], run_id: str) -> None:
    for side in ("input", "output"):
        if side in payload:
            setattr(step, side, payload[side])
        elif f"condensed_{side}" in payload:
            try:
                setattr(step, side, expand(payload[f"condensed_{side}"], history))
            except KeyError:
                raise Damaged(
                    f"Part of run {run_id[:8]} is missing from the store. Restore it from a backup."
                ) from None
    if "error" in payload:
        step.error = Failure.restore(payload["error"])
    step.meta |= payload.get("meta", {})


def open_file(store: Store, name: str) -> Iterator[bytes]:
    """The content of a blob or a stored twin."""
    try:
        with open(store.folder.path(name), "rb") as file:
            header = read_header(file, name)
            secret = store.keyring.unwrap(header["tier"], str(header.get("tier_key")), header["wrapped"], name)
            yield from read_segments(file, DataKey(secret, name))
    except FileNotFoundError:
        raise Damaged(f"{name} is missing from the store. Restore it from a backup.") from None
