from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..arguments import Json, app
from ..terminal import count, local_time, print_json, print_table, say

if TYPE_CHECKING:
    from ...recorder.store import Holder, Lock, Rewrapped, Store

keys = typer.Typer(
    help="Show, issue, protect, back up, rotate and revoke keys.", no_args_is_help=True, rich_markup_mode="markdown"
)
app.add_typer(keys, name="keys", rich_help_panel="Govern")

Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="A new or empty folder.")]
Passphrase = Annotated[
    bool,
    typer.Option("--passphrase", help="Protect it with a passphrase, from the terminal or TRACEMASK_NEW_PASSPHRASE."),
]
Kms = Annotated[str | None, typer.Option(metavar="KEY", help="Protect it with this AWS KMS key: an id, alias or ARN.")]


def _lock(store: "Store", passphrase: bool, kms: str | None) -> "Lock | None":
    from ...recorder.store import kms_lock, passphrase_lock
    from ...schemas import BadInput

    if passphrase and kms is not None:
        raise BadInput("A keyring has one protection. Give either --passphrase or --kms.")
    store.keyring.unlock()  # So that the old passphrase is asked for before the new one.
    return passphrase_lock() if passphrase else None if kms is None else kms_lock(kms, store.keyring.keyring_id)


@keys.command()
def show() -> None:
    """Say where the keyring and its policy are, and what it can open. No secret is printed."""
    from ...recorder.store import POLICY_FILE, open_store

    store = open_store()
    keyring = store.keyring
    say(f"Keyring:   {keyring.folder} ({f'issued as {keyring.serial}' if keyring.serial else 'the first'})")
    say(f"Policy:    {keyring.folder / POLICY_FILE}")
    say(f"Holder:    {store.who}")
    say(f"Clearance: {keyring.clearance or 'none: it can record and cannot read'}")
    say(f"Protected: {f'by {keyring.protection}' if keyring.protection else 'by file modes alone'}")
    if (standing := store.standing()).revoked or standing.rotated_out:
        say(f"State:     {'revoked' if standing.revoked else 'rotated out'}", "red")
    say(f"Key ids:   {', '.join(f'{tier} {keyring.newest(tier)}' for tier in store.tiers.names)}")


@keys.command()
def issue(
    output: Output,
    clearance: Annotated[str | None, typer.Option(metavar="TIER", help="It opens this tier and those below.")] = None,
    recorder: Annotated[bool, typer.Option("--recorder", help="It can record at any tier, and read nothing.")] = False,
    holder: Annotated[str | None, typer.Option(metavar="NAME", help="The name that the audit trail will use.")] = None,
    passphrase: Passphrase = False,
    kms: Kms = None,
) -> None:
    """Make a keyring for someone else. It follows the store's policy."""
    from ...recorder.store import issue_keyring, open_store
    from ...schemas import BadInput

    if recorder == (clearance is not None):
        raise BadInput("Give either --clearance TIER or --recorder.")
    store = open_store()
    keyring = issue_keyring(store, output, clearance, holder and holder.strip(), _lock(store, passphrase, kms))
    kind = f"cleared for {keyring.clearance}" if keyring.clearance else "that can record and cannot read"
    say(f"Issued a keyring {kind}. Hand {output} over as you would a password; its holder sets TRACEMASK_KEYS to it.")


@keys.command("list")
def list_(json: Json = False) -> None:
    """List the keyrings that have been issued, and whether each still works."""
    from ...recorder.store import holders, open_store
    from ...replay.display import iso_time

    found = holders(open_store())
    if json:
        print_json(
            [
                {"serial": h.serial, "holder": h.name, "clearance": h.clearance, "state": h.state}
                | {"issued_at": h.issued_at and iso_time(h.issued_at), "issued_by": h.issued_by}
                for h in found
            ]
        )
    elif found:
        rows = [
            [h.serial, h.name, h.clearance or "recorder", h.issued_at and local_time(h.issued_at), h.issued_by, h.state]
            for h in found
        ]
        print_table(["serial", "holder", "clearance", "issued", "by", "state"], rows)
    else:
        say("No keyring has been issued. Make one with `tracemask keys issue`.")


@keys.command()
def protect(
    passphrase: Passphrase = False,
    kms: Kms = None,
    off: Annotated[bool, typer.Option("--off", help="Remove the protection.")] = False,
) -> None:
    """Encrypt this keyring's private keys, or change how. It still records without them."""
    from ...recorder.store import open_store, protect_keyring
    from ...schemas import BadInput

    if [passphrase, kms is not None, off].count(True) != 1:
        raise BadInput("Give one of --passphrase, --kms KEY and --off.")
    store = open_store()
    protect_keyring(store, _lock(store, passphrase, kms))
    if protection := store.keyring.protection:
        say(f"The keyring is protected by {protection}. Reading needs that, and recording does not.")
        say("There is no recovery without it. Earlier copies and backups are as they were.")
    else:
        say("The keyring is now protected by file modes alone.")


@keys.command()
def backup(output: Output) -> None:
    """Copy the keyring and check the copy. Without a keyring nothing in the store can be read."""
    from ...recorder.store import back_up, open_store

    store = open_store()
    back_up(store, output)
    state = f"It is protected by {by}" if (by := store.keyring.protection) else "It is not encrypted"
    say(f"Copied the keyring to {output}. {state}: keep it offline, apart from the store and its backups.")
    say("To restore, set TRACEMASK_KEYS to the copy. Back up again after any change of keys or policy.")


@keys.command()
def rotate(
    tier: Annotated[
        list[str] | None, typer.Option("--tier", metavar="TIER", help="Only this tier. It can be repeated.")
    ] = None,
    rewrap: Annotated[
        bool, typer.Option("--rewrap", help="Make no new keys. Only move what older keyrings sealed to the newest.")
    ] = False,
) -> None:
    """Replace the tiers' keys, so that keyrings issued earlier open no run in the store. Payloads are not rewritten."""
    from ...recorder.store import open_store, rotate_keys
    from ...schemas import BadInput

    if rewrap and tier:
        raise BadInput("--rewrap makes no new keys, so it takes no --tier. Give one or the other.")
    store = open_store()
    tiers = [] if rewrap else list(dict.fromkeys(map(store.tiers.parse, tier or store.tiers.names)))
    done = rotate_keys(store, tiers)
    say(f"Wrapped {count(done.keys, 'run key')} and {count(done.files, 'file key')} anew.")
    if tiers:
        say(f"New keys: {', '.join(tiers)}. Now run `tracemask keys backup`, and issue new keyrings.")
    _report_damage(done)


@keys.command()
def revoke(
    holder: Annotated[str, typer.Argument(metavar="HOLDER", help="A name or a serial from `keys list`.")],
) -> None:
    """Shut one holder out. The keys that they hold are replaced, and the other keyrings get the new ones."""
    from ...recorder.store import find_holders, holders, open_store, revoke_keyrings

    store = open_store()
    leavers = find_holders(store, holder)
    worked = {other.serial for other in holders(store) if other.state == "current"}
    tiers, done = revoke_keyrings(store, leavers)
    for leaver in leavers:
        say(f"{'Already revoked' if leaver.state == 'revoked' else 'Revoked'}: {_name(leaver)}.")
    say(f"Wrapped {count(done.keys, 'run key')} and {count(done.files, 'file key')} anew.")
    if tiers:
        say(f"New keys: {', '.join(tiers)}. Now run `tracemask keys backup`.")
    names = {leaver.name for leaver in leavers}
    for other in holders(store):
        if other.state == "rotated out" and other.serial in worked:
            say(f"Cannot be handed the new keys, and needs a new keyring: {_name(other)}.", "yellow")
        elif other.state == "current" and other.issued_by and other.issued_by in names:
            say(f"Still works, and was issued by {other.issued_by}: {_name(other)}.", "yellow")
    say("Take away their access to the store's files too. What they have read or copied stays with them.")
    _report_damage(done)


def _name(holder: "Holder") -> str:
    return f"{holder.name or 'an unnamed holder'} ({holder.clearance or 'recorder'}, keyring {holder.serial})"


def _report_damage(done: "Rewrapped") -> None:
    if done.damaged:
        say(f"{count(done.damaged, 'key')} could not be opened. Run `tracemask verify`.", "red")
        raise typer.Exit(1)
