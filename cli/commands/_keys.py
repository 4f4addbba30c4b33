from pathlib import Path
from typing import Annotated

import typer

from ..arguments import app
from ..terminal import count, say

keys = typer.Typer(help="Show, issue, back up and rotate keys.", no_args_is_help=True, rich_markup_mode="markdown")
app.add_typer(keys, name="keys", rich_help_panel="Govern")

Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="A new or empty folder.")]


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
    say(f"Key ids:   {', '.join(f'{tier} {keyring.newest(tier)}' for tier in store.tiers.names)}")


@keys.command()
def issue(
    output: Output,
    clearance: Annotated[str | None, typer.Option(metavar="TIER", help="It opens this tier and those below.")] = None,
    recorder: Annotated[bool, typer.Option("--recorder", help="It can record at any tier, and read nothing.")] = False,
    holder: Annotated[str | None, typer.Option(metavar="NAME", help="The name that the audit trail will use.")] = None,
) -> None:
    """Make a keyring for someone else, with a copy of the policy."""
    from ...recorder.store import issue_keyring, open_store
    from ...schemas import BadInput

    if recorder == (clearance is not None):
        raise BadInput("Give either --clearance TIER or --recorder.")
    keyring = issue_keyring(open_store(), output, clearance, holder and holder.strip())
    kind = f"cleared for {keyring.clearance}" if keyring.clearance else "that can record and cannot read"
    say(f"Issued a keyring {kind}. Hand {output} over as you would a password; its holder sets TRACEMASK_KEYS to it.")


@keys.command()
def backup(output: Output) -> None:
    """Copy the keyring and check the copy. Without a keyring nothing in the store can be read."""
    from ...recorder.store import back_up, open_store

    back_up(open_store(), output)
    say(f"Copied the keyring to {output}. It is not encrypted: keep it offline, apart from the store and its backups.")
    say("To restore, set TRACEMASK_KEYS to the copy. Back up again after a rotation or a change of policy.")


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
    if done.damaged:
        say(f"{count(done.damaged, 'key')} could not be opened. Run `tracemask verify`.", "red")
        raise typer.Exit(1)
