"""A credential that is written in the code stays out of bundles. All of those here are made up."""

import os

import pytest

from support.leaks import files_holding
from tracemask.recorder.credentials import credential_spans
from tracemask.recorder.testing import ScriptedModel

SECRETS = {
    "key": "sk-proj-Marker0AlphaBravoCharlie1",
    "bearer": "Marker1DeltaEchoFoxtrot2",
    "url": "Marker2Golf",
    "inline": "ghp_Marker3HotelIndiaJulietKiloLimaMike",
    "line_1": "Marker4" + "NovemberOscar" * 4 + "Papa0",
    "line_2": "Marker5Q==",
    "prompt": "Marker6RomeoSierraTango3",
}
AGENT = """
    from pathlib import Path
    import openai
    from tracemask.recorder import agent, tool, workspace

    KEY = "{key}"
    BILLING = "{bearer}"
    DATABASE = "postgres://app:{url}@db.example.com/bills"
    PEM = "-----BEGIN PRIVATE KEY-----\\n{line_1}\\n{line_2}\\n-----END PRIVATE KEY-----"

    def pick(rows, _):
        return rows[len(rows)]

    @tool(rerun=True)
    def charge(headers, database, pem, session):
        return pick((workspace() / "bills.csv").read_text().splitlines(), "{inline}")

    @agent(manifest="manifest.toml")
    def main(session):
        prompt = Path(__file__).with_name("prompt.txt").read_text() + " Use " + KEY
        openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[dict(role="system", content=prompt)])
        charge(dict(Authorization="Bearer " + BILLING), DATABASE, PEM, "Bearer " + session)

    if __name__ == "__main__":
        import os
        main(os.environ["SESSION"])
""".format(**SECRETS)
FIXED = AGENT.replace("rows[len(rows)]", "rows[-1]")


@pytest.fixture
def failed(project):
    project.write("agent.py", AGENT)
    project.write("prompt.txt", f"You send bills. The API key is {SECRETS['prompt']}.")
    project.write("data/bills.csv", "name\nWilhelmina\n")
    manifest = project.manifest({"bills.csv": "restricted"})
    manifest.write_text('code = ["prompt.txt"]\n' + manifest.read_text())
    with ScriptedModel(["Done."]) as model:
        variables = {"OPENAI_BASE_URL": f"{model.url}/v1", "SESSION": "a1b2c3d4e5f6a7b8c9d0"}
        project.python("agent.py", status=1, env=os.environ | variables)
    return project


def found_in(folder):
    return [name for name, secret in SECRETS.items() if files_holding(secret, folder)]


def test_credentials_are_cut_and_the_verdicts_stay(failed):
    said = failed.cli("twin", "last", "--as", "public", "-o", "out/f.tmbundle").err
    stored = failed.cli("show", "last", "--as", "public", "--json").out
    assert [name for name, secret in SECRETS.items() if secret not in stored] == []
    assert "7 credentials were cut from the bundle. A replay takes them from the code." in said
    assert found_in(failed.folder / "out") == []
    result = failed.cli("replay", "out/f.tmbundle", "--json").json
    assert (result["verdict"], result["first_difference"]) == ("reproduced", None)

    failed.cli("regress", "last")
    assert found_in(failed.folder / "tests") == []
    failed.write("agent.py", FIXED.replace(SECRETS["bearer"], "Rotated7UniformVictor4"))
    assert failed.cli("replay", "out/f.tmbundle", "--json").json["verdict"] == "fixed"


def test_credentials_are_cut_without_the_code_too(failed):
    failed.cli("twin", "last", "--as", "public")
    os.remove("agent.py")
    assert "could not be found in the code" in failed.cli("twin", "last", "--as", "public", "-o", "out/f.tmbundle").err
    assert found_in(failed.folder / "out") == []


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("x-api-key: 0a1b2c3d4e5f6a7b", "0a1b2c3d4e5f6a7b"),
        ('TOKEN: str = "0a1b2c3d4e5f6a7b"', "0a1b2c3d4e5f6a7b"),
        ("https://example.com/v1?access_token=0a1b2c3d4e5f6a7b&page=2", "0a1b2c3d4e5f6a7b"),
        ('{"password": "opensesame"}', "opensesame"),
        ("Server=db;Pwd=hunter2!x;", "hunter2!x"),
        ("redis://:p@ss$word@cache:6379/0", "p@ss$word"),
        ("Authorization: Basic YWxhZGRpbjpvcGVuc2VzYW1l", "YWxhZGRpbjpvcGVuc2VzYW1l"),
        ("Send Bearer abc.DEF-123.", "abc.DEF-123"),
        ('f"postgres://app:{password}@db/bills"', None),
        ('api_key = os.environ["OPENAI_API_KEY"]', None),
        ("token = base64_encode_value(text)", None),
        ("The bearer of this letter needs Basic understanding of risk-assessment-procedures-2024.", None),
        ("http://localhost:8080/users/ana@example.com", None),
    ],
)
def test_what_looks_like_a_credential(text, secret):
    assert [text[start:end] for start, end in credential_spans(text)] == [secret] * bool(secret)
