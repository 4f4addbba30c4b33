"""The subcommands of `review`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...schemas import BadInput
from ..arguments import BUDGET, MEMORY, TIMEOUT, Budget, Code, Json, Memory, RunArgument, Timeout, Yes, searching
from ..terminal import (
    ask_first,
    brief,
    console,
    count,
    item_json,
    outcome_in_words,
    print_diff,
    print_json,
    print_preview,
    print_real_values,
    request_json,
    say,
    twin_lines,
    verdict_line,
)
from ._review import review

if TYPE_CHECKING:
    from ...replay.engine import Options
    from ...replay.reader import Reader, StandingApproval
    from ...replay.review import Item
    from ...schemas import Recording, RunSkeleton

Id = Annotated[
    str | None,
    typer.Option("--id", metavar="ID", help="Which of the things that wait, as `review` lists it. Only that very one."),
]
For = Annotated[str | None, typer.Option("--as", metavar="TIER", help="The clearance of the twin's readers.")]


@review.command()
def ask(
    run: RunArgument,
    cell: Annotated[
        int | None, typer.Option(metavar="N", help="Ask for the real value behind this line of the cause, from 1.")
    ] = None,
    json: Json = False,
) -> None:
    """Ask a run's owner for its twin, or for one cell of the cause. `tracemask review` then shows the answer.

    To ask for a confirmation of a fix, use `tracemask replay RUN --confirm`.
    """
    from ...replay.reader import Reader
    from ...replay.review import ask

    filed = ask(Reader.open(), run, cell)
    if json:
        print_json(request_json(filed))
        return
    what = "twin" if cell is None else f"cell ({filed.request.culprit})"
    say(f"The {what} of run {filed.run.run_id[:8]}: {outcome_in_words(filed)}.")
    if filed.state == "waiting":
        say("`tracemask review` shows what becomes of the request.", "dim")


@review.command()
def show(run: RunArgument, id: Id = None, code: Code = Path(), budget: Budget = BUDGET, json: Json = False) -> None:
    """Preview what a reader would get: a twin, a cell, or the diff that a confirmation would execute."""
    from ...replay.display import recording_json
    from ...replay.review import cell_value, choose, diff_of, real_run, twin_item

    reader, found, items = _waiting_for(run, "review")
    shown = []
    for item in items if id is None else filter(None, [choose(items, id)]):
        extra: dict[str, object] = {}
        if item.kind == "twin":
            with searching(code, None, budget=budget) as options:
                twin = _twin(reader.as_(item.clearance), found, options, outlines=False)
            item = twin_item(reader, twin, item.requests)
            extra = {"twin": recording_json(twin), "state": "pending" if twin.pending else "done"}
            if not json:
                print_preview(twin)
                _print_twin(reader, twin, facts=False)
            if not (json or twin.pending):
                say("It needed no approval, and is released.")
                continue
        elif item.kind == "cell":
            filed = item.requests[0]
            extra = {"cell": filed.request.culprit, "value": (value := cell_value(reader, filed))}
            if not json:
                _print_cell(item, value)
        else:
            request = item.requests[0].request
            diff = diff_of(real_run(reader, found), request)
            extra = {"diff": diff, "rerun": request.rerun, "check": request.check}
            if not json:
                _print_confirmation(reader, item, diff)
        shown.append(item_json(item) | extra)
        if not json:
            say(f"To approve just this: tracemask review approve {found.run_id[:8]} --id {item.id}\n", "bold")
    if json:
        print_json(shown)
    elif not items:
        say(f"Nothing waits for run {found.run_id[:8]}. `tracemask show RUN --as TIER` shows what a reader has.")


@review.command()
def approve(
    run: RunArgument,
    id: Id = None,
    as_: For = None,
    always: Annotated[
        bool, typer.Option("--always", help="Also let the agent's other twins keep real values in the same fields.")
    ] = False,
    outlines: Annotated[
        bool, typer.Option("--outlines", help="Make the twin again, with the outline of the model's replies.")
    ] = False,
    wording: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="With --always: approve this wording from `review` instead. Repeatable."),
    ] = None,
    yes: Yes = False,
    code: Code = Path(),
    budget: Budget = BUDGET,
    timeout: Timeout = TIMEOUT,
    memory: Memory = MEMORY,
) -> None:
    """Release a pending twin, or grant a request. It is signed with the key of the run's tier, and audited.

    It prints what it approves, and in a terminal asks first.

      tracemask review approve 3f2a --always
    """
    from ...replay import review
    from ...replay.reader import approve_twin

    if wording and (id or outlines or not always):
        raise BadInput("--wording is a standing approval. Give it with --always, and without --id and --outlines.")
    reader, found, items = _waiting_for(run, "approve")
    clearance = as_ and reader.store.tiers.parse(as_)
    is_for_twin = always or outlines or clearance
    items = [item for item in items if item.kind == "twin" or id or not is_for_twin]
    item = review.choose([item for item in items if clearance in (None, item.clearance)], id)
    with searching(code, None, budget=budget, timeout=timeout, memory=memory) as options:
        if item and item.kind != "twin":
            if always or outlines:
                raise BadInput(f"--always and --outlines are for a twin, and this is a {item.kind}. Leave them out.")
        else:
            lower = reader.as_(item.clearance if item else clearance or review.clearance_of_twin(reader, found))
            if lower.is_cleared(found) or lower.clearance is None:
                raise BadInput(f"Run {found.run_id[:8]} is {found.tier}, and needs no twin there. Give a lower --as.")
            if wording:
                _print_standing(reader, found, review.approve_wording(reader, found, lower.clearance, wording))
                return
            twin = _twin(lower, found, options, outlines=outlines)
    if item and item.kind != "twin":
        _approve_request(reader, item, options, yes)
        return
    if id and not outlines and review.twin_item(reader, twin).id != id and item and item.state == "pending":
        raise BadInput("The twin has just been replaced, so nothing was approved. See `tracemask review show RUN`.")
    _print_twin(reader, twin)
    if twin.pending or always:
        values = (twin.twin.real_values if twin.twin and always else None) or ()
        for field in dict.fromkeys(field for value in values for field in value.fields):
            say(f"Every twin of {found.name} would be free to keep: {field}", "bold red")
        ask_first(f"Release it to {lower.clearance} readers?", yes=yes)
    approve_twin(reader, twin)
    say(f"The twin of run {found.run_id[:8]} is released to {lower.clearance} readers.", "green")
    if always:
        _print_standing(reader, found, review.approve_fields(reader, twin))
        for value in lower.terms(found).unapproved(twin.twin) if twin.twin else ():
            say(f"This can only be approved run by run, as its field has no lasting name: {value.fact}", "yellow")
        if others := review.release_allowed(reader):
            say(f"That also released {count(len(others), 'pending twin')}.")


@review.command()
def deny(run: RunArgument, id: Id = None) -> None:
    """Refuse a pending twin or a request. The twin is deleted, and no other is released without an approval."""
    from ...replay.review import choose, deny

    reader, found, items = _waiting_for(run, "deny")
    item = choose(items, id)
    if item is None:
        raise BadInput(f"Nothing waits for run {found.run_id[:8]}. To take back its twin, use `review withdraw`.")
    deny(reader, item)
    say(f"Denied the {item.kind} of run {found.run_id[:8]} for {item.clearance} readers.")


@review.command()
def withdraw(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, a unique prefix of it, or `last`.")
    ] = None,
    always: Annotated[bool, typer.Option("--always", help="Also withdraw its agent's standing approvals.")] = False,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Withdraw this standing approval alone.")] = None,
) -> None:
    """Take back a run's twins and cells, or a standing approval. What a reader has already copied stays with them."""
    from ...replay.reader import Reader, withdraw_standing
    from ...replay.review import all_standing, withdraw

    if (run is None) == (id is None):
        raise BadInput("Give a run, or --id with one of the standing approvals that `tracemask review` lists.")
    reader = Reader.open()
    standing = [approval for approval in all_standing(reader) if approval.id == id]
    if run is not None:
        found = reader.find(run)
        withdraw(reader, found)
        say(f"Withdrew the twins of run {found.run_id[:8]}. None is released again without an approval.")
        say("A bundle that was already written is not reached: see `tracemask audit --action bundle`.", "dim")
        standing = [a for a in all_standing(reader) if always and (a.agent, a.tier) == (found.name, found.tier)]
    elif not standing:
        raise BadInput("No standing approval that you are cleared for has that id. List them with `tracemask review`.")
    for approval in standing:
        withdraw_standing(reader, approval)
    if standing or always:
        say(f"Withdrew {count(len(standing), 'standing approval')}. Other twins that are released stay so.")


def _waiting_for(reference: str, action: str) -> tuple[Reader, RunSkeleton, list[Item]]:
    from ...replay.reader import Reader, check_may_decide
    from ...replay.review import waiting

    reader = Reader.open()
    run = reader.find(reference)
    check_may_decide(reader, run, action)
    return reader, run, waiting(reader, run)


def _twin(lower: Reader, run: RunSkeleton, options: Options, *, outlines: bool) -> Recording:
    """The stored one as it is, since that is what was previewed. It is made only if there is none."""
    from ...replay.reader import has_pending, stored_twin
    from ...replay.runner import make_twin

    store, clearance = lower.store, lower.clearance or ""
    is_stored = has_pending(store, run, clearance) or stored_twin(store, run, clearance)[1]
    if is_stored and not outlines and (twin := lower.read(run.run_id)).twin:
        return twin
    return make_twin(lower, run.run_id, options, outlines=outlines)


def _print_twin(reader: Reader, twin: Recording, *, facts: bool = True) -> None:
    from ...replay.runner import twin_verdict

    assert twin.twin
    console().print(verdict_line(*twin_verdict(twin)), *(twin_lines(twin.twin) if facts else ()), crop=False)
    print_real_values(reader.as_(twin.twin.clearance).terms(twin.run).unapproved(twin.twin))


def _print_cell(item: Item, value: object) -> None:
    request = item.requests[0].request
    say(f"{request.who} asks for one cell: {request.culprit}")
    say(f"Every {item.clearance} reader would get its real value: {brief([value], None)[1:-1]}", "bold red")


def _print_confirmation(reader: Reader, item: Item, diff: str) -> None:
    from ...replay.review import confirmations_left

    request = item.requests[0].request
    say(f"{request.who} asks for this edit to be executed on the real run:")
    print_diff(diff)
    if request.rerun or request.check:
        say(f"It also executes: {', '.join(filter(None, [*request.rerun, request.check]))}")
    left = count(confirmations_left(reader, item.run), "confirmation")
    say(
        f"They get the verdict alone. An edit can make that answer a question about the data. The run has {left} left.",
        "yellow",
    )


def _approve_request(reader: Reader, item: Item, options: Options, yes: bool) -> None:
    from ...replay.review import approve_cell, approve_confirmation, cell_value, diff_of, real_run

    filed = item.requests[0]
    if item.kind == "cell":
        _print_cell(item, value := cell_value(reader, filed))
        ask_first("Disclose it?", yes=yes)
        approve_cell(reader, filed, value)
        say("Disclosed.", "green")
        return
    _print_confirmation(reader, item, diff_of(real_run(reader, item.run), filed.request))
    ask_first("Execute it?", yes=yes)
    approve_confirmation(reader, filed, options)
    if filed.state == "approved":
        say("Approved. This host cannot execute the run, so `tracemask twin --failed --watch` will.", "green")
    else:
        say(f"Approved: {outcome_in_words(filed)}.", "green")


def _print_standing(reader: Reader, run: RunSkeleton, added: list[StandingApproval]) -> None:
    for approval in added:
        say(f"From now on, {approval.clearance} twins of {run.name} may keep this: {approval.text}  ({approval.id})")
    if not added:
        say("That needs no new standing approval.")
    elif added[0].kind == "real value" and reader.store.policy.rules(run.tier).release == "none":
        say(f'It has no effect while the policy says release = "none" for {run.tier}.', "yellow")
