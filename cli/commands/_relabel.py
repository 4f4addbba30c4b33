from dataclasses import asdict
from typing import Annotated

import typer

from ..arguments import Json, RunArgument, command
from ..terminal import count, print_json, say


@command("Govern")
def relabel(
    run: RunArgument,
    tier: Annotated[str, typer.Option("--tier", metavar="TIER", help="The run's new tier, higher or lower.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is sealed in the audit trail.")],
    json: Json = False,
) -> None:
    """Raise or lower a run's tier.

    It takes a keyring that is cleared for both tiers. The run's keys are wrapped and its files sealed to the new tier,
    and its twins are deleted.
    """
    from ...replay.custody import relabel
    from ...replay.reader import Reader
    from ...schemas import BadInput

    if not reason.strip():
        raise BadInput("Say why with --reason.")
    done = relabel(Reader.open(), run, tier, reason)
    if json:
        print_json(asdict(done))
    elif done.old_tier == done.tier:
        say(f"Run {done.run_id[:8]} is {done.tier} already.")
    else:
        say(f"Run {done.run_id[:8]} was {done.old_tier} and is now {done.tier}, with {count(done.files, 'file')}.")
        if done.twins_deleted:
            say(f"Deleted {count(done.twins_deleted, 'twin')}. Make new ones with `tracemask twin`.")
    others = {"have the same files": done.runs_sharing_files, "come from this one": done.derived_runs_left}
    for how, run_ids in others.items():
        if run_ids and not json:
            listed = ", ".join(run_id[:8] for run_id in run_ids)
            say(f"Lower runs that {how} keep their tier: {listed}. Relabel them too.", "yellow")
    if done.old_versions_left:
        say(
            f"The bucket's old versions could not all be deleted ({done.old_versions_left}), and the old key opens "
            "them. Allow s3:ListBucketVersions and s3:DeleteObjectVersion, lift any lock, and repeat this.",
            stderr=True,
        )
    elif not done.complete:
        say("The old key may still open part of it. Run `tracemask verify`, and mend what it names.", stderr=True)
    raise typer.Exit(not done.complete)
