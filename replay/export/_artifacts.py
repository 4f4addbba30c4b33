"""A stored run's artifacts: their manifest, and their way out through the export gate."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TypedDict

from ...recorder.gates import Label, Outgoing, To, artifact_name, export_files
from ...schemas import BadInput, Damaged, File, Recording, Refused
from ..reader import Reader


def _opened(reader: Reader, reference: str, purpose: str) -> Recording:
    """The run, or else its skeleton. Never a twin."""
    skeleton = reader.skeleton(reference)
    return next(reader.cleared([skeleton.run], purpose), skeleton)


class ArtifactEntry(TypedDict):
    artifact_id: str
    name: str | None
    sha256: str | None
    size: int | None
    tier: str
    retention: str | None
    expires_at: int | None
    run_id: str


def output_manifest(reader: Reader, reference: str) -> list[ArtifactEntry]:
    """Names and plain hashes are payload, so they are None for a reader who may not open the run."""
    recording = _opened(reader, reference, "artifacts")
    run = recording.run
    return [
        {
            "artifact_id": file.file_id,
            "name": file.path and artifact_name(file.path),
            "sha256": file.sha256,
            "size": file.meta.get("size", file.size),
            "tier": reader.store.tiers.highest([run.tier, file.tier]),
            "retention": file.retention,
            "expires_at": run.expires_at,
            "run_id": run.run_id,
        }
        for file in recording.artifacts
    ]


def find_artifact(recording: Recording, wanted: str) -> File:
    """By id, name or the last part of its name. Of several versions under one name, the last."""
    files = {str(file.path): file for file in recording.artifacts if file.path}
    exact = [file for file in recording.artifacts if file.file_id == wanted]
    exact += [file for path, file in files.items() if wanted in (path, artifact_name(path))]
    found = exact[:1] or [file for path, file in files.items() if PurePosixPath(path).name == wanted]
    if len(found) != 1:
        short = recording.run.run_id[:8]
        raise BadInput(
            f"Run {short} has {'several artifacts' if found else 'no artifact'} named {wanted!r}. "
            f"List them with `tracemask artifacts {short}`."
        )
    return found[0]


def maker_of_named(reader: Reader, reference: str, wanted: str) -> str:
    """The run's id, if it has this artifact."""
    recording = _opened(reader, reference, "artifacts")
    find_artifact(recording, wanted)
    return recording.run.run_id


def export_artifacts(reader: Reader, reference: str, wanted: Sequence[str] | None, to: To) -> list[str]:
    """Export these artifacts, or with None all of them. Returns where they went."""
    recording = _opened(reader, reference, "export")
    run = recording.run
    if recording.view != "real":
        reader.audit("export", run, decision="refused", subject="artifacts")
        reason = reader.withheld(run) if reader.is_cleared(run) else None
        raise Refused(f"Nothing was exported. {reason or f'The run is {run.tier}: use a keyring cleared for that.'}")
    chosen = recording.artifacts if wanted is None else [find_artifact(recording, name) for name in wanted]
    if not chosen:
        raise BadInput(f"Run {run.run_id[:8]} has no artifacts. They are the files that a run writes to outputs().")
    outgoing = []
    for path, file in {file.path: file for file in chosen}.items():
        if path is None or file.chunks is None:
            raise Damaged(f"Artifact {file.file_id} was not recorded in full. Run the agent again.")
        label = Label(run.run_id, run.tier, run.expires_at, file.retention, f"artifact {file.file_id}")
        outgoing.append(Outgoing(f"{run.run_id}/{artifact_name(path)}", file.chunks, label))
    return export_files(reader.store, to, outgoing, who=reader.who)
