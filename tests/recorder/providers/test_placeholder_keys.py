import openai
import pytest

from tracemask.recorder import record
from tracemask.recorder.testing import ScriptedModel


def test_a_word_used_as_a_key_is_cut_only_from_errors(project):
    with ScriptedModel(["A scripted reply", 401]) as model, record():
        client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="scripted")
        client.responses.create(model="m", input="Hello")
        with pytest.raises(openai.AuthenticationError):
            client.responses.create(model="m", input="Hello")
    _, answered, refused = project.read().steps
    assert (answered.request_id, "A scripted reply" in str(answered.output)) == ("req_scripted_1", True)
    assert refused.error.message == "a credential-removed error"
