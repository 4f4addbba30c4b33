import pytest

from support.bugs import BUGS, secrets
from support.leaks import unpacked


@pytest.mark.parametrize("name", BUGS)
def test_an_ordinary_data_bug_is_reproduced_on_its_twin(project, name):
    BUGS[name]().set_up(project)
    assert project.read().failures()

    done = project.cli("replay", "last", "--as", "internal", "--json", status=None)
    project.cli("twin", "last", "--as", "internal", "-o", "twin.tmbundle", status=None)

    assert (done.json["verdict"], done.json["masked"]) == ("reproduced", True), done.json["reason"]
    assert [step["name"] for step in done.json["steps"] if step["verdict"] and step["executed"]] == ["work"]
    shown = b"\n".join([done.text.encode(), *unpacked((project.folder / "twin.tmbundle").read_bytes())]).lower()
    # Among tens of thousands of mock ids, some seven digits equal an original's by chance. The whole id does not.
    looked_for = [f"CU-{secret}" if secret.isdigit() and len(shown) > 1e6 else secret for secret in secrets()]
    assert [secret for secret in looked_for if secret.lower().encode() in shown] == []
