"""How the time of a replay grows with the number of steps."""

import json
import sys
import time

from _bench import output, place, tracemask

_AGENT = """
import asyncio, random, sys
from tracemask.recorder import agent, tool

@tool
def lookup(number):
    return {"number": number}

@tool
async def fetch(number):
    await asyncio.sleep(random.Random(number).random())
    return {"number": number}

async def together(calls):
    await asyncio.gather(*map(fetch, range(calls)))

@agent
def main(way, calls):
    if way == "at once":
        return asyncio.run(together(calls))
    for number in range(calls):
        lookup(number)

if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
"""


def _seconds(way, calls):
    with place() as (folder, options):
        (folder / "agent.py").write_text(_AGENT)
        output([sys.executable, "agent.py", way, calls], options)
        if way == "in reverse":
            (folder / "agent.py").write_text(_AGENT.replace("in range(calls):", "in reversed(range(calls)):"))
        start = time.perf_counter()
        verdict = json.loads(tracemask(options, "replay", "last", "--json"))["verdict"]
        assert verdict == "reproduced", verdict
        return time.perf_counter() - start


def replaying(bench):
    few, many = (200, 2000) if bench.quick else (2000, 20_000)
    for way in ("in turn", "in reverse", "at once"):
        small, large = _seconds(way, few), _seconds(way, many)
        ours = f"{large:.1f} s ({large / small:.1f}x)"
        measure = f"a replay of {many:,} calls of one tool, {way}"
        bench.report(measure, ours, f"{small:.1f} s for {few:,}", "at most 10x", large <= 10 * small)
