"""Writes a twin out of the store: as a bundle, or as a regression test with its bundle."""

import dataclasses
import io
import os
import re
from pathlib import Path

from ...recorder.store import write_file
from ...schemas import BadInput, Recording
from ..engine import Options
from ..reader import Reader, write_bundle
from ..runner import make_twin, replay

_TEST = '''"""Run {run}: {failure}. The bundle holds {values}."""


def test_{name}(tracemask_replay):
    tracemask_replay({arguments})
'''


def save_bundle(reader: Reader, recording: Recording, path: Path) -> None:
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Give the bundle's file name, such as failure.tmbundle.")
    data = io.BytesIO()
    write_bundle(recording, data)
    reader.audit("bundle", recording.run, subject=recording.view)
    write_file(path, data.getvalue())


def write_regression_test(
    reader: Reader, reference: str, folder: Path, options: Options
) -> tuple[Path, Path, Recording]:
    """The test file, its bundle and what the bundle holds. The failure must be seen to reproduce first."""
    run = reader.find(reference)
    if run.tier == reader.store.tiers.lowest and (real := reader.read(run.run_id)).view == "real":
        files = [dataclasses.replace(file, source=None) for file in real.files if file.role != "code"]
        recording = dataclasses.replace(real, files=files)
    else:
        recording = make_twin(reader, run.run_id, options)
    if not recording.failures():
        raise BadInput(
            f"Run {run.run_id[:8]} has no failure to test for. List those that do with `tracemask runs --failed`."
        )
    result = replay(recording, options, [reader.store.folder.root, reader.store.keyring.folder])
    if result.verdict not in ("reproduced", "fixed"):
        raise BadInput(f"This run's replay is `{result.verdict}`, so a test of it would prove nothing. {result.reason}")
    failure = next(row.step for row in result.steps if row.verdict in ("reproduced", "fixed") and row.recorded)
    recorded = next(step for step in recording.steps if step.step_id == failure.step_id)
    words = [re.sub(r"\W+", "_", text, flags=re.ASCII) for text in (recorded.name, recorded.error_type or "")]
    name = f"{words[0]}_{run.run_id[:8]}".lower()
    test, bundle = folder / f"test_{name}.py", folder / f"{name}.tmbundle"
    if test.exists():
        raise BadInput(f"{test} already exists. Remove it, or choose another folder with -o.")
    arguments = f"{bundle.name!r}, code={os.path.relpath(options.code[0].resolve(), folder.resolve())!r}"
    arguments += f", rerun={list(options.rerun)!r}" if options.rerun else ""
    values = f"mocks for {recording.twin.clearance} readers" if recording.twin else f"{run.tier} data"
    text = _TEST.format(
        run=run.run_id[:8], failure=" failed with ".join(words), values=values, name=name, arguments=arguments
    )
    save_bundle(reader, recording, bundle)
    write_file(test, text.encode())
    return test, bundle, recording
