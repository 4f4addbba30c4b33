"""Sends files of a run in progress through the export gate."""

import os
from collections.abc import Sequence

from ...schemas import BadInput, Refused
from ..gates import Label, Outgoing, To, artifact_name, export_files
from ._live_run import LiveRun


def export(recorder: LiveRun, paths: Sequence[str | os.PathLike[str]], to: To) -> list[str]:
    try:
        found = dict.fromkeys(_path_in_run(recorder, path) for path in paths)
        if recorder.store is None:
            raise Refused("Nothing was exported, as there is no store to audit it in. Make the store writable.")
        recorder.follow_workers()
        return export_files(recorder.store, to, [_outgoing(recorder, path) for path in found])
    except Refused:
        recorder.seal_and_tear_down()
        raise


def _path_in_run(recorder: LiveRun, given: str | os.PathLike[str]) -> str:
    """The path under the run's root."""
    root = recorder.files.root()
    places = [root / "outputs" / given, root / "workspace" / given, root / given]
    path = next((place for place in places if place.exists()), None)
    if path is None or not path.is_file():
        raise BadInput(
            "There is no such file in outputs() or workspace(). Write it first, and export files one by one."
        )
    path = path.resolve()
    if not any(path.is_relative_to(root / name) for name in ("outputs", "workspace")):
        message = "Nothing was exported. The file is not in outputs() or workspace(), so it has no label."
        recorder.refuse("a file with no label", message, "export")
    return path.relative_to(root).as_posix()


def _outgoing(recorder: LiveRun, path: str) -> Outgoing:
    measured = recorder.files.measure(path)
    if measured is None:
        raise BadInput("Nothing was exported, as a file cannot be read. Check its permissions.")
    file = recorder.files.artifact(path, *measured, recorder.retention_label)
    label = Label(recorder.run_id, file.tier, recorder.expires_at, file.retention, f"artifact {file.file_id}")
    return Outgoing(f"{recorder.run_id}/{artifact_name(path)}", recorder.files.content(path, measured[0]), label)
