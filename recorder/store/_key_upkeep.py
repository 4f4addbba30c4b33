"""Issues, backs up and rotates keys."""

import contextlib
import copy
import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ...schemas import BadInput, Damaged, Foreign, Refused, decode
from ._audit import audit
from ._authority import check_current
from ._blobs import SEGMENT, read_header
from ._compaction import compact
from ._folder import write_file
from ._keyring import KEYS_FILE, POLICY_FILE, Keyring, KeysFile, new_pair, public_half
from ._snapshot import reading
from ._store import Store, new_id


def issue_keyring(store: Store, folder: Path, clearance: str | None, holder: str | None) -> Keyring:
    """A keyring for someone else. With no clearance it is a recorder's, which can write and cannot read."""
    own, tiers = store.keyring, store.tiers
    tier = None if clearance is None else tiers.parse(clearance)
    serial = new_id(8)
    subject = f"keyring {serial} for {holder or 'an unnamed holder'}: {tier or 'recorder'}"
    check_current(store, "issue")
    # A recorder holds every hash key.
    if not tiers.covers(own.clearance, tier or tiers.top):
        audit(store, "issue", decision="refused", subject=subject, tier=tier, clearance=own.clearance)
        raise Refused(f"Only a keyring cleared for {tier or tiers.top} can issue this one. Ask its holder.")
    data: KeysFile = copy.deepcopy(own.data) | {"serial": serial, "holder": holder}
    for keys in data["tiers"]:
        if not tiers.covers(tier, keys["name"]):
            keys["pairs"] = [public_half(pair) for pair in keys["pairs"]]
            keys["hash_key"] = None if tier else keys["hash_key"]
    with _new_folder(store, folder):
        audit(store, "issue", subject=subject, tier=tier, clearance=own.clearance)
        write_file(folder / POLICY_FILE, decode((own.folder / POLICY_FILE).read_bytes()).encode(), mode=0o600)
        _save(folder, data)
    return Keyring.load(folder)


def back_up(store: Store, folder: Path) -> None:
    """An exact copy, which restores the keyring when TRACEMASK_KEYS names it or it is copied back."""
    own = store.keyring
    files = [path for path in own.folder.iterdir() if path.is_file() and path.name[0] != "."]
    with _new_folder(store, folder):
        audit(store, "backup", subject=f"keyring {own.serial or '(the first)'}", clearance=own.clearance)
        for path in files:
            write_file(folder / path.name, path.read_bytes(), mode=0o600)
        if Keyring.load(folder).data != own.data:
            raise Damaged("The keyring changed while it was copied. Run the backup again.")


@contextlib.contextmanager
def _new_folder(store: Store, folder: Path) -> Iterator[None]:
    if folder.resolve().is_relative_to(store.folder.root.resolve()):
        raise BadInput("The keyring would lie inside the store, where anyone with the store has it. Choose another -o.")
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder, and keys are never overwritten. Choose another -o.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(mode=0o700, exist_ok=True)
        raise


def _save(folder: Path, data: KeysFile) -> None:
    write_file(folder / KEYS_FILE, json.dumps(data, indent=1).encode(), mode=0o600)


@dataclass
class Rewrapped:
    keys: int = 0
    files: int = 0
    damaged: int = 0


def rotate_keys(store: Store, tiers: list[str]) -> Rewrapped:
    """Give these tiers new key pairs, then wrap every stored key to its tier's newest. No payload is sealed anew.

    With no tiers it only wraps: that finishes an interrupted rotation, or catches up with a recorder's old keyring.
    """
    subject = ", ".join(tiers) or "no new keys"
    if store.keyring.serial or store.keyring.clearance != store.tiers.top:
        # The first keyring would never learn the new keys, and so would lose the store.
        audit(store, "rotate", decision="refused", subject=subject, clearance=store.keyring.clearance)
        raise Refused("Only the store's first keyring can rotate keys, not an issued one. Ask its holder.")
    lock = os.open(store.keyring.folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        store = Store(store.folder, Keyring.load(store.keyring.folder))
        _check_current(store)
        audit(store, "rotate", subject=subject, clearance=store.keyring.clearance)
        data = copy.deepcopy(store.keyring.data)
        for keys in data["tiers"]:
            keys["pairs"] += [new_pair()] if keys["name"] in tiers else []
        if tiers:
            _save(store.keyring.folder, data)
        with store.folder.lock("upkeep"):
            return _rewrap(Store(store.folder, Keyring.load(store.keyring.folder)))
    finally:
        os.close(lock)


def _check_current(store: Store) -> None:
    used = reading(store, lambda snapshot: snapshot.rows("SELECT DISTINCT tier_key FROM stored_keys"))
    held = {pair["id"] for keys in store.keyring.keys.values() for pair in keys.pairs}
    if any(row["tier_key"] not in held for row in used):
        raise Refused("The store uses a key that this keyring lacks, so it is an old copy. Use the current keyring.")


def _rewrap(store: Store) -> Rewrapped:
    keyring, done = store.keyring, Rewrapped()

    def again(tier: str, tier_key: str, wrapped: bytes, context: str) -> tuple[str, bytes] | None:
        if tier in keyring.keys and tier_key == keyring.newest(tier):
            return None
        try:
            return keyring.wrap(tier, keyring.unwrap(tier, tier_key, wrapped, context), context)
        except (Damaged, Refused):
            done.damaged += 1
            return None

    def part(table: pa.Table) -> pa.Table:
        rows = table.to_pylist()
        for row in rows:
            if new := again(row["tier"], row["tier_key"], row["wrapped"], f"{row['run_id']}/{row['key_id']}"):
                row["tier_key"], row["wrapped"] = new
                done.keys += 1
        return pa.Table.from_pylist(rows, schema=table.schema)

    compact(store, rewrite={"keys": part})
    for name in [*store.folder.names("blobs"), *store.folder.names("twins")]:
        try:
            with open(store.folder.path(name), "rb") as file:
                header = read_header(file, name)
                if new := again(header["tier"], str(header.get("tier_key")), header["wrapped"], name):
                    store.folder.write(name, _with_header(header | {"tier_key": new[0], "wrapped": new[1].hex()}, file))
                    done.files += 1
        except FileNotFoundError:
            continue
        except Damaged:
            done.damaged += 1
    return done


def _with_header(header: Mapping[str, Foreign], rest: BinaryIO) -> Iterator[bytes]:
    yield json.dumps(header).encode() + b"\n"
    while chunk := rest.read(SEGMENT):
        yield chunk
