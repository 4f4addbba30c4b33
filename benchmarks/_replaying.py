"""How the time of a replay grows with the number of steps."""

import json
import os
import sys

from _bench import output, place, tracemask

_AGENT = """
import asyncio, random, sys, time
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
        asyncio.run(together(calls))
    else:
        for number in range(calls):
            lookup(number)
    print(time.process_time())

if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
"""


def _seconds(way, calls):
    with place() as (folder, options):
        (folder / "agent.py").write_text(_AGENT)
        output([sys.executable, "agent.py", way, calls], options)
        if way == "in reverse":
            (folder / "agent.py").write_text(_AGENT.replace("in range(calls):", "in reversed(range(calls)):"))
        return min(_one_replay(options) for _ in range(2))


def _one_replay(options):
    """In CPU seconds: the command's, and those that the code reports from inside the sandbox."""
    before = sum(os.times()[2:4])
    result = json.loads(tracemask(options, "replay", "last", "--json"))
    assert result["verdict"] == "reproduced", result["reason"]
    return sum(os.times()[2:4]) - before + float(result["output"])


def replaying(bench):
    """Four times the calls would make each four times as slow, if the time grew with their square."""
    few, many = (1000, 4000) if bench.quick else (5000, 20_000)
    starting = _seconds("in turn", 1)
    for way in ("in turn", "in reverse", "at once"):
        small, large = _seconds(way, few), _seconds(way, many)
        ratio = (large - starting) / many / ((small - starting) / few)
        measure = f"a call in a replay of {many:,} calls of one tool, {way}"
        ours, beside = f"{ratio:.1f}x ({large:.1f} s in all)", f"in a replay of {few:,} ({small:.1f} s)"
        bench.report(measure, ours, beside, "at most 2x", ratio <= 2)
