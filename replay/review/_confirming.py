"""Executes a reader's edited code on the real run. Only the verdict leaves this module."""

import dataclasses
import difflib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...recorder.store import check_current
from ...schemas import BadInput, Recording, Refused, RunSkeleton, recorded_sources, safe_path
from ..engine import GUARDS, Options, choose_isolation
from ..reader import Reader
from ..runner import replay_real
from ._branches import branch_with, is_committed
from ._requests import Filed, Request, find_request, give_answer

_LIMIT = "the policy's limit"


def real_run(reader: Reader, run: RunSkeleton) -> Recording:
    real = next(reader.cleared([run], "confirmation"), None)
    if real is None:
        raise Refused(f"Run {run.run_id[:8]} has just expired, been purged or risen in tier. See `tracemask show`.")
    return real


def has_sandbox() -> bool:
    return choose_isolation() != GUARDS


def confirmations_left(reader: Reader, run: RunSkeleton) -> int:
    """By the audit trail, from which an entry cannot be taken unnoticed."""
    sql = "SELECT count(*) AS n FROM stored_audit WHERE action = 'confirm' AND decision = 'allowed' AND run_id = ?"
    used: int = reader.query(lambda snapshot: snapshot.rows(sql, [run.run_id]))[0]["n"]
    return max(0, reader.store.policy.rules(run.tier).confirmations - used)


def check_limit(reader: Reader, run: RunSkeleton) -> None:
    if not confirmations_left(reader, run):
        reader.audit("confirm", run, decision="refused", subject=_LIMIT)
        most = reader.store.policy.rules(run.tier).confirmations
        raise Refused(
            f"This run has no confirmation left: the policy allows {most}. Its owner can raise `confirmations`, or "
            "replay the fix on the real run."
        )


def diff_of(real: Recording, request: Request) -> str:
    """From the recorded code to the request's. Every byte that differs shows, also one that is no text."""
    recorded, lines = recorded_sources(real), list[str]()
    for name in sorted(recorded.keys() | request.files.keys()):
        old, new = ((side.get(name) or b"").decode("utf-8", "backslashreplace") for side in (recorded, request.files))
        ends = f"a/{name}" if name in recorded else "/dev/null", f"b/{name}" if name in request.files else "/dev/null"
        changes = list(difflib.unified_diff(old.split("\n"), new.split("\n"), *ends, lineterm=""))
        lines += changes or [f"--- {ends[0]}", f"+++ {ends[1]}"] * ("/dev/null" in ends)
    return "\n".join(lines)


def confirm(reader: Reader, real: Recording, request: Request, options: Options, grounds: str) -> str:
    """The verdict. `reader` is cleared for the run, and `grounds` says what allows this."""
    if not has_sandbox():
        raise BadInput(
            "A confirmation needs a sandbox, and none works here. Install bubblewrap, or use Linux 6.12 or later."
        )
    check_current(reader.store, "confirm")
    detail = {"asked_by": request.who, "diff": diff_of(real, request), "rerun": request.rerun, "check": request.check}
    # It is counted before it is executed, and nothing is audited after: the times would show how long it took.
    with reader.store.folder.lock("review"):
        check_limit(reader, real.run)
        reader.audit("confirm", real.run, subject=grounds, detail=detail)
    return _verdict(reader, real, request.files, request, options)


def can_execute_here(reader: Reader, real: Recording, request: Request, options: Options) -> bool:
    """Whether the recorded code fails here as it did. If not, this host lacks something, and would misjudge a fix."""
    # Without the request's check, whose code has not been counted as a confirmation yet.
    unchecked = request.model_copy(update={"check": None})
    return has_sandbox() and _verdict(reader, real, recorded_sources(real), unchecked, options) == "reproduced"


def _verdict(reader: Reader, real: Recording, files: Mapping[str, bytes], request: Request, options: Options) -> str:
    with tempfile.TemporaryDirectory(prefix="tracemask-fix-") as folder:
        limits = Options(timeout=options.timeout, memory=options.memory, sandbox_only=True)
        options = dataclasses.replace(limits, code=(Path(folder),), rerun=request.rerun, check=request.check)
        try:
            for name, data in files.items():
                path = Path(folder, safe_path(name))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            return replay_real(reader, real, options).verdict
        except Exception:  # The code can cause an error here, and choose its words.
            return "unproven"


def trusted_branch(reader: Reader, filed: Filed, options: Options) -> str | None:
    """The branch that the request's commit is on. A check is a function of the reader's choice, so needs a person."""
    branches = reader.store.policy.rules(filed.run.tier).trusted_branches
    if not (branches and filed.commit) or filed.request.check:
        return None
    return branch_with(options.code[0], branches, filed.commit)


def is_on_commit(real: Recording, filed: Filed, options: Options) -> bool:
    return is_committed(options.code[0], filed.commit or "", filed.request.files, recorded_sources(real))


def _closed_by(reader: Reader, filed: Filed) -> str | None:
    """An approval that was taken back could be put in the store again, so the audit trail is asked too."""
    sql = """SELECT who FROM stored_audit
        WHERE action IN ('deny', 'withdraw') AND decision = 'allowed' AND run_id = ? AND subject = ?"""
    rows = reader.query(lambda snapshot: snapshot.rows(sql, [filed.run.run_id, filed.subject]))
    return str(rows[0]["who"]) if rows else None


def serve(reader: Reader, real: Recording, filed: Filed, options: Options, branch: str | None = None) -> None:
    """Answer a request that is approved, or whose code is on this trusted branch."""
    by = f"the trusted branch {branch}" if branch else filed.by or ""
    if who := _closed_by(reader, filed):
        give_answer(reader, filed, "denied", who)
        return
    if not confirmations_left(reader, filed.run):
        reader.audit("confirm", filed.run, decision="refused", subject=_LIMIT)
        give_answer(reader, filed, "denied", _LIMIT)
        return
    verdict = confirm(reader, real, filed.request, options, f"{filed.subject}, approved by {by}")
    # It may have been denied or withdrawn while it was executed.
    if (latest := find_request(reader, filed.run, filed.request)) and latest.state in ("waiting", "approved"):
        give_answer(reader, filed, "done", by, verdict)
