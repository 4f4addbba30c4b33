"""Writes a regression test with its bundle."""

import dataclasses
import io
import os
import re
import textwrap
from pathlib import Path

from ...recorder.store import write_file
from ...schemas import BadInput, Recording, Refused
from ..bundles import is_extended, open_bundle
from ..engine import Options
from ..reader import Reader, approve_twin
from ..runner import make_twin, replay, seen_to_fail
from ._bundling import Packed, accepted_tier, deliver_bundle, mount_names, pack_bundle, whole_bundle_remedy

_TEST = '''"""{about}"""


def test_{name}(tracemask_replay):
    tracemask_replay({arguments})
'''


def write_regression_test(reader: Reader, reference: str, folder: Path, options: Options) -> tuple[Path, Path, Packed]:
    """The test file, its bundle and what the bundle holds. That very bundle must be seen to reproduce first."""
    store, run = reader.store, reader.find(reference)
    recording = _recording_to_test(reader, run.run_id, run.tier, options)
    data = io.BytesIO()
    packed = pack_bundle(store, recording, accepted_tier(store, folder / "test.tmbundle"), options.code, data)
    result = replay(_reopened(reader, packed, data, options), options, [store.folder.root, store.keyring.folder])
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
    text = _TEST.format(about=_docstring(packed, " failed with ".join(words)), name=name, arguments=arguments)
    deliver_bundle(reader, packed, data.getvalue(), bundle)
    write_file(test, text.encode())
    return test, bundle, packed


def _recording_to_test(reader: Reader, run_id: str, tier: str, options: Options) -> Recording:
    """A run of the lowest tier needs no mocks."""
    if tier == reader.store.tiers.lowest and (real := reader.read(run_id)).view == "real":
        real = seen_to_fail(reader, real, options) if real.failures() else real
        files = [dataclasses.replace(file, source=None) for file in real.files if file.role not in ("code", "source")]
        recording = dataclasses.replace(real, files=files)
    else:
        recording = make_twin(reader, run_id, options, outlines=True)
    if not recording.failures():
        raise BadInput(
            f"Run {run_id[:8]} has no failure to test for. List those that do with `tracemask runs --failed`."
        )
    approve_twin(reader, recording)
    return recording


def _reopened(reader: Reader, packed: Packed, data: io.BytesIO, options: Options) -> Recording:
    """The bundle as the test will open it."""
    try:
        return open_bundle(data, "The bundle", options.code[:1])
    except BadInput:
        if not packed.left_out:
            raise
    copy = "" if any(map(is_extended, packed.left_out)) else "keep a copy in the code's folder; or "
    raise Refused(
        f"No test was written. It would need {mount_names(packed.left_out)}, which this folder does not accept. "
        f"Leave out --as, so that mocks stand in; or {copy}{whole_bundle_remedy(reader.store, packed.left_out)}."
    )


def _docstring(packed: Packed, failure: str) -> str:
    run, twin = packed.recording.run, packed.recording.twin
    values = f"mocks for {twin.clearance} readers" if twin else f"{run.tier} data"
    paragraphs = [f"Run {run.run_id[:8]}: {failure}. The bundle holds {values}."]
    if packed.left_out:
        # The cause is not given, as it may quote these mounts.
        paragraphs.append(f"The test needs {mount_names(packed.left_out)}, unchanged, in the code's folder.")
    else:
        paragraphs += [f"Cause: {culprit}" for culprit in (twin and twin.cause) or ()]
    text = "\n\n".join(textwrap.fill(_escaped(paragraph), 116, break_long_words=False) for paragraph in paragraphs)
    return text + "\n" * ("\n" in text)


def _escaped(text: str) -> str:
    """Names and values from a run must stay text inside a Python string."""
    return "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text)
