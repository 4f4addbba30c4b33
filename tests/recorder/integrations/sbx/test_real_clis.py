"""The example, with the real programs. Skipped unless they are on the PATH: see docs/sbx-agents.md."""

import shutil

import pytest

from support.leaks import files_holding, holds
from support.project import CHECKOUT

EXAMPLE = CHECKOUT / "examples/sbx/fix_calculator.py"
MARKER = "Rahmawati-Okonkwo"


@pytest.mark.parametrize(("cli", "model_calls"), [("codex", 5), ("opencode", 6)])
def test_the_real_cli_fixes_the_calculator_and_resumes(project, cli, model_calls):
    if not shutil.which(cli):
        pytest.skip(f"{cli} is not installed")
    session = project.python(EXAMPLE, cli).out.split()[-1]
    first = project.read()
    tools = [step for step in first.steps[2:] if step.kind == "tool"]
    assert [step.status for step in tools] == ["ok", "error", "ok", "ok"] and MARKER in tools[0].output
    assert first.run.total_tokens == model_calls * 567
    assert len({step.request_id for step in first.steps if step.request_id}) == model_calls
    assert [(artifact.path, artifact.tier) for artifact in first.artifacts] == [("workspace/calc.py", "restricted")]
    replay = project.cli("replay", "last", "--as", "internal", "--json")
    assert (replay.json["verdict"], replay.json["masked"]) == ("played", True) and not holds(replay.text, MARKER)

    project.python(EXAMPLE, cli, "--resume", session)
    second = project.read().run
    assert (second.session_id, second.total_tokens, second.failed_steps) == (first.run.session_id, 2 * 567, 0)
    assert files_holding(MARKER, project.home, project.temp, project.store) == []
