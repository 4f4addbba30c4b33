"""Records the agent against a scripted model and a stand-in for OpenSandbox's server, both on loopback."""

import os

from calculator_agent import fix_calculator
from stand_in import StandIn

from tracemask.recorder.testing import ScriptedModel, Turn, calls

TEST = "python3 -B -m unittest check_calculator"
SCRIPT: list[Turn] = [
    calls("ls", path="/workspace"),
    calls("execute", command=TEST),
    calls("task", subagent_type="general-purpose", description="Find out why test_add fails."),
    # The subagent's turns.
    calls("glob", pattern="*.py", path="/workspace"),
    calls("grep", pattern="def add", path="/workspace"),
    calls("read_file", file_path="/workspace/calculator.py"),
    "add subtracts its arguments.",
    calls("edit_file", file_path="/workspace/calculator.py", old_string="a - b", new_string="a + b"),
    calls("execute", command=f"{TEST} && cp calculator.py /outputs/"),
    calls("write_file", file_path="/outputs/report.md", content="add subtracted. It now adds, and the tests pass.\n"),
    "I fixed add, and the tests pass.",
]

if __name__ == "__main__":
    with ScriptedModel(SCRIPT) as model, StandIn() as server:
        os.environ.update(
            OPENAI_BASE_URL=f"{model.url}/v1",
            OPENAI_API_KEY="not-needed",
            OPEN_SANDBOX_DOMAIN=server.domain,
            OPEN_SANDBOX_API_KEY="not-needed",
            OPENSANDBOX_DISABLE_METRICS="1",
            LANGSMITH_TRACING="false",
            LANGSMITH_TRACING_V2="false",
        )
        print(fix_calculator("The tests in /workspace fail. Fix the code."))
