"""The provider in docs/extending.md, added as one module and nothing else."""

import json
import re
import sys

import httpx2
import pytest

from support.project import CHECKOUT
from tracemask.recorder import providers, record
from tracemask.recorder.proxy import Proxy, serving
from tracemask.recorder.testing import ScriptedModel
from tracemask.schemas import text_of

TALK = {"talk": [{"says": "Hello"}]}


@pytest.fixture(autouse=True)
def parrot(tmp_path, monkeypatch):
    section = (CHECKOUT / "docs/extending.md").read_text().partition("## Adding a model provider")[2]
    (folder := tmp_path / "providers").mkdir()
    (folder / "_parrot.py").write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(folder)])
    providers.apis.cache_clear()
    yield
    providers.apis.cache_clear()
    sys.modules.pop(f"{providers.__name__}._parrot", None)


def model_step(project):
    [step] = [step for step in project.read().steps if step.kind == "model"]
    return step


def facts(step):
    return step.provider, step.model, step.input_tokens, step.output_tokens, text_of(step.input), text_of(step.output)


@pytest.mark.parametrize("path", ["/birds/polly", "/birds/polly/live"])
def test_a_call_is_recorded_and_its_reply_rebuilt(project, path):
    with ScriptedModel(["Cracker"]) as model, record("talk"):
        reply = httpx2.post(model.url + path, json=TALK)
    step = model_step(project)
    assert facts(step) == ("parrot", "polly", 209, 358, "Hello", "Cracker")
    assert (step.request_id, step.partial) == ("req_scripted_1", False)
    del step.meta["wire"]
    rebuilt = providers.answer_for(step, providers.api_at(path, TALK), path.endswith("live"))
    assert rebuilt.headers == {"x-parrot-id": "req_scripted_1", "content-type": reply.headers["content-type"]}
    assert rebuilt.body == reply.content.replace(b'"bird": null', b'"bird": "polly"')


def test_the_proxy_records_its_stream(project):
    with ScriptedModel(["Cracker"]) as model, serving(Proxy(model.url)) as url:
        assert len(httpx2.post(f"{url}/birds/polly/live", json=TALK).text.splitlines()) == 2
    assert facts(model_step(project)) == ("parrot", "polly", 209, 358, "Hello", "Cracker")


def test_its_transcript_is_imported(project):
    transcript = [{"says": "Hello"}, {"bird": "polly", "squawk": "Cracker", "heard": 3, "spoken": 2}]
    project.cli("import", project.write("talk.json", json.dumps(transcript)))
    assert project.read().run.origin == "parrot"
    assert facts(model_step(project)) == ("parrot", "polly", 3, 2, "Hello", "Cracker")
