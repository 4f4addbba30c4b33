"""A lower reader's side: asks for a twin, for one cell of its cause, or for a confirmation of a fix."""

from ...recorder.store import now
from ...schemas import BadInput, Recording, Refused, RunSkeleton
from ..bundles import code_at_hand
from ..engine import Options
from ..reader import Reader
from ..runner import check_tool_names
from ._branches import head_commit
from ._confirming import check_limit, confirm, real_run
from ._requests import Filed, Request, ask_again, file_request, find_request

_LARGEST_CODE = 16 << 20


def ask(reader: Reader, reference: str, cell: int | None = None) -> Filed:
    """For the run's twin, or for the real value behind one line of its cause, counted from 1."""
    run = reader.find(reference)
    if reader.is_cleared(run):
        raise BadInput(f"You are cleared for this run, so there is nothing to ask. See `tracemask show {reference}`.")
    _check_readable(reader, run)
    assert reader.clearance
    culprit = "" if cell is None else _culprit(_twin(reader, run), cell)
    request = Request(
        kind="cell" if culprit else "twin",
        run_id=run.run_id,
        clearance=reader.clearance,
        who=_who(reader),
        culprit=culprit,
    )
    filed = file_request(reader, run, request)
    if filed.state in ("denied", "withdrawn"):
        ask_again(reader, filed)
    return filed


def ask_to_confirm(reader: Reader, reference: str, options: Options) -> Filed:
    """What has become of the request for the code as it is now. With the run's key, it is answered at once."""
    run = reader.find(reference)
    _check_readable(reader, run)
    assert reader.clearance
    holder = reader.as_(reader.own_clearance) if reader.may_approve(run) else None
    recording = real_run(holder, run) if holder else _twin(reader, run)
    check_tool_names(recording, options)
    check = recording.twin.check if recording.twin else None
    request = Request(
        kind="confirmation",
        run_id=run.run_id,
        clearance=reader.clearance,
        who=_who(reader),
        files=_edited_code(recording, options, check),
        rerun=options.rerun,
        check=check,
    )
    if holder:
        verdict = confirm(holder, recording, request, options, "with the run's key")
        return Filed(request, run, now(), None, "done", request.who, verdict)
    if find_request(reader, run, request) is None:
        check_limit(reader, run)
    return file_request(reader, run, request, head_commit(options.code[0]))


def _who(reader: Reader) -> str:
    return (reader.who or reader.store.who)[:200]


def _check_readable(reader: Reader, run: RunSkeleton) -> None:
    if reason := reader.withheld(run):
        reader.audit("request", run, decision="refused")
        raise Refused(reason)


def _twin(reader: Reader, run: RunSkeleton) -> Recording:
    recording = reader.read(run.run_id)
    if recording.twin is None:
        raise Refused(recording.notice or "Only this run's skeleton can be read.")
    return recording


def _culprit(twin: Recording, number: int) -> str:
    cause = (twin.twin.cause if twin.twin else None) or []
    if not cause:
        raise BadInput("This run's twin names no cause, so it has no cell to ask for.")
    if not 0 < number <= len(cause):
        raise BadInput(f"Give --cell a line of the cause, from 1 to {len(cause)}, as `tracemask replay` lists them.")
    return str(cause[number - 1])


def _edited_code(recording: Recording, options: Options, check: str | None) -> dict[str, bytes]:
    if recording.code is None:
        raise BadInput("This run was recorded with no code, so there is no fix to confirm.")
    code = code_at_hand(recording, options.code)
    if code is None:
        raise BadInput(f"{recording.code.file} is not here. Run this in the code's folder, or give --code DIR.")
    if not code.changed:
        raise BadInput("The code is as it was recorded, so there is no fix to confirm. Edit it first.")
    if check and any(
        f"/{name}".endswith(f"/{check.partition(':')[0].replace('.', '/')}.py")
        for name in code.changed
        if name != code.code.file
    ):
        raise BadInput(f"The check {check} was edited too, so its passing would prove nothing. Put it back as it was.")
    if sum(map(len, code.files.values())) > _LARGEST_CODE:
        raise BadInput(f"The code is over {_LARGEST_CODE >> 20} MiB, too large to send. Ask a key holder to replay it.")
    return code.files
