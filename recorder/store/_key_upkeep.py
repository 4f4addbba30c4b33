"""Issues, protects, backs up, rotates and revokes keys."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ...schemas import BadInput, Damaged, Foreign, Refused, changed_settings
from ._audit import audit
from ._authority import check_current
from ._blobs import SEGMENT, read_header
from ._compaction import compact
from ._folder import write_file
from ._holders import Holder, issue_subject
from ._keyring import (
    KEYRING_FORMAT,
    POLICY_FILE,
    Issued,
    Keyring,
    KeysFile,
    new_pair,
    own_policy_text,
    public_half,
    save_keys,
)
from ._protection import Lock
from ._signing import write_charter
from ._standing import warn_once
from ._store import Store, new_id


def issue_keyring(
    store: Store, folder: Path, clearance: str | None, holder: str | None, lock: Lock | None = None
) -> Keyring:
    """A keyring for someone else. With no clearance it is a recorder's, which can write and cannot read."""
    own, tiers = store.keyring, store.tiers
    tier = None if clearance is None else tiers.parse(clearance)
    serial, pair = new_id(8), new_pair()
    subject = issue_subject(serial, holder, tier)
    # A recorder holds every hash key.
    if not tiers.covers(own.clearance, tier or tiers.top):
        audit(store, "issue", decision="refused", subject=subject, tier=tier, clearance=own.clearance)
        raise Refused(f"Only a keyring cleared for {tier or tiers.top} can issue this one. Ask its holder.")
    own.unlock()
    with _new_folder(store, folder), own.editing():
        # Within the lock, or a revocation at this moment would pass the new keyring by.
        check_current(store, "issue")
        standing, held = store.follower.look(directly=True), own.opened()
        data: KeysFile = {
            "version": 1 if standing.signed is None else KEYRING_FORMAT,
            "keyring_id": own.keyring_id,
            "common_key": held["common_key"],
            "tiers": held["tiers"],
            "serial": serial,
            "holder": holder,
            "own_key": pair["private"],
        }
        for keys in data["tiers"]:
            if not tiers.covers(tier, keys["name"]):
                keys["pairs"] = [public_half(pair) for pair in keys["pairs"]]
                keys["hash_key"] = None if tier else keys["hash_key"]
        if standing.charter:
            data["charter"] = standing.charter.data.decode()
        text = own_policy_text(tiers) if own.is_first and standing.signed is not None else own.policy_text
        audit(store, "issue", subject=subject, tier=tier, clearance=own.clearance)
        write_file(folder / POLICY_FILE, text.encode(), mode=0o600)
        save_keys(folder, data, lock)
        if own.is_first:
            _enlist(own, {"serial": serial, "clearance": tier, "public": pair["public"], "holder": holder})
    return Keyring.load(folder)


def _enlist(first: Keyring, issued: Issued) -> None:
    data = first.opened()
    data["issued"] = [*data.get("issued", ()), issued]
    try:
        save_keys(first.folder, data, first.unlock())
    except OSError as error:
        warn_once(
            f"{first.folder} cannot be written ({error.strerror}), so the new keyring will have to be issued again "
            "if another is revoked."
        )
    first.reload()


def protect_keyring(store: Store, lock: Lock | None) -> None:
    """Put the keyring's secrets under this lock in place of any other, or with none, store them plain."""
    own = store.keyring
    own.unlock()
    with own.editing():
        store.follower.look(directly=True)
        data = own.opened()
        how = "nothing" if lock is None else "KMS" if "kms_key" in lock.method else "a passphrase"
        audit(store, "protect", subject=f"keyring {own.serial or '(the first)'} by {how}", clearance=own.clearance)
        save_keys(own.folder, data, lock)
        own.reload()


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


@dataclass
class Rewrapped:
    keys: int = 0
    files: int = 0
    damaged: int = 0


def rotate_keys(store: Store, tiers: list[str]) -> Rewrapped:
    """Give these tiers new key pairs, then wrap every stored key to its tier's newest. No payload is sealed anew.

    With no tiers it only wraps: that finishes an interrupted rotation, or catches up with a recorder's old keyring.
    """
    _check_first(store, "rotate", ", ".join(tiers) or "no new keys")
    with store.keyring.editing():
        check_current(store, "rotate", mending=True)
        _replace_keys(store, tiers, ())
    return _rewrap_all(store)


def revoke_keyrings(store: Store, leavers: Sequence[Holder]) -> tuple[list[str], Rewrapped]:
    """Replace the keys that these keyrings hold, and hand the new ones to the others. Returns the tiers too."""
    names = [issue_subject(leaver.serial, leaver.name, leaver.clearance) for leaver in leavers]
    _check_first(store, "revoke", "; ".join(names))
    with store.keyring.editing():
        check_current(store, "revoke", mending=True)
        # Revoking one again only finishes the work, in case it was interrupted.
        new = {name: leaver for name, leaver in zip(names, leavers, strict=True) if leaver.state != "revoked"}
        for name, leaver in new.items():
            audit(store, "revoke", subject=name, tier=leaver.clearance, clearance=store.keyring.clearance)
        covers = store.tiers.covers
        tiers = [tier for tier in store.tiers.names if any(covers(leaver.clearance, tier) for leaver in new.values())]
        _replace_keys(store, tiers, [leaver.serial for leaver in new.values()])
    return tiers, _rewrap_all(store)


def sign_policy(store: Store) -> list[str]:
    """Make the keyring's file the store's policy, whatever that is now. Returns the settings that changed."""
    own = store.keyring
    _check_first(store, "policy", "not the first keyring")
    with own.editing():
        check_current(store, "policy", mending=True)
        standing = store.follower.look(directly=True)
        write_charter(store, standing, insist=True)
    return list(changed_settings(standing.signed or own.policy, own.policy))


def _check_first(store: Store, action: str, subject: str) -> None:
    if not store.keyring.is_first:
        # The first keyring would never learn the new keys, and so would lose the store.
        audit(store, action, decision="refused", subject=subject, clearance=store.keyring.clearance)
        what = "sign its policy" if action == "policy" else f"{action} keys"
        raise Refused(f"Only the store's first keyring can {what}, not an issued one. Ask its holder.")
    store.keyring.unlock()


def _replace_keys(store: Store, tiers: Sequence[str], revoking: Sequence[str]) -> None:
    own, standing = store.keyring, store.follower.look(directly=True)
    if tiers or not revoking:
        audit(store, "rotate", subject=", ".join(tiers) or "no new keys", clearance=own.clearance)
    if not (tiers or revoking):
        return
    data = own.opened()
    for keys in data["tiers"]:
        keys["pairs"] += [new_pair()] if keys["name"] in tiers else []
    issued = data.get("issued", [])
    if revoking:
        data["revoked"] = [*data.get("revoked", ()), *revoking]
        data["issued"] = [other for other in issued if other["serial"] not in revoking]
    else:
        # A plain rotation shuts out whoever held one of its tiers, so no later revocation may hand them keys.
        lowest = min(map(store.tiers.rank, tiers))
        data["issued"] = [other for other in issued if store.tiers.rank(other["clearance"]) < lowest]
    save_keys(own.folder, data, own.unlock())
    own.reload()
    write_charter(store, standing)


def _rewrap_all(store: Store) -> Rewrapped:
    with store.folder.lock("upkeep"):
        return _rewrap(store)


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
