from dataclasses import asdict

import typer

from ..arguments import AgentFilter, As, Json, app
from ..terminal import brief, count, print_json, print_table, say

review = typer.Typer(rich_markup_mode=None, subcommand_metavar="")
app.add_typer(review, name="review", rich_help_panel="Govern")

_CAUTION = (
    "Read every line before you approve it. Recurring is no proof that text is the program's own: a common diagnosis "
    "recurs too. Twins show what you approve to every reader, and nothing changes until it is in the policy."
)


@review.callback(invoke_without_command=True)
def propose(context: typer.Context, agent: AgentFilter = None, as_: As = None, json: Json = False) -> None:
    """List the program's own wording, for the owner to approve. Twins show approved wording unmasked.

    It reads the runs that you are cleared for, and lists the error templates, field names, enum values and system
    prompts that recur across unrelated runs and are not yet approved. It ends with the section for the policy.
    """
    if context.invoked_subcommand:
        return
    from ...recorder.store import POLICY_FILE
    from ...replay.reader import Filters, Reader
    from ...replay.review import FEWEST_RUNS, policy_section, propose_wording

    reader = Reader.open(clearance=as_)
    found = propose_wording(reader, Filters(agent=agent))
    section = policy_section(found, reader.store.policy.wording)
    if json:
        print_json({"wording": asdict(found) | {"toml": section, "caution": _CAUTION}})
        return
    if not found.runs_read:
        say("There is no run that you are cleared for. Record some, or use a keyring of their tier.")
        return
    say(
        f"Read {count(found.runs_read, 'run')}. Wording recurs if at least {FEWEST_RUNS} runs have it that share no "
        "identifier and no session."
    )
    lists = [
        ("Error templates", "template", "steps", found.errors),
        ("Rare error templates, whose words may be someone's data", "template", "steps", found.rare_errors),
        ("Field names", "field", "tools", found.fields),
        ("Enum values", "value", "fields", found.values),
    ]
    if not (found.prompts or any(proposals for *_, proposals in lists)):
        say("Nothing new recurs.")
        return
    numbers = ["runs", "unrelated"]
    for title, what, where, proposals in lists:
        if proposals:
            say(f"\n{title}", "bold")
            rows = [[p.text, p.runs, p.unrelated_runs, brief(", ".join(p.where), 60)] for p in proposals]
            print_table([what, *numbers, where], rows, right=numbers)
    if found.prompts:
        say("\nSystem prompts. Read each in full with `tracemask show RUN --full`", "bold")
        rows = [[brief(p.start, 60), p.runs, p.unrelated_runs, p.where[0][:8], p.text[:12]] for p in found.prompts]
        print_table(["starts with", *numbers, "run", "SHA-256"], rows, right=numbers)
    say(f"\n{_CAUTION}", "yellow")
    policy = reader.store.keyring.folder / POLICY_FILE
    say(f"Delete the lines that you do not approve, and make this the [wording] section of {policy}:\n")
    print(section, end="")
