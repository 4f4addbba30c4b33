"""An erasure's receipt: its account as one JSON file, signed with the key that signs this keyring's lab notes."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...recorder.store import Store, audit, now, write_file
from ...schemas import BadInput, Foreign, check_format
from ..display import iso
from ..export.notes import fingerprint, is_signed, parse_fingerprint, publisher_key
from ._erasing import Outcome

RECEIPT_FORMAT = 1
_FORMAT_KEY = "tracemask_receipt"


def receipt_path(store: Store, given: Path | None, number: str | None) -> Path:
    """Where the receipt will go. What would stop it from being written must show before anything is destroyed."""
    publisher_key(store.keyring.folder)
    moment = re.sub(r"\D", "", (iso(now()) or "")[:23])
    path = given or Path("-".join(["receipt", *re.findall(r"\w+", number or ""), moment]) + ".json")
    if os.path.lexists(path):
        raise BadInput(f"Nothing was purged. {path} exists, and a receipt is never overwritten. Change --receipt.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise BadInput(f"Nothing was purged. No receipt can be written in {path.absolute().parent}. Change --receipt.")
    return path


def write_receipt(store: Store, outcome: Outcome, path: Path) -> str:
    """Returns the signer's fingerprint. The audit trail gets the file's hash."""
    key = publisher_key(store.keyring.folder)
    public = key.public_key().public_bytes_raw().hex()
    about = {"store": store.keyring.keyring_id, "time": iso(now()), "by": store.who, "tier": store.keyring.clearance}
    receipt = {_FORMAT_KEY: RECEIPT_FORMAT, **about, **outcome.account(), "public_key": public}
    data = json.dumps(receipt | {"signature": key.sign(_signed_bytes(receipt)).hex()}, indent=1).encode() + b"\n"
    if not write_file(path, data, replace=False):
        raise BadInput(f"The purge is done, but {path} appeared meanwhile. Repeat the command for a receipt.")
    filed = f"request {outcome.request.number}: " if outcome.request.number else ""
    subject = f"{filed}SHA-256 {hashlib.sha256(data).hexdigest()}"
    audit(store, "receipt", subject=subject, clearance=store.keyring.clearance)
    return fingerprint(public)


def _signed_bytes(receipt: Foreign) -> bytes:
    rest = {name: value for name, value in receipt.items() if name != "signature"}
    return b"tracemask receipt\n" + json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()


@dataclass
class ReceiptCheck:
    problem: str | None
    publisher: str | None = None
    receipt: Foreign = None


def is_receipt(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return re.match(rb'\s*\{\s*"%b"' % _FORMAT_KEY.encode(), file.read(256)) is not None


def check_receipt(path: Path, publisher: str | None) -> ReceiptCheck:
    """It takes no store and no keys. `publisher` is the fingerprint that must have signed."""
    pin = None if publisher is None else parse_fingerprint(publisher)
    changed = ReceiptCheck(f"{path.name} has been changed since it was signed.")
    try:
        receipt = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        check_format(f"The receipt {path}", receipt[_FORMAT_KEY], RECEIPT_FORMAT)
        if not is_signed(_signed_bytes(receipt), receipt["public_key"], receipt["signature"]):
            return changed
    except (ValueError, KeyError, TypeError, RecursionError):
        return changed
    signer = fingerprint(receipt["public_key"])
    if pin not in (None, signer):
        return ReceiptCheck(f"The receipt is signed by {signer}, which is not the signer that you named.", signer)
    return ReceiptCheck(None, signer, receipt)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A person could read the first value of a repeated key, while the signature was checked on the last."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found
