"""Works out a run's rows for another tier: its keys wrapped anew, and its files' labels and its prompts' hashes.

The data keys stay, as in a rotation, since a receiver may still hold one and add late spans with it.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ...recorder.gates import file_labels, source_hash
from ...recorder.store import DataKey, Store, blob_id, now
from ...schemas import ChunkRow, File, KeyRow, pack, unpack_all
from ..reader import FIRST_RELABEL_SEQ, Unsealed


@dataclass(repr=False)
class Resealed:
    keys: dict[str, KeyRow] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)
    """Those whose tier changes. Both are keyed by id."""
    labels: list[ChunkRow] = field(default_factory=list)
    """The files' new labels. Each is sealed with the key that sealed the old ones, which shows who may replace them."""
    prompt_hashes: dict[str | None, str | None] = field(default_factory=dict)
    """The new hash for each old one."""
    session: str | None = None


def reseal(store: Store, opened: Unsealed, tier: str) -> Resealed:
    """A rise takes every key and file along. A fall takes those that would be above the run."""
    run_id, keyring, done = opened.run.run_id, store.keyring, Resealed()
    rises = store.tiers.covers(tier, opened.run.tier)

    def moves(own: str) -> bool:
        return own != tier and (rises or store.tiers.covers(own, tier))

    done.files = {file.file_id: _moved(store, file, tier) for file in opened.files if moves(file.tier)}
    labels: dict[str, list[bytes]] = defaultdict(list)
    for (key_id, _), chunk in opened.chunks.items():
        for kind, subject, fields in unpack_all(chunk):
            if kind == "file" and subject in done.files:
                labels[key_id].append(pack(["labels", subject, file_labels(done.files[subject])]))
            elif kind == "step" and (plain := fields.get("meta", {}).get("prompt_sha256")):
                for old in filter(None, (keyring.keyed_hash(name, plain) for name in store.tiers.names)):
                    done.prompt_hashes[old] = keyring.keyed_hash(tier, plain)
            elif kind == "run" and isinstance(session := (fields.get("meta") or {}).get("session"), str):
                done.session = session
    # A chunk's number is its nonce. The time keeps it apart from that of any relabel that was interrupted.
    seq = max([FIRST_RELABEL_SEQ + now(), *(seq + 1 for _, seq in opened.chunks)])
    for key in opened.keys:
        key_id, context = key["key_id"], f"{run_id}/{key['key_id']}"
        secret = keyring.unwrap(key["tier"], key["tier_key"], key["wrapped"], context)
        if moves(key["tier"]):
            tier_key, wrapped = keyring.wrap(tier, secret, context)
            done.keys[key_id] = key | {"tier": tier, "tier_key": tier_key, "wrapped": wrapped}
        if key_id in labels:
            sealed = DataKey(secret, run_id).seal(seq, b"".join(labels[key_id]))
            done.labels.append({"run_id": run_id, "key_id": key_id, "seq": seq, "sealed": sealed})
    return done


def _moved(store: Store, file: File, tier: str) -> File:
    moved = replace(file, tier=tier)
    if file.sha256 and file.blob:
        moved.content_hash = store.keyring.keyed_hash(tier, file.sha256)
        # Saved state is found by a token that has its blob's name, and which the user holds.
        moved.blob = file.blob if file.role == "state" else blob_id(store, tier, file.sha256)
    if file.source:
        moved.source_hash = source_hash(store, tier, file.source)
    return moved
