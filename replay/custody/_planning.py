"""Works out which runs a purge is to destroy, and which it must leave."""

import re
from dataclasses import dataclass, field

from ...recorder.store import Snapshot, check_current, expired_runs, held_runs, now, unpurged_runs
from ...schemas import BadInput, RunRow
from ..audit import Lineage, runs_that_mounted
from ..reader import Reader, find_run
from ._finding import Found, find_runs
from ._matching import Needles, is_searchable


@dataclass(frozen=True, kw_only=True, repr=False)
class Request:
    """With no runs, mounts, subjects or texts, it asks for what has expired."""

    runs: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    inside_words: bool = False
    derived: bool = False
    number: str | None = None
    """What the person's request is filed under. It goes into the audit trail and the receipt."""

    def __post_init__(self) -> None:
        if self.derived and not self.chooses:
            raise BadInput("--derived goes with a RUN, --mount, --subject or --containing. Give one.")
        if self.inside_words and not self.texts:
            raise BadInput("--inside-words goes with --containing. Give the text.")
        if not all(subject.strip() for subject in self.subjects):
            raise BadInput("--subject is empty. Give the id that the runs were recorded with.")
        if not all(map(is_searchable, self.texts)):
            raise BadInput("That text is too short to pick out one person. Give --containing three letters or more.")
        if self.number is not None and not re.fullmatch(r"[\w#][\w ./:#-]{0,63}", self.number):
            raise BadInput("A request's number is up to 64 letters, digits and . / : # -, such as DSR-2026-014.")
        if self.names(self.number):
            raise BadInput("The request's number stays in the audit trail, so it cannot hold the name. Give another.")

    @property
    def is_for_a_person(self) -> bool:
        return bool(self.subjects or self.texts)

    @property
    def chooses(self) -> bool:
        return bool(self.runs or self.mounts) or self.is_for_a_person

    @property
    def names(self) -> Needles:
        """What must be left in no skeleton and no audit entry."""
        return Needles([*self.texts, *filter(is_searchable, self.subjects)], inside_words=self.inside_words)


@dataclass
class Plan:
    runs: list[RunRow] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    held: list[str] = field(default_factory=list)
    """Runs that would be purged but for a hold."""
    derived_left: list[str] = field(default_factory=list)
    """Runs that come from the chosen ones, and would stay."""
    found: Found = field(default_factory=Found)


def plan_purge(reader: Reader, request: Request) -> Plan:
    """It changes nothing, but a search for a person opens runs, which is audited."""
    if not request.chooses:
        return reader.query(_expired)
    reasons = reader.query(lambda snapshot: _named(snapshot, request))
    found = Found()
    if request.is_for_a_person:
        check_current(reader.store, "purge")
        found = find_runs(reader, request.subjects, Needles(request.texts, inside_words=request.inside_words))
    reasons = {run_id: f"the person is in {where}" for run_id, where in found.runs.items()} | reasons

    def plan(snapshot: Snapshot) -> Plan:
        later = Lineage(snapshot).with_derived(reasons) - reasons.keys()
        why = reasons | dict.fromkeys(later if request.derived else (), "derived from a purged run")
        # A run that was asked for by its id stays in the plan, so that its hold refuses the whole purge.
        held = held_runs(snapshot) - {find_run(snapshot, reference).run_id for reference in request.runs}
        runs = unpurged_runs(snapshot, sorted(why))
        return Plan(
            [run for run in runs if run["run_id"] not in held],
            why,
            [run["run_id"] for run in runs if run["run_id"] in held],
            [] if request.derived else [run["run_id"] for run in unpurged_runs(snapshot, sorted(later))],
            found,
        )

    return reader.query(plan)


def _expired(snapshot: Snapshot) -> Plan:
    due = expired_runs(snapshot)
    held = [
        run for run in unpurged_runs(snapshot, sorted(held_runs(snapshot))) if (run["expires_at"] or 2**63) <= now()
    ]
    return Plan(due, {run["run_id"]: "expired" for run in due}, [run["run_id"] for run in held])


def _named(snapshot: Snapshot, request: Request) -> dict[str, str]:
    reasons = {find_run(snapshot, reference).run_id: "on request" for reference in request.runs}
    for what in request.mounts:
        using = runs_that_mounted(snapshot, what)
        if not using:
            raise BadInput(f'No run mounted {what!r}. See the names with `tracemask sql "FROM mounts"`.')
        reasons |= dict.fromkeys(using, "erasure of a mount")
    return reasons
