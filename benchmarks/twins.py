"""How often a failure survives masking, on the airline example: python benchmarks/twins.py TAU_BENCH_FOLDER

It records the conversations in which a tool failed, in a temporary store. Each run is then replayed cleared, with
its values redacted, on first-draw mocks, and on its twin. Every twin's bundle is searched for the database's values.
"""

import argparse
import dataclasses
import io
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

from tracemask.replay.engine._result import Options
from tracemask.replay.mocks.drawing import Draw, Edits, Layout, SurveyedRun
from tracemask.replay.mocks.formats import Encoded
from tracemask.replay.mocks.values import kind_of
from tracemask.replay.reader._bundle import write_bundle
from tracemask.replay.reader._listing import Filters
from tracemask.replay.reader._reader import Reader
from tracemask.replay.runner import make_twin, replay

EXAMPLE = Path(__file__).parents[1] / "examples" / "airline"
TOKEN = re.compile(r"[\w@.-]*\w")


def reproduced(recording, options):
    """How many failures were executed and failed the same way. Nothing is known in advance about these mocks."""
    return sum(row.verdict == "reproduced" for row in replay(recording, options, []).steps)


def redacted(value):
    """The best case for redaction: structure, keys, numbers and dates stay, and other values become a placeholder."""
    if isinstance(value, Encoded):
        return dataclasses.replace(value, content=redacted(value.content))
    if isinstance(value, dict):
        return type(value)({key: redacted(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return type(value)(map(redacted, value))
    return "[REDACTED]" if isinstance(value, str) and kind_of(value) in ("identifier", "words", "text") else value


def personal_values(data):
    """The database's names, ids, addresses and birth dates, as the tokens to look for."""
    found = set()
    for user_id, user in json.loads((data / "users.json").read_text()).items():
        people = [user["name"] | {"dob": user["dob"]}, *user["saved_passengers"]]
        found |= {user_id, user["email"], *user["payment_methods"], *user["reservations"], user["address"]["zip"]}
        found |= {value for person in people for value in person.values()} | {user["address"]["city"]}
        found |= set(user["address"]["address1"].split()[1:-1])
    return found


def tokens_in(twin):
    data = io.BytesIO()
    write_bundle(twin, data)
    with zipfile.ZipFile(data) as archive:
        # MessagePack's length bytes are not letters for long strings, but can be for short ones: decode it properly.
        texts = [archive.read(name).decode() for name in archive.namelist() if name != "twin.msgpack"]
    texts += [repr([step.input, step.output, step.error and step.error.stored(), step.meta]) for step in twin.steps]
    return set(TOKEN.findall(" ".join(texts)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limit", type=int, default=200, help="at most this many runs")
    parser.add_argument("--verbose", action="store_true", help="print each twin's disclosed facts")
    parser.add_argument("--quick", action="store_true", help="leave out redaction and the first draw")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as temporary:
        code = Path(shutil.copytree(EXAMPLE, Path(temporary) / "airline"))
        os.environ.update(TRACEMASK_STORE=f"{temporary}/store", TRACEMASK_KEYS=f"{temporary}/keys")
        for command in (
            ["-m", "tracemask.cli", "init"],
            ["record.py", str(data), "--failed", f"--limit={arguments.limit}"],
        ):
            subprocess.run([sys.executable, *command], cwd=code, check=True, stdout=subprocess.DEVNULL)
        measure(data, Options(code=(code,)), arguments.verbose, arguments.quick)


def measure(data, options, verbose, quick):
    cleared, internal = Reader.open(), Reader.open(clearance="internal")
    personal = personal_values(data)
    kept, leaks, facts, ratios, seconds = Counter(), set(), [], [], []
    runs = cleared.runs(Filters(failed=True))[::-1]
    for run in runs:
        started = time.perf_counter()
        kept["cleared"] += reproduced(cleared.read(run.run_id), options)
        replayed = time.perf_counter()
        used = []
        twin = make_twin(
            internal, run.run_id, dataclasses.replace(options, progress=lambda _, n, used=used: used.append(n))
        )
        seconds.append(time.perf_counter() - replayed)
        ratios.append(seconds[-1] / (replayed - started))
        kept["twin"] += reproduced(internal.read(run.run_id), options)
        original = internal.original(run.run_id)
        if not quick:
            real = SurveyedRun(original.recording, original.seed, "internal", internal.store.policy)
            kept["first draw"] += reproduced(Draw(real, Layout(failure_as_it_is=True)).twin(), options)
            values = {root: redacted(root.value) for d, root in real.roots.items() if d.source.role != "protocol"}
            kept["[REDACTED]"] += reproduced(real.real(Edits(values=values)), options)
        facts.append(len(twin.twin.disclosed))
        leaks |= {value for value in tokens_in(twin) & personal if not re.fullmatch(r"[\d-]+", value)}
        print(
            f"{run.run_id[:8]}  {len(twin.twin.kept)}/{run.failed_steps} kept  {facts[-1]} facts  "
            f"{len(used)} executions  {seconds[-1]:.1f} s  {ratios[-1]:.1f}x",
            *(twin.twin.disclosed if verbose else []),
            sep="\n    ",
            file=sys.stderr,
        )
    failures = sum(run.failed_steps for run in runs)
    print(f"{failures} failures in {len(runs)} runs, reproduced by execution:")
    for name in ("cleared", *(() if quick else ("[REDACTED]", "first draw")), "twin"):
        print(f"  {name:<12}{kept[name]:>4}  {kept[name] / failures:.0%}")
    print(f"Facts disclosed per twin: median {statistics.median(facts):g}, most {max(facts)}")
    print(
        f"Time per twin: median {statistics.median(seconds):.1f} s, {statistics.median(ratios):.1f}x a cleared replay"
    )
    print(
        f"Names, ids, cities, streets and mail addresses found in the twins: {len(leaks)} of {len(personal):,}",
        *sorted(leaks)[:20],
    )


if __name__ == "__main__":
    main()
