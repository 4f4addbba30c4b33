"""Recordings built by hand, and their first draws."""

import csv
import io
import random
import textwrap

from tracemask.replay.mocks.drawing import Draw, Layout, SurveyedRun
from tracemask.replay.mocks.values import Known, Pen, own_form
from tracemask.schemas._policy import Policy
from tracemask.schemas._recording import Recording
from tracemask.schemas._steps import File, RunSkeleton, Step
from tracemask.schemas._values import pack


def file(name, content, role="mount", tier="restricted", piece=1 << 20, **fields):
    data = content.encode() if isinstance(content, str) else content
    return File(
        file_id=name,
        role=role,
        name=name if role == "mount" else None,
        path=f"workspace/{name}" if role == "mount" else name,
        tier=tier,
        size=1 << len(data).bit_length(),
        chunks=lambda: (data[at : at + piece] for at in range(0, len(data), piece)),
        **fields,
    )


def tool(name="look_up", input=None, output=None, error=None, **fields):
    status = "error" if error else "ok"
    return Step(step_id="", kind="tool", name=name, status=status, input=input, output=output, error=error, **fields)


def model(prompt, *reply, **request):
    output = {"messages": list(reply), "finish_reason": "stop"}
    return Step(step_id="", kind="model", name="gpt", status="ok", input={"messages": prompt, **request}, output=output)


def draw(*items, code=None, seed=0, reasoning="outline", **fields):
    steps, files = [i for i in items if isinstance(i, Step)], [i for i in items if isinstance(i, File)]
    for number, step in enumerate(steps):
        step.step_id = f"s{number}"
    if code:
        files.append(file("code", pack({"agent.py": textwrap.dedent(code).encode()}), role="code"))
    run = Recording(run=RunSkeleton(run_id="r", tier="restricted"), view="real", steps=steps, files=files, **fields)
    policy = Policy(tier={"restricted": {"reasoning": reasoning}})
    return Draw(SurveyedRun(run, bytes([seed]), "internal", policy), Layout(failure_as_it_is=True))


def masked(value, **options):
    """The mock of a tool's result."""
    return draw(tool(output=value), **options).twin().steps[0].output


def as_culprit(value, seed=0):
    """The mock of a value whose own format matters."""
    return own_form(value).draw(Pen(Known(), random.Random(seed), remember=False))


def masked_file(name, content, **options):
    return draw(file(name, content), **options).twin().files[0].read()


def rows(data, encoding="utf-8", **dialect):
    return list(csv.reader(io.StringIO(data.decode(encoding), newline=""), **dialect))


def everything(twin):
    """All that a twin holds, as bytes to search."""
    steps = [[s.input, s.output, s.meta, s.error and s.error.stored()] for s in twin.steps]
    files = [[f.path, f.source, f.sha256, f.meta, f.read()] for f in twin.files]
    return pack([steps, files, twin.meta, twin.root]) + repr(twin).encode()
