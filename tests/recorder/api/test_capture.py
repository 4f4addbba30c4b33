import asyncio
import dataclasses
import datetime as dt
import enum
import math
import subprocess
import sys
import threading
import uuid
import zoneinfo
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pydantic
import pytest

from tracemask.recorder import agent, record, tool, workspace
from tracemask.replay.engine.child._reviving import revive
from tracemask.schemas import BadInput


def tree(project, run="last"):
    return [(depth, step.kind, step.name, step.status) for depth, step in project.read(run).tree()]


@tool
def echo(value):
    return value


@tool
def outer(value):
    return echo(value)


def test_a_tool_is_a_plain_function_outside_a_run(project):
    assert outer(3) == 3
    assert not project.store.exists()
    with pytest.raises(BadInput, match="outside a run"):
        workspace()


def test_nested_tools_are_children(project):
    with record("probe", tier="public"):
        outer(1)
    assert tree(project) == [(0, "agent", "probe", "ok"), (1, "tool", "outer", "ok"), (2, "tool", "echo", "ok")]


def test_a_run_with_no_label_gets_the_top_tier(project):
    agent(lambda: None)()
    assert project.read().run.tier == "restricted"


def test_async_tools_keep_their_own_parents(project):
    @tool
    async def slow(number):
        await asyncio.sleep(0.001 * (3 - number))
        return echo(number)

    @agent(tier="public")
    async def main():
        return await asyncio.gather(*map(slow, range(3)))

    assert asyncio.run(main()) == [0, 1, 2]
    steps = {step.step_id: step for step in project.read().steps}
    assert [(steps[s.parent_id].input, s.output) for s in steps.values() if s.name == "echo" and s.output == 1] == [
        ({"number": 1}, 1)
    ]


def test_threads_and_pools_record_into_the_run_that_gave_them_the_work(project):
    with ThreadPoolExecutor(1) as pool, ThreadPool(1) as older:
        for name in ("first", "second"):
            with record(name, tier="public"):
                thread = threading.Thread(target=echo, args=(name,))
                thread.start()
                thread.join()
                pool.submit(echo, name).result()
                older.map(echo, [name])
        with record("third", tier="public") as run:
            outsider = threading.Thread(target=lambda: None)
            outsider.start()
        pool.submit(echo, "outside").result()
    for found in project.reader().runs():
        outputs = [step.output for step in project.read(found.run_id).steps if step.kind == "tool"]
        assert outputs == ([] if found.run_id == run.id else [found.name] * 3)


def test_a_generator_records_what_it_yielded_before_it_failed(project):
    @tool
    def pages():
        yield echo(1)
        raise TimeoutError

    with record(tier="public"), pytest.raises(TimeoutError):
        list(pages())
    step = project.read().steps[1]
    assert (step.output, step.error_type) == ([1], "TimeoutError")
    assert tree(project)[2][:3] == (2, "tool", "echo")


@pytest.mark.parametrize(
    ("result", "error_type"),
    [
        ("Error: no such user", "ErrorResult"),
        ("Errors found: 0", None),
        ({"error": "no"}, "ErrorResult"),
        ({"error": None}, None),
        ({"error": ""}, None),
        ('{"error": {"code": 4}}', "ErrorResult"),
        ({"isError": True, "content": []}, "ErrorResult"),
        (subprocess.CompletedProcess([], 2), "NonZeroExit"),
        ({"exit_code": 0}, None),
    ],
)
def test_a_returned_error_is_a_failure(project, result, error_type):
    with record(tier="public"):
        tool(name="t")(lambda: result)()
    assert project.read().steps[1].error_type == error_type


def test_failed_overrides_the_rule(project):
    judge = tool(name="t", failed=lambda result: result == "nope")(lambda result: result)
    with record(tier="public"):
        judge("Error budget is fine")
        judge("nope")
    assert [step.status for step in project.read().steps[1:]] == ["ok", "error"]


@dataclasses.dataclass(frozen=True)
class Point:
    x: Decimal
    tags: tuple


class Person(pydantic.BaseModel):
    born: dt.date
    home: Point


class Colour(enum.Enum):
    RED = "red"


Pair = namedtuple("Pair", "left right")
POINT = Point(Decimal("1.10"), (1, b"\xff"))
VALUES = [
    "\ud800",
    "\ud83d\ude00",
    "a\0b",
    2**64 + 1,
    -(10**5000),
    -0.0,
    math.inf,
    b"\0\xff",
    (1, [2, (3,)]),
    {(1, 2): {3}, None: frozenset("a"), 4: True},
    dt.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
    dt.timedelta(days=-1, microseconds=3),
    uuid.UUID(int=7),
    Path("a/b"),
    Counter("aab"),
    Person(born=dt.date(1990, 1, 2), home=POINT),
    Colour.RED,
    Pair(1, POINT),
    "x" * 20_000_000,
]


def test_values_come_back_unchanged_from_the_journal_and_from_parquet(project):
    with record(tier="restricted"):
        for value in [*VALUES, math.nan]:
            echo(value)
    for _ in ("journal", "parquet"):
        recording = project.read()
        *found, nan = [revive(step.output) for step in recording.steps[1:]]
        assert [
            index
            for index, pair in enumerate(zip(found, VALUES, strict=True))
            if pair[0] != pair[1] or type(pair[0]) is not type(pair[1])
        ] == []
        assert math.isnan(nan)
        assert not recording.run.incomplete
        project.cli("compact")
    assert project.cli("show", "last", "--json").json["steps"][1]["output"] == "\ud800"
    assert "\\ud800" in project.cli("show", "last").out
    assert project.cli("show", "last", "--as", "internal", "--json").json["masked"]


def test_a_value_that_cannot_be_stored_warns_and_marks_the_run(project, caplog):
    loop = []
    loop.append(loop)
    with record(tier="public"):
        assert echo(sys.stdin) is sys.stdin
        echo({"kept": 1, "loop": loop})
    recording = project.read()
    assert recording.run.incomplete
    assert recording.steps[2].output["kept"] == 1
    assert "cannot be stored" in caplog.text


def test_a_killed_run_shows_the_step_that_was_running(project):
    project.write(
        "dies.py",
        """
        import os
        from tracemask.recorder import record, tool
        with record("doomed", tier="public"):
            tool(name="fine")(lambda: 1)()
            tool(name="fatal")(lambda: os.kill(os.getpid(), 9))()
    """,
    )
    project.python("dies.py", status=-9)
    assert [row[2:] for row in tree(project)] == [("doomed", "unfinished"), ("fine", "ok"), ("fatal", "unfinished")]
