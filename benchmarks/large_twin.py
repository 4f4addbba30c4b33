"""The CPU time of a twin for a large CSV with one bad row: python benchmarks/large_twin.py [OTHER_PYTHON ...]

Each other Python has another release of tracemask installed, and is measured in the same way on the same file.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AGENT = """
import csv
from tracemask.recorder import agent, tool, workspace

@tool(rerun=True)
def total():
    with open(workspace() / "payments.csv", newline="") as file:
        return sum(float(row["amount"]) for row in csv.DictReader(file))

@agent(manifest="manifest.toml")
def main():
    return total()

if __name__ == "__main__":
    main()
"""
MANIFEST = '[[mounts]]\nsource = "payments.csv"\ntier = "restricted"\nretention = "30d"\nowner = "Ana Lim"\n'
ROW_BYTES = 78


def payments(megabytes):
    rng = random.Random(0)
    names = ["".join(rng.choices("abcdefghiklmnoprstu", k=7)).title() for _ in range(5000)]
    count = int(megabytes * 1e6 / ROW_BYTES)
    yield "id,name,email,paid,status,amount\n"
    for number in range(count):
        given, family = rng.choice(names), rng.choice(names)
        amount = '"1,204.50"' if number == count * 3 // 4 else f"{rng.uniform(100, 999):.2f}"
        day = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        email = f"{given}.{family}@example.org".lower()
        yield f"P{number:08},{given} {family},{email},{day},{rng.choice(['settled', 'pending'])},{amount}\n"


def busy_seconds():
    """Of the whole machine, which must be idle otherwise. A process's own count leaves out a sandbox that it killed."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(python, folder, home):
    environment = os.environ | {"TRACEMASK_STORE": f"{home}/store", "TRACEMASK_KEYS": f"{home}/keys"}

    def run(*arguments):
        return subprocess.run([python, *arguments], cwd=folder, env=environment, capture_output=True, input=b"")

    run("-m", "tracemask.cli", "init")
    run("agent.py")
    before, started = busy_seconds(), time.monotonic()
    made = json.loads(run("-m", "tracemask.cli", "twin", "last", "--as", "internal", "--json").stdout)
    return made, busy_seconds() - before, time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("others", nargs="*", metavar="OTHER_PYTHON")
    parser.add_argument("--megabytes", type=float, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "app"
        folder.mkdir()
        (folder / "agent.py").write_text(AGENT)
        (folder / "manifest.toml").write_text(MANIFEST)
        with (folder / "payments.csv").open("w") as file:
            file.writelines(payments(options.megabytes))
        print(f"{(folder / 'payments.csv').stat().st_size / 1e6:.1f} MB")
        for number, python in enumerate([sys.executable, *options.others]):
            made, busy, passed = measure(python, folder, f"{scratch}/{number}")
            print(f"{python}: {made['verdict']} in {busy:.1f} s of CPU, {passed:.1f} s in all", flush=True)
            for culprit in made.get("cause") or ():
                print(f"    {culprit['where']}: {culprit['what']}")


if __name__ == "__main__":
    main()
