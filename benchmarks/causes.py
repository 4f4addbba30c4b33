"""Whether a twin fails for its run's cause: python benchmarks/causes.py tuning|held_out [NAME ...]

Each case of benchmarks/bugs is recorded in a scratch folder, then replayed for an Internal reader: as it is, with its
right edit, and with its wrong one. The cases need the `bugs` extra. `--real` checks them, and masks nothing.

A twin has the same cause if it raises the run's exception class through the run's frames, and no longer does so after
the right edit. That is read from the tracebacks, so a verdict of `reproduced` is not enough.
"""

import argparse
import base64
import contextlib
import difflib
import io
import json
import os
import re
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pypdf
from bugs import HALVES, Bug, cases

from tracemask.recorder.testing import ScriptedModel

BIN = Path(sys.executable).parent
LEAKS = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "support" / "leaks.py"))
FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
MASKED = ("last", "--as", "internal", "--json")
# One process both records the run and prints it.
RECORD = """
import contextlib, json, sys
import agent
with contextlib.suppress(Exception):
    agent.main(*json.load(sys.stdin))
from tracemask.cli import main
sys.argv[1:] = ["show", "last", "--json"]
main()
"""

Json = dict[str, Any]


class Failure(NamedTuple):
    kind: str
    frames: list[tuple[str, int, str]]
    """File, line and function, down into libraries."""


@dataclass
class Result:
    name: str
    verdict: str
    same_cause: bool
    why_not: str | None
    right: str
    wrong: str
    leaks: list[str]
    bundle_searched: bool
    twin_seconds: float
    seconds: float
    planted: tuple[str, str, str]
    cause: list[dict[str, str]] = field(default_factory=list)


class Project:
    """A case's code and data, with a store, keyring and home of its own. It keeps what each command printed."""

    def __init__(self, root: Path) -> None:
        self.root, self.app = root, root / "app"
        self.env = {
            "PATH": f"{BIN}{os.pathsep}{os.defpath}",
            "LANG": "C.UTF-8",
            "HOME": str(root / "home"),
            "TRACEMASK_STORE": str(root / "store"),
            "TRACEMASK_KEYS": str(root / "keys"),
            "OPENAI_API_KEY": "none",
            "AWS_EC2_METADATA_DISABLED": "true",
            # An edit of the same length, in the same second, would otherwise be hidden by the cached bytecode.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.printed: dict[str, str] = {}

    def run(self, label: str, program: str, *args: str, given: str = "", **env: str) -> Json:
        """The command's JSON. Without any, its exit status stands in for the verdict."""
        done = subprocess.run(
            [BIN / program, *args], cwd=self.app, env=self.env | env, input=given, capture_output=True, text=True
        )
        self.printed[label] = done.stdout + done.stderr
        (self.root / f"{label}.txt").write_text(self.printed[label], encoding="utf-8")
        try:
            return json.loads(done.stdout)
        except ValueError:
            return {"verdict": f"exit {done.returncode}"}

    def replay(self, label: str, source: str) -> Json:
        (self.app / "agent.py").write_text(source, encoding="utf-8")
        return self.run(label, "tracemask", "replay", *MASKED)


def blank_project(root: Path) -> Path:
    """A new store and keyring, which each case copies."""
    project = Project(root)
    project.app = root
    root.mkdir()
    subprocess.run([BIN / "tracemask", "init"], cwd=root, env=project.env, input="", capture_output=True, check=True)
    return root


def new_project(bug: Bug, blank: Path, root: Path) -> Project:
    shutil.copytree(blank, root)
    project = Project(root)
    bug.write(project.app)
    return project


def failures(shown: Json) -> list[Failure]:
    """Those of tools. A replay's step counts only if it was executed, since any other repeats the recording."""
    found = []
    for step in shown.get("steps", []):
        if step["kind"] == "tool" and step["error"] and step.get("executed", True):
            frames = FRAME.findall(step["error"]["traceback"])
            places = [(file.rpartition("site-packages/")[2], int(line), name) for file, line, name in frames]
            found.append(Failure(step["error"]["type"], places))
    return found


def is_same_failure(real: Failure, other: Failure, source: str, edited: str) -> bool:
    """`other` comes from `edited`, in which a line of `source` may have moved or been rewritten."""
    origins: dict[int, range] = {}
    changes = difflib.SequenceMatcher(None, source.splitlines(), edited.splitlines(), autojunk=False).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in changes:
        for offset, line in enumerate(range(new_start + 1, new_end + 1), 1):
            kept = range(old_start + offset, old_start + offset + 1)
            origins[line] = kept if tag == "equal" else range(old_start + 1, old_end + 1)

    def is_same_frame(was: tuple[str, int, str], now: tuple[str, int, str]) -> bool:
        file, line, function = now
        return (was[0], was[2]) == (file, function) and was[1] in (origins[line] if file == "agent.py" else [line])

    same_depth = len(real.frames) == len(other.frames)
    return real.kind == other.kind and same_depth and all(map(is_same_frame, real.frames, other.frames))


def why_another_cause(bug: Bug, real: Failure, twin: Json, mended: Json) -> str | None:
    found = failures(twin)
    if not found:
        return "no executed tool fails on the twin"
    if real not in found:
        return "other frames" if found[0].kind == real.kind else f"{found[0].kind} in place of {real.kind}"
    if mended["verdict"] == "reproduced" or any(
        is_same_failure(real, failure, bug.source(), bug.source(bug.right)) for failure in failures(mended)
    ):
        return "it fails the same way after the right edit"
    if not any(step["kind"] == "tool" and step["executed"] for step in mended.get("steps", [])):
        return "the right edit was not executed"
    return None


def found_in(data: bytes, markers: list[str]) -> list[str]:
    """The markers that `data` holds, also inside archives, Parquet, base64, a JWT and the text of a PDF."""
    pieces = list(LEAKS["unpacked"](data))
    for document in [piece for piece in pieces if piece.startswith(b"%PDF")]:
        with contextlib.suppress(pypdf.errors.PyPdfError):
            pieces += [page.extract_text().encode() for page in pypdf.PdfReader(io.BytesIO(document)).pages]
    for claims in re.findall(rb"\.(eyJ[\w-]+)\.", b"\n".join(pieces)):
        with contextlib.suppress(ValueError):
            pieces.append(base64.urlsafe_b64decode(claims + b"=="))
    everything = b"\n".join(pieces)
    return [marker for marker in markers if any(form in everything for form in LEAKS["spellings"](marker))]


def measure(name: str, bug: Bug, project: Project) -> Result:
    started = time.monotonic()
    with ScriptedModel(bug.replies) as model:
        url = f"{model.url}/v1"
        real = failures(project.run("real", "python", "-c", RECORD, given=json.dumps(bug.args), OPENAI_BASE_URL=url))
    printed = project.printed.pop("real")
    if not real or not real[0].frames:
        raise SystemExit(f"{name} recorded no failed tool with a traceback. It printed:\n{printed[-2000:]}")

    # The twin is made first, so that the bundle and the three replays are all of one twin.
    bundle, searching = project.root / "twin.tmbundle", time.monotonic()
    project.run("twin", "tracemask", "twin", *MASKED, "-o", str(bundle))
    twin_seconds = time.monotonic() - searching
    twin = project.replay("replay", bug.source())
    right = project.replay("right", bug.source(bug.right))
    wrong = project.replay("wrong", bug.source(bug.wrong))
    (project.app / "agent.py").write_text(bug.source(), encoding="utf-8")

    places = {label: text.encode() for label, text in project.printed.items()}
    if bundle.exists():
        places["bundle"] = bundle.read_bytes()
    why_not = why_another_cause(bug, real[0], twin, right)
    return Result(
        name=name,
        verdict=twin["verdict"],
        same_cause=why_not is None,
        why_not=why_not,
        right=right["verdict"],
        wrong=wrong["verdict"],
        leaks=[f"{marker} in {at}" for at, data in places.items() for marker in found_in(data, bug.markers)],
        bundle_searched=bundle.exists(),
        twin_seconds=round(twin_seconds, 1),
        seconds=round(time.monotonic() - started, 1),
        planted=bug.culprit,
        cause=twin.get("cause") or [],
    )


def report(result: Result) -> None:
    cause = "same cause" if result.same_cause else f"NOT the same cause ({result.why_not})"
    leaks = f"LEAKS {', '.join(result.leaks)}" if result.leaks else "no secret found"
    print(f"{result.name}: {result.verdict}, {cause}; right edit {result.right}; wrong edit {result.wrong}")
    print(f"    {leaks}{'' if result.bundle_searched else ', and no bundle to search'}")
    print(f"    {result.seconds} s, of which the twin took {result.twin_seconds}")
    print("    planted: {}; record {}; {}".format(*result.planted))
    for found in result.cause:
        print(f"    cause:   {found['where']}: {found['what']}")
    sys.stdout.flush()


def totals(results: list[Result]) -> dict[str, int]:
    reproduced = [result for result in results if result.verdict == "reproduced"]
    return {
        "reproduced": len(reproduced),
        "reproduced for the same cause": sum(result.same_cause for result in reproduced),
        "reproduced for another cause": sum(not result.same_cause for result in reproduced),
        "right edit fixed": sum(result.right == "fixed" for result in results),
        "wrong edit fixed": sum(result.wrong == "fixed" for result in results),
        "with a secret leaked": sum(bool(result.leaks) for result in results),
        "with no bundle to search": sum(not result.bundle_searched for result in results),
    }


def raised_on_real_data(bug: Bug, project: Project, source: str) -> str | None:
    """The class that the agent raises. It runs in this process, so that the libraries load once for all cases."""
    (project.app / "agent.py").write_text(source, encoding="utf-8")
    with (
        ScriptedModel(bug.replies) as model,
        mock.patch.dict(os.environ, project.env | {"OPENAI_BASE_URL": f"{model.url}/v1"}, clear=True),
        contextlib.chdir(project.app),
    ):
        main = runpy.run_path(str(project.app / "agent.py"))["main"]
        try:
            main(*bug.args)
        except Exception as error:
            return type(error).__name__
    return None


def is_sound(name: str, bug: Bug, project: Project) -> bool:
    """It fails, its right edit passes, its wrong edit raises the same class, and its secrets are in its data alone."""
    sources = [bug.source(edit) for edit in (None, bug.right, bug.wrong)]
    plain, right, wrong = (raised_on_real_data(bug, project, source) for source in sources)
    data = [*bug.mounts.values(), *bug.backend.values(), json.dumps([bug.args, bug.replies]).encode()]
    present = {secret for piece in data for secret in found_in(piece, bug.secrets)}
    misplaced = found_in("".join(sources).encode(), bug.markers) + sorted(set(bug.secrets) - present)
    sound = plain is not None and right is None and wrong == plain and not misplaced
    outcomes = f"{plain or 'passes'}; right edit {right or 'passes'}; wrong edit {wrong or 'passes'}"
    if misplaced:
        outcomes += f"; in the code, or not in the data: {', '.join(misplaced)}"
    print(f"{name}: {outcomes}{'' if sound else '; UNSOUND'}", flush=True)
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these cases")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here, after each case")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each case's project and output in DIR/NAME")
    parser.add_argument("--real", action="store_true", help="only check the cases and their edits on the real data")
    options = parser.parse_intermixed_args()
    makers = cases(options.half)
    names = list(dict.fromkeys(options.names or makers))
    if unknown := [name for name in names if name not in makers]:
        parser.error(f"this half has no case {', '.join(unknown)}. Give no name to run them all.")
    if options.keep and any((options.keep / name).exists() for name in names):
        parser.error(f"{options.keep} holds one of these cases already. Give --keep a new folder.")

    results, unsound = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        blank = blank_project(Path(scratch) / "blank")
        for name in names:
            bug = makers[name]()
            project = new_project(bug, blank, Path(options.keep or scratch).resolve() / name)
            if options.real:
                unsound += not is_sound(name, bug, project)
                continue
            results.append(measure(name, bug, project))
            report(results[-1])
            if options.json:
                summary = {"half": options.half, "totals": totals(results), "cases": list(map(asdict, results))}
                options.json.write_text(json.dumps(summary, indent=1), encoding="utf-8")
    if options.real:
        print(f"\n{len(names) - unsound} of {len(names)} cases are sound")
        sys.exit(bool(unsound))
    print()
    for label, count in totals(results).items():
        print(f"{label:30} {count:2} of {len(results)}")
    for label in ("verdict", "right", "wrong"):
        counts = Counter(getattr(result, label) for result in results)
        print(f"{label:30} {', '.join(f'{count} {verdict}' for verdict, count in counts.most_common())}")
    print(f"{'median twin':30} {statistics.median(result.twin_seconds for result in results):.1f} s")


if __name__ == "__main__":
    main()
