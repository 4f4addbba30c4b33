import copy
import json
import re

import pytest

from support.leaks import holds
from support.mocks import draw, everything, file, model, tool
from tracemask.recorder.seam._failures import describe_error as describe
from tracemask.schemas._messages import call_part, message, other_part, response_part, text_of, text_part
from tracemask.schemas._recording import ROOT_ALIAS
from tracemask.schemas._steps import Failure, Step
from tracemask.schemas._values import Instance

SCHEMA = {
    "type": "object",
    "properties": {
        "hba1c": {"type": "integer", "minimum": 40, "maximum": 45},
        "ward": {"$ref": "#/$defs/Ward"},
        "name": {"type": "string", "description": "Such as Wilhelmina"},
        "urgent": {"type": "boolean"},
    },
    "$defs": {"Ward": {"enum": ["north", "south"]}},
}
TOOLS = [{"name": "admit", "description": "Admits to oncology", "parameters": SCHEMA}]
CODE = 'Ward = Literal["north", "south"]'


def conversation():
    arguments = {"hba1c": 44, "ward": "north", "name": "Ana Lim", "urgent": True}
    result = {"amount": 1234.5, "valid": False, "note": "She was seen by the night nurse on her round."}
    asked, call = (
        message("user", "Admit Ana Lim"),
        message("assistant", call_part("call_1", "admit", json.dumps(arguments))),
    )
    answer = message("tool", response_part("call_1", json.dumps(result)))
    return [
        model([asked], call, tools=TOOLS, parameters={"temperature": 0.2, "user": "Oyelaran"}),
        tool("admit", arguments, result),
        model([asked, copy.deepcopy(call), answer], message("assistant", "I asked admit to confirm her diabetes.")),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_a_value_shows_one_mock_along_the_conversation_and_fits_the_schema(seed):
    first, step, second = draw(*conversation(), code=CODE, seed=seed).twin().steps
    call = first.output["messages"][0]["parts"][0]
    response = second.input["messages"][2]["parts"][0]
    assert json.loads(call["arguments"]) == step.input and second.input["messages"][1] == first.output["messages"][0]
    assert json.loads(response["response"]) == step.output and response["id"] == call["id"]
    assert call["name"] == "admit" and 40 <= step.input["hba1c"] <= 45 and step.input["ward"] in ("north", "south")
    assert first.input["parameters"]["temperature"] == 0.2
    assert not re.search("Wilhelmina|oncology|Oyelaran|Ana Lim", str(first.input))


def test_an_enum_that_the_code_does_not_spell_out_is_masked_in_the_schema_too():
    first, step, _ = draw(*conversation()).twin().steps
    members = first.input["tools"][0]["parameters"]["$defs"]["Ward"]["enum"]
    assert step.input["ward"] in members and not {"north", "south"} & set(members)


@pytest.mark.parametrize(
    ("mode", "pattern"),
    [
        ("outline", r"I asked admit to confirm (?!her )\w+ (?!diabetes)\w+\."),
        ("intact", r"I asked admit to confirm (?!her )\w+ diabetes\."),
        ("none", r"(?!I )\w+ (?!asked)\w+ (?!admit)\w+ \w+ (?!confirm)\w+ \w+ (?!diabetes)\w+\."),
    ],
)
def test_replies_follow_the_policy(mode, pattern):
    assert re.fullmatch(pattern, text_of(draw(*conversation(), reasoning=mode).twin().steps[2].output))


def test_intact_replaces_what_any_mount_holds():
    steps = [model([], message("assistant", "Evidently Oyelaran owes 1234."))]
    twin = draw(*steps, file("t.csv", "id,name\n1,Oyelaran\n"), reasoning="intact").twin()
    assert re.fullmatch(r"Evidently (?!Oyelaran)\w+ owes (?!1234)\d+\.", text_of(twin.steps[0].output))


@pytest.mark.parametrize(
    ("script", "pattern"),
    [
        ("grep -i 'cat' patients.csv | wc -l", r"grep -i '(?!cat)\w+' (?!patients)\w+\.csv \| wc -l"),
        (
            "SELECT hba1c FROM oncology WHERE who = 'Lim'",
            r"SELECT (?!hba1c)\w+ FROM (?!oncology)\w+ WHERE \w+ = '(?!Lim)\w+'",
        ),
    ],
)
def test_a_models_script_keeps_its_keywords_and_is_marked_unless_it_is_sql(script, pattern):
    call = message("assistant", call_part("c", "shell", json.dumps({"command": script})))
    twin = draw(model([], call), tool("shell", {"command": script}), tool("own", {"command": "ls -l"})).twin()
    assert re.fullmatch(pattern, twin.steps[1].input["command"])
    assert twin.twin.scripted == ([] if script.startswith("SELECT") else ["s1"])


def test_an_apis_own_call_keeps_its_form_and_is_marked():
    operation = {"type": "update_file", "path": "a.py", "diff": "@@\n-x = 1\n+Oyelaran = 2\n"}
    call = message("assistant", other_part({"type": "apply_patch_call", "status": "completed", "operation": operation}))
    twin = draw(model([], call), tool("apply_patch", operation)).twin()
    item = twin.steps[0].output["messages"][0]["parts"][0]["content"]
    assert (item["type"], item["status"], item["operation"]["type"]) == ("apply_patch_call", "completed", "update_file")
    assert "Oyelaran" not in item["operation"]["diff"] and twin.twin.scripted == ["s1"]


def raised(source):
    try:
        exec(compile(source, "agent.py", "exec"), {})
    except Exception as error:
        failure = describe(error, None)
    failure.frames = failure.frames[1:]
    return failure


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("float('12,' + '50')", r"could not convert string to float: '\d\d,\d\d'"),
        ("x = 'Oyelaran'\nraise ValueError(f'no cover for {x} here')", r"no cover for (?!Oyelaran)\w+ here"),
        ("def f():\n    return 'very ill'\nraise ValueError(f())", r"(?!very)\w+ (?!ill)\w+"),
        ("{}['hba1c']", "'hba1c'"),
        ("{}['Oyelaran'.upper()]", r"'(?!OYELARAN)[A-Z]+'"),
        ("None + 1", r"unsupported operand type\(s\) for \+: 'NoneType' and 'int'"),
        ("open('Oyelaran' + '.pdf')", r"\[Errno 2\] No such file or directory: '(?!Oyelaran)\w+\.pdf'"),
        ("import time\ntime.strptime('soon', '%d %b')", r"time data '(?!soon)\w+' does not match format '%d %b'"),
        (
            "import ipaddress\nipaddress.ip_address('Lim')",
            r"'(?!Lim)\w+' does not appear to be an IPv4 or IPv6 address",
        ),
        ("b'Oyelaran\\xfc'.decode()", r"'utf-8' codec can't decode byte 0xe9 in position \d: invalid start byte"),
    ],
)
def test_an_errors_fixed_wording_stays(source, pattern):
    failure = raised(source)
    mock = draw(tool(error=failure), code=source).twin().steps[0].error
    assert re.fullmatch(pattern, mock.message)
    assert (mock.type, mock.function, mock.bases) == (failure.type, failure.function, failure.bases)
    assert "Oyelaran" not in str([mock.args, mock.attributes])


def test_a_returned_error_is_still_one_in_the_next_prompt():
    text = "Error: no seats on HAT229"
    steps = [
        tool(output=text, error=Failure(type="ErrorResult", message=text)),
        model([message("tool", response_part("c", text))]),
    ]
    step, after = draw(*steps, code="def f(n):\n    return f'Error: no seats on {n}'").twin().steps
    assert re.fullmatch(r"Error: no seats on (?!HAT229)\w{6}", step.output)
    assert step.output == step.error.message == after.input["messages"][0]["parts"][0]["response"]


def test_file_names_are_masked_as_they_are_in_values():
    root = "/tmp/run-x1y2"
    made = ["outputs/Oyelaran/visit_17.pdf", "workspace/cache.json"]
    step = tool(output=[f"{root}/{path}" for path in made] + [f"{root}/workspace/in put.csv"])
    files = [file(path, "", role="change") for path in made]
    twin = draw(step, *files, file("in put.csv", ""), code="open('cache.json')", root=root).twin()
    assert twin.steps[0].output == [f"{ROOT_ALIAS}/{f.path}" for f in twin.files]
    assert re.fullmatch(r"outputs/(?!Oyelaran)\w+/(?!visit)\w+\.pdf", twin.files[0].path)
    assert twin.files[1].path == "workspace/cache.json"


def test_a_scripts_input_is_where_its_masked_arguments_point():
    root = Step(step_id="", kind="agent", name="job", input={"args": ["--input", "oncology/t.csv", "--ward=north"]})
    table = file("t.csv", "", meta={"beside_code": ["oncology/t.csv"], "size": 0})
    twin = draw(root, table, code="p.add_argument('--input'); p.add_argument('--ward')").twin()
    option, path, other = twin.steps[0].input["args"]
    assert twin.files[0].meta == {"beside_code": [path]} and "oncology" not in path
    assert option == "--input" and re.fullmatch(r"--ward=(?!north)\w+", other)


@pytest.mark.parametrize(
    "marker", ["Zyxwvutsrqponm", "MARKER-7f3a9c-ZQ", "marker_secret_value", "9081726354091827", "Ωμέγαμυστικό"]
)
def test_a_marker_survives_nowhere(marker):
    frames = [
        ["<string>", 1, marker, marker],
        [f"/data/{marker}.py", 2, marker, marker],
        ["agent.py", 1, marker, marker],
    ]
    failure = Failure(type="E", message=f"bad {marker}", args=[marker], attributes={marker: marker}, frames=frames)
    failure.function, failure.cause = marker, Failure(type="KeyError", message=repr(marker), args=[marker])
    values = [
        marker.encode(),
        {marker: marker},
        json.dumps({marker: [json.dumps({"a": marker})]}),
        {marker},
        f"a,b\n{marker},1\n",
    ]
    values += [
        Instance("dataclass", "m", "C", {"name": marker}),
        f"https://{marker}.com/{marker}",
        f"{marker}@{marker}.org",
    ]
    parts = [text_part(marker, "reasoning"), text_part(f"```sql\nSELECT {marker}\n```"), other_part({"type": marker})]
    parts += [call_part(marker, marker, f'{{"{marker}": "{marker}'), call_part("c", "t", marker) | {"custom": True}]
    schema = {"enum": [marker], "const": marker, "default": marker, "pattern": marker, "title": marker, marker: 1}
    asked = model(
        [message(marker, marker), message("system", f"Read {marker} now")],
        message("assistant", *parts) | {"name": marker},
        tools=[{"name": "t", "description": marker, "parameters": schema}],
        parameters={"stop": [marker], marker: 1, "temperature": marker},
        output_schema=schema,
    )
    asked.meta = {"wire": {"headers": {"x": marker}}, "prompt_sha256": marker, "span_name": marker, "call_id": marker}
    files = [file(f"outputs/{marker}.{marker}", marker, role="artifact", sha256=marker, meta={"x": marker})]
    files += [
        file(name, f"{marker},id\n{marker},1\n", source=marker) for name in ("a.csv", "a.json", "a.txt", "a.xlsx")
    ]
    steps = [asked, tool(input={marker: values, "command": f"echo --{marker} -{marker}"}, output=values, error=failure)]
    before = copy.deepcopy(steps)
    mocks = draw(*steps, *files, code="x = 1", meta={marker: marker}, root=f"/tmp/{marker}")
    assert not holds(everything(mocks.twin()), marker)
    assert not holds(repr(mocks.cells), marker)
    assert [(s.input, s.output, s.error) for s in steps] == [(s.input, s.output, s.error) for s in before]
