"""Writes a store's charter, as the first keyring."""

import contextlib
import time

from ...schemas import BadInput, Policy, TracemaskError, cause_of, changed_settings
from ._audit import append_audit, audit_entry
from ._charter import CHARTER_FORMAT, CHARTERS, Terms, remember, seal_charter
from ._keyring import POLICY_FILE, Keyring, public_half, save_keys
from ._standing import Standing, warn_once
from ._store import Store, new_id, now

SIGNED = "signed"
"""How the subject of the audit entry for a new policy begins."""
_REVISIONS = 100
_NAMED = 12
_RETRY_SECONDS = 300


def keep_charter(store: Store, standing: Standing, may_ask: bool) -> None:
    """For a keyring that leads."""
    revision = standing.charter and standing.charter.terms["revision"]
    if standing.unsigned:
        _sign_edits(store, may_ask)
    elif revision and revision not in store.keyring.data.get("revisions", ()):
        _catch_up(store, revision)


def _sign_edits(store: Store, may_ask: bool) -> None:
    """Make the owner's edits the store's policy, and mend a charter that was removed or altered.

    Whatever goes wrong, the command or run that noticed goes on. Only with `may_ask` does it wait for another
    process, for the passphrase or for KMS.
    """
    keyring, follower = store.keyring, store.follower
    if follower.failed_at is not None and time.monotonic() < follower.failed_at + _RETRY_SECONDS:
        return
    try:
        if keyring.protection and may_ask:
            keyring.unlock()
        if keyring.is_locked:
            raise BadInput("The keyring is protected, and only a command unlocks it. Run `tracemask policy sign`.")
        with keyring.editing(wait=may_ask) as held:
            # An editor empties the file before it writes it, and an empty file is a valid policy.
            if held and (standing := follower.look(directly=True)).unsigned and keyring.policy_text.strip():
                write_charter(store, standing)
    except (TracemaskError, OSError) as error:
        follower.failed_at = time.monotonic()
        warn_once(
            f"{keyring.folder / POLICY_FILE} is not signed into the store yet, so other keyrings do not follow it: "
            f"{cause_of(error)}"
        )


def write_charter(store: Store, standing: Standing, *, insist: bool = False) -> None:
    """Call it within `editing`. With `insist`, the keyring's file replaces a policy that it does not descend from."""
    keyring, before = store.keyring, standing.charter
    if standing.stored is None:
        raise BadInput(f"The store {store.folder} cannot be reached. Check the network, and run the command again.")
    text, revision = (before.terms["policy"], before.terms["revision"]) if before else (None, None)
    signs_policy = standing.leads and (text is not None or "revisions" in keyring.data)
    if insist or (signs_policy and (standing.fault or standing.signed != keyring.policy)):
        text, revision = keyring.policy_text, new_id(16)
        _audit_change(store, standing, keyring.policy)
        _note_revision(keyring, revision)
    revoked = sorted({*keyring.data.get("revoked", ()), *(before.terms["revoked"] if before else ())})
    terms: Terms = {
        "version": CHARTER_FORMAT,
        "time": max(now(), before.time + 1 if before else 0),
        "policy": text,
        "revision": revision,
        "keys": {tier: [public_half(pair) for pair in keys.pairs] for tier, keys in keyring.keys.items()},
        "revoked": revoked,
        "handovers": keyring.handovers(but=revoked) if revoked else {},
    }
    data = seal_charter(keyring, terms)
    if not store.folder.write(f"{CHARTERS}/{standing.stored.number + 1}", data, replace=False):
        found = store.follower.look(directly=True)
        if found.unsigned or not found.leads:
            raise BadInput("Another copy of the first keyring changed the store's policy just now. Try again.")
        return
    remember(store.follower.memory, data)
    store.follower.look(directly=True)


def _audit_change(store: Store, standing: Standing, policy: Policy) -> None:
    if standing.signed is None and not (store.folder.names("catalog") or store.folder.names("journal")):
        return  # The policy that a new store starts with changes nothing.
    changes = changed_settings(standing.signed or Policy(tiers=policy.tiers), policy)
    # The names under these are people's and groups'.
    names = list(dict.fromkeys("viewer.oidc" if name.startswith("viewer.oidc.") else name for name in changes))
    subject = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    was_missing = standing.charter is None and store.keyring.data.get("revisions")
    if fault := standing.fault or ("is missing" if was_missing else None):
        subject = f"again, as the store's {fault}{'; ' * bool(subject)}{subject}"
        warn_once(f"the policy of the store {store.folder} {fault}. This keyring is signing it again.")
    entry = audit_entry(
        store,
        "policy",
        subject=f"{SIGNED}: {subject or 'no change'}",
        clearance=store.keyring.clearance,
        detail=changes,
    )
    append_audit(store, [entry], recording=store.recording)


def _catch_up(store: Store, revision: str) -> None:
    """Note that this copy of the first keyring has the policy that another copy signed, so it may build on it."""
    with contextlib.suppress(OSError, TracemaskError), store.keyring.editing(wait=False) as held:
        if held:
            _note_revision(store.keyring, revision)


def _note_revision(keyring: Keyring, revision: str) -> None:
    # A keyring that cannot be written needs `policy sign` for its next edit, and is told so then.
    with contextlib.suppress(OSError):
        revisions = [*keyring.data.get("revisions", ()), revision][-_REVISIONS:]
        save_keys(keyring.folder, keyring.data | {"revisions": revisions})
        keyring.reload()
