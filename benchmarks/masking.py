"""How fast first-draw mocks are made, and what they leave of the tau-bench customers.

python benchmarks/masking.py [TAU_BENCH_FOLDER] [--megabytes 20 200]
"""

import argparse
import json
import multiprocessing
import random
import re
import resource
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tracemask.replay.mocks import first_draw
from tracemask.schemas._messages import text_of
from tracemask.schemas._policy import Policy
from tracemask.schemas._recording import Recording
from tracemask.schemas._steps import File, RunSkeleton, Step


def _twin(steps=(), files=()):
    run = Recording(run=RunSkeleton(run_id="0", tier="restricted"), view="real", steps=list(steps), files=list(files))
    return first_draw(run, b"benchmark", "internal", Policy())


def _results_by_run(runs_json):
    runs = json.loads(Path(runs_json).read_text())
    return [[message for message in run["traj"] if message["role"] == "tool"] for run in runs]


def tool_results(runs_json):
    return [message["content"] for run in _results_by_run(runs_json) for message in run]


def first_draw_rate(runs_json):
    """Megabytes of tool results masked in a CPU-second, each run by a draw of its own."""
    runs = [
        [Step(step_id=str(n), kind="tool", name=m["name"], status="ok", output=m["content"]) for n, m in enumerate(run)]
        for run in _results_by_run(runs_json)
    ]
    _twin(
        [Step(step_id="0", kind="tool", name="warm_up", status="ok", output='{"with": ["Ana Lim", 1, "2020-01-02"]}')]
    )
    started = time.process_time()
    for steps in runs:
        _twin(steps)
    seconds = time.process_time() - started
    return sum(len(step.output.encode()) for steps in runs for step in steps) / 1e6 / seconds


def _customers(megabytes):
    """A CSV with a different id in every row."""
    rng = random.Random(0)
    names = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 9))).title() for _ in range(5000)]
    rests = [
        f"{rng.choice(names)} {rng.choice(names)},{rng.randint(1950, 2005)}-{rng.randint(1, 12):02}-"
        f"{rng.randint(1, 28):02},{rng.choice(names)},{rng.choice(['active', 'on hold', 'closed'])},"
        f"{rng.random() * 9000:.2f},{rng.choice(['true', 'false'])}\n"
        for _ in range(10_000)
    ]

    def chunks():
        yield b"customer_id,name,dob,city,status,balance,verified\n"
        size = row = 0
        while size < megabytes * 1e6:
            chunk = "".join([f"C{number:08},{rest}" for number, rest in enumerate(rests, row)]).encode()
            size, row = size + len(chunk), row + len(rests)
            yield chunk

    return File(file_id="0", role="mount", name="c.csv", path="workspace/c.csv", tier="restricted", chunks=chunks)


def _mask_csv(megabytes):
    file = _customers(megabytes)
    started = time.process_time()
    size = sum(map(len, file.chunks()))
    reading = time.process_time() - started
    for _ in _twin(files=[file]).files[0].chunks():
        pass
    seconds = time.process_time() - started - 2 * reading
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return {"megabytes": megabytes, "mb_per_s": size / 1e6 / seconds, "peak_mb": peak}


def csv_scaling(sizes=(20, 200)):
    """Each size in a process of its own, for its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(_mask_csv, sizes))


def readable_share(runs_json):
    """The share of the words in the model's replies that the outline keeps."""
    kept = total = 0
    for run in json.loads(Path(runs_json).read_text()):
        replies = [m["content"] for m in run["traj"] if m["role"] == "assistant" and m["content"]]
        outputs = [{"messages": [{"role": "assistant", "parts": [{"type": "text", "content": r}]}]} for r in replies]
        steps = [Step(step_id=str(n), kind="model", name="model", output=output) for n, output in enumerate(outputs)]
        for reply, step in zip(replies, _twin(steps).steps, strict=True):
            said, shown = (Counter(text.split()) for text in (reply, text_of(step.output)))
            total += sum(count for word, count in said.items() if re.search(r"\w", word))
            kept += sum(count for word, count in (said & shown).items() if re.search("[A-Za-z]", word))
    return kept / total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="the folder with tau-bench's runs.json")
    parser.add_argument("--megabytes", nargs="*", type=int, default=[20, 200], help="sizes of the CSV")
    options = parser.parse_args()
    if options.data:
        runs = options.data / "runs.json"
        print(f"tool results: {first_draw_rate(runs):.2f} MB/s")
        print(f"words of replies that stay readable: {readable_share(runs):.1%}")
    for row in csv_scaling(options.megabytes):
        print(f"CSV of {row['megabytes']} MB: {row['mb_per_s']:.2f} MB/s, at most {row['peak_mb']:.0f} MB of memory")


if __name__ == "__main__":
    main()
