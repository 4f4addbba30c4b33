"""Runs to publish, and the notes made of them."""

import json
import subprocess
import sys

import openai

from tracemask.recorder import record, tool
from tracemask.recorder.testing import ScriptedModel

FORMS = ("note.html", "note.md", "note.json")


def ask(prompt, reply="Four.", tier="public", **parameters):
    """Record one model call with the real client. Returns the run's id."""
    with ScriptedModel([reply]) as model, record("probe", tier=tier) as run:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        client_of(model).chat.completions.create(model="gpt-4o-mini", messages=messages, **parameters)
    return run.id


def client_of(model):
    return openai.OpenAI(base_url=f"{model.url}/v1")


@tool
def python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def publish(project, *arguments, to="out"):
    project.cli("note", *arguments, "-o", to)
    return project.folder / to


def document(folder):
    return json.loads((folder / "note.json").read_bytes())


def pages(folder):
    return [(folder / name).read_text() for name in FORMS[:2]]
