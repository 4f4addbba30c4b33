"""Runs a program's cases, each as a `rerun` tool. With `plain` as its argument, tracemask is never imported."""

import inspect
import json
import sys
from pathlib import Path

if "plain" in sys.argv:
    agent = tool = lambda function: function
else:
    from tracemask import recorder

    agent, tool = recorder.agent, recorder.tool(rerun=True)

# A replay has no such file, and connects to nothing.
URL = Path("url").read_text() if Path("url").exists() else "postgresql://nobody@127.0.0.1:1/none"
CASES = []


def case(function):
    async def in_words():
        result = function()
        return repr(await result if inspect.isawaitable(result) else result)

    in_words.__name__ = function.__name__
    CASES.append(tool(in_words))


def caught(function, *args):
    try:
        function(*args)
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


async def caught_async(work):
    try:
        await work
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


def said(error):
    return type(error).__name__, str(error)


async def run_cases():
    results = {function.__name__: await function() for function in CASES}
    if Path("url").exists():
        Path("results.json").write_text(json.dumps(results))
    return results
