"""The example, as its page runs it."""

import shutil

from support.deepagents import EXAMPLE, named, needs_bubblewrap, outline
from support.leaks import files_holding, holds

pytestmark = needs_bubblewrap
SECRET = "HF-7731-QX-90412"


def test_the_example_is_recorded_sealed_and_replayed_masked(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    assert "the tests pass" in project.python("run.py").out

    run = project.read()
    assert outline(run) == [
        (1, "tool", "ls"),
        (2, "sandbox", "create_sandbox"),
        (2, "sandbox", "upload"),
        (1, "tool", "execute"),
        (1, "tool", "task"),
        (2, "agent", "general-purpose"),
        (3, "tool", "glob"),
        (3, "tool", "grep"),
        (3, "tool", "read_file"),
        (1, "tool", "edit_file"),
        (1, "tool", "execute"),
        (1, "tool", "write_file"),
        (1, "sandbox", "collect"),
        (1, "sandbox", "kill_sandbox"),
    ]
    assert [(step.status, step.exit_code) for step in named(run, "execute")] == [("error", 1), ("ok", 0)]
    assert run.run.failed_steps == 1
    assert [step.request_id for step in run.steps if step.kind == "model"] == [
        f"req_scripted_{n + 1}" for n in range(11)
    ]
    usage = run.run.input_tokens, run.run.output_tokens, run.run.cached_tokens, run.run.reasoning_tokens
    assert usage == (11 * 209, 11 * 358, 11 * 64, 11 * 166)
    assert {file.path: file.tier for file in run.artifacts} == {
        "outputs/calculator.py": "restricted",
        "outputs/report.md": "restricted",
    }
    assert b"a + b" in run.artifacts[0].read()
    assert SECRET in named(run, "read_file")[0].output

    # Both servers have stopped by now, so the replay has nothing to reach.
    replay = project.cli("replay", "last", "--as", "internal", "--json")
    assert (replay.json["verdict"], replay.json["masked"]) == ("played", True)
    assert [step["name"] for step in replay.json["steps"] if step["executed"]] == [
        "fix_calculator",
        "task",
        "general-purpose",
    ]
    assert not holds(replay.text, SECRET)
    assert not holds(replay.text, "Harbourfront")
    assert files_holding(SECRET, project.home, project.temp, project.store) == []
    assert files_holding(SECRET, project.folder / "data") != []
