"""Times the viewer in Chromium on a small and a large store, and on very large runs: python benchmarks/viewer.py

It needs the `test` extra and Chromium on PATH. The exit status is 1 if the list or a run takes more than twice as
long on the large store.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from _stores import grow

from tracemask.recorder.store._store import init_store, now
from tracemask.replay.reader._listing import Filters
from tracemask.replay.reader._reader import Reader
from tracemask.schemas._messages import message
from tracemask.schemas._steps import Failure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.viewer import Tab, chromium, step, viewing, write_run

ORIGINALS = 40
HELD_TO_TWICE = ("list", "open a run")


def ordinary_run(store, number):
    """Nine steps. One run in five has a failed tool call."""
    root = step("agent", f"agent{number % 4}", input={"question": "Where is my order? " * 10})
    steps, messages = [root], [message("user", root.input["question"])]
    for turn in range(4):
        reply = message("assistant", f"Looking up part {turn} of order {number}. " * 5)
        usage = {"input_tokens": 900, "output_tokens": 80, "cost_usd": 0.002, "request_id": f"req_{number}_{turn}"}
        steps.append(step("model", "gpt-5", root, input={"messages": messages}, output={"messages": [reply]}, **usage))
        error = Failure(type="KeyError", message="no such order") if number % 5 == 0 and turn == 3 else None
        steps.append(step("tool", f"tool{turn}", root, input={"id": number}, output="shipped " * 60, error=error))
        messages = [*messages, reply]
    return write_run(store, root.name, "restricted", steps)


def large_runs(store):
    root, start = step("agent", "long"), now()
    calls = [step("tool", f"tool{n % 9}", root, at=start + n, input={"n": n}, output="ok " * 100) for n in range(1999)]
    rows = [{"id": n, "note": f"row {n} " * 8} for n in range(200_000)]
    return {
        "2,000 steps": write_run(store, "long", "restricted", [root, *calls]),
        "20 MB of text": write_run(
            store, "text", "restricted", [step("tool", "read", output="some words " * 1_820_000)]
        ),
        "20 MB of records": write_run(store, "records", "restricted", [step("tool", "query", output=rows)]),
    }


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def one_round(tab, reader, run):
    """Each round opens a run that this tab has not seen, so nothing comes from its memory."""
    pages = {"list": "/?", "open a run": f"/?run={run}", "failed runs": "/?show=failed"}
    pages |= {"failures": "/?page=failures", "usage": "/?page=usage", "audit": "/?page=audit"}
    return {name: milliseconds(tab.go, address) for name, address in pages.items()} | {
        "list, queries alone": milliseconds(lambda: (reader.count(Filters()), reader.runs(Filters(), 25))),
        "run, queries alone": milliseconds(reader.read, run),
    }


def main(sizes, rounds):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        browser, sides = stack.enter_context(chromium()), []
        for size in sizes:
            places = {"TRACEMASK_STORE": str(folder / f"store{size}"), "TRACEMASK_KEYS": str(folder / f"keys{size}")}
            store, _ = init_store(*places.values())
            runs = [ordinary_run(store, number) for number in range(ORIGINALS)]
            grow(store, size)
            server = stack.enter_context(viewing(folder, env=os.environ | places))
            tab = stack.enter_context(Tab.open(browser, server.url))
            tab.load(server.links[0])
            assert f"of {size:,} runs" in tab.text
            sides.append((tab, Reader(store), runs))

        # The stores take turns, so that a busy machine slows both alike. The first round only warms up.
        times = [[one_round(tab, reader, runs[n]) for tab, reader, runs in sides] for n in range(rounds + 1)][1:]
        print(f"{'median ms':<22}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>8}")
        ratios = {}
        for name in times[0][0]:
            small, large = (statistics.median(pair[side][name] for pair in times) for side in (0, 1))
            ratios[name] = large / small
            print(f"{name:<22}{small:>10.0f}{large:>10.0f}{ratios[name]:>8.2f}")

        tab, reader, _ = sides[1]
        print(f"\n{'ms, on the large store':<22}{'open':>10}{'next click':>12}{'KiB sent':>10}{'as a twin':>11}")
        for name, run in large_runs(reader.store).items():
            tab.frames.clear()
            opening = milliseconds(tab.go, f"/?run={run}")
            sent = sum(map(len, tab.frames)) / 1024
            click = milliseconds(tab.click, "Next" if "steps" in name else "Show more")
            twin = milliseconds(tab.go, f"/?run={run}&as=internal")
            assert "Mocks, not the real data" in tab.text
            print(f"{name:<22}{opening:>10.0f}{click:>12.0f}{sent:>10.0f}{twin:>11.0f}", flush=True)
    return any(ratios[name] > 2 for name in HELD_TO_TWICE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs=2, default=[1_000, 100_000], metavar=("SMALL", "LARGE"))
    parser.add_argument("--rounds", type=int, default=9, choices=range(1, ORIGINALS), metavar="N")
    options = parser.parse_args()
    sys.exit(main(options.runs, options.rounds))
