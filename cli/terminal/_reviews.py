"""Shows what waits for an owner, and what became of a reader's requests."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from ...replay.display import iso_time
from ...schemas import RealValue, Recording, Refused
from ._output import brief, console, labelled, local_time, print_table, say
from ._tree import heading, run_tree

if TYPE_CHECKING:  # Every command loads this module, and most need no reader.
    from ...replay.reader import StandingApproval
    from ...replay.review import Filed, Item

_FIRST_LINES = 4


def ask_first(question: str, *, yes: bool) -> None:
    """Only in a terminal. A program that runs the command has given its answer by running it."""
    if not yes and sys.stdin.isatty() and sys.stdout.isatty() and not typer.confirm(question, err=True):
        raise Refused("Nothing was approved. It waits in `tracemask review`.")


def print_real_values(values: Sequence[RealValue], *, stderr: bool = False) -> None:
    console(stderr=stderr).print(*(labelled("real value ", "bold red", value.fact) for value in values), crop=False)


def print_preview(twin: Recording) -> None:
    """All its steps, and the start of each of its files."""
    console().print(heading(twin), "", run_tree(twin, None))
    for file in (file for file in twin.files if file.chunks):
        assert file.chunks
        start = next(file.chunks(), b"")[:4096]
        say(f"\n{file.role} {file.name or file.path}", "bold")
        lines = ["(not text)"] if b"\0" in start else start.decode("utf-8", "replace").splitlines()
        say("\n".join([*(brief(line, 160) for line in lines[:_FIRST_LINES]), *["…"] * (len(lines) > _FIRST_LINES)]))
    say("")


def print_diff(diff: str) -> None:
    for line in diff.split("\n"):
        say(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))


def item_json(item: Item) -> dict[str, object]:
    return {
        "id": item.id,
        "kind": item.kind,
        "state": item.state,
        "run_id": item.run.run_id,
        "name": item.run.name,
        "tier": item.run.tier,
        "clearance": item.clearance,
        "asked_by": [filed.request.who for filed in item.requests],
        "real_values": None if item.real_values is None else [asdict(value) for value in item.real_values],
    }


def print_waiting(items: Sequence[Item]) -> None:
    def needs(item: Item) -> str:
        if item.state == "approved":
            return "approved; `twin --failed --watch` will execute it"
        if item.real_values is None:
            return {"twin": "it is not made yet", "cell": item.requests[0].request.culprit}.get(item.kind, "")
        return "; ".join(value.fact for value in item.real_values) or "no real value"

    rows = [
        [
            item.run.run_id[:8],
            item.run.name,
            item.id,
            item.kind,
            item.clearance,
            brief(", ".join(filed.request.who for filed in item.requests), 40),
            brief(needs(item), 100),
        ]
        for item in items
    ]
    say("Waiting for you", "bold")
    print_table(["run", "name", "id", "what", "for", "asked by", "about"], rows)
    say("See one with `tracemask review show RUN`. Then approve or deny it.\n", "dim")


def request_json(filed: Filed) -> dict[str, object]:
    request, is_done = filed.request, filed.state == "done"
    found: dict[str, object] = {"kind": request.kind, "run_id": request.run_id, "asked_by": request.who}
    found |= {"asked_at": iso_time(filed.asked_at), "state": filed.state, "decided_by": filed.by}
    if request.kind == "cell":
        found |= {"cell": request.culprit, "value": filed.result}
    if request.kind == "confirmation":
        found |= {"verdict": filed.result, "checked_on": "real" if is_done else None}
    return found


def outcome_in_words(filed: Filed) -> str:
    kind = filed.request.kind
    if filed.state == "done" and kind == "twin":
        return "released"
    if filed.state == "done":
        return (
            f"the real value is {brief([filed.result], None)[1:-1]}"
            if kind == "cell"
            else f"{filed.result}, on the real run"
        )
    if filed.state == "approved":
        return f"approved by {filed.by}, and not executed yet"
    return (
        f"waiting for someone cleared for {filed.run.tier}"
        if filed.state == "waiting"
        else f"{filed.state} by {filed.by}"
    )


def print_requests(requests: Sequence[Filed]) -> None:
    rows = [
        [
            filed.run.run_id[:8],
            local_time(filed.asked_at),
            brief(filed.request.who, 40),
            brief(f"{filed.request.kind} {filed.request.culprit}".strip(), 80),
            outcome_in_words(filed),
        ]
        for filed in requests
    ]
    say("Requests", "bold")
    print_table(["run", "asked", "by", "for", "outcome"], rows)
    say("")


def standing_json(approval: StandingApproval, counts: bool) -> dict[str, object]:
    return approval.model_dump(exclude={"signature"}) | {"time": iso_time(approval.time), "lapsed": not counts}


def print_standing(approvals: Sequence[tuple[StandingApproval, bool]]) -> None:
    rows = [
        [a.id, a.agent, a.tier, a.clearance, f"{a.kind}: {a.text}", a.who, "" if counts else "lapsed with its key"]
        for a, counts in approvals
    ]
    say("Standing approvals", "bold")
    print_table(["id", "agent", "tier", "for", "of", "by", ""], rows)
    say("")
