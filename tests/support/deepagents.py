"""Runs LangChain agents against the scripted model and the example's stand-in for OpenSandbox's server."""

import contextlib
import importlib.util
import shutil
import sys

import pytest

from support.project import CHECKOUT
from tracemask.recorder.testing import ScriptedModel

EXAMPLE = CHECKOUT / "examples" / "deepagents"
MARKER = "ZEBRAQUARTZ-77315-MARKER"

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="the stand-in runs commands under bubblewrap")


def load(path, monkeypatch):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def scripted(project, script):
    with ScriptedModel(script) as model:
        project.monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        project.monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        yield model


def module(project, source):
    return load(project.write("under_test.py", source), project.monkeypatch)


def restricted_mount(project, content=f"name,amount\n{MARKER},12\n", retention="30d"):
    project.write("data/ledger.csv", content)
    manifest = project.manifest({"ledger.csv": "restricted"})
    manifest.write_text(manifest.read_text().replace('"30d"', f'"{retention}"'))
    return manifest


def outline(recording):
    return [(depth, step.kind, step.name) for depth, step in recording.tree() if step.kind != "model"][1:]


def named(recording, name):
    return [step for step in recording.steps if step.name == name]
