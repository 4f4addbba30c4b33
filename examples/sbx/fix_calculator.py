"""Has the real Codex or OpenCode CLI fix a calculator, through sbx-agents and the recording proxy.

    python fix_calculator.py codex|opencode [--resume SESSION]

The model is a script on loopback, so no key is needed. The CLI must be on the PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from sbx_agents import Agent, CommandResult, RunArtifacts, RunConfig, Runner
from sbx_agents.backends import Codex, OpenCode
from sbx_agents.sandboxes.base import SandboxSession

from tracemask.recorder.integrations.sbx import GatedSandbox
from tracemask.recorder.testing import ScriptedModel, calls
from tracemask.schemas import TracemaskError

HERE = Path(__file__).parent
TESTS = "python3 -B -m unittest -q check_calc"
PATCH = """apply_patch <<'END'
*** Begin Patch
*** Update File: calc.py
@@
-    return a - b
+    return a + b
*** End Patch
END"""

# No telemetry, update checks, sharing, or downloads of model lists and plugins.
CODEX = Codex(
    model="scripted",
    model_provider="scripted",
    approval_policy="never",
    sandbox_mode="workspace-write",
    web_search="disabled",
    features={"plugins": False, "apps": False},
    extra_config={
        "model_providers": {"scripted": {"name": "scripted"}},
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "otel": {"metrics_exporter": "none"},
        "check_for_update_on_startup": False,
    },
)
OPENCODE = OpenCode(
    model="scripted/scripted",
    provider={"scripted": {"npm": "@ai-sdk/openai-compatible", "models": {"scripted": {}}}},
    enabled_providers=["scripted"],
    autoupdate=False,
    share="disabled",
)
QUIET = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_PURE": "1",
    "npm_config_offline": "true",
}


class LocalSandbox:
    """Runs the CLI on this machine and confines nothing. Use DockerSandbox with a real model."""

    id, name = "local", None

    def __init__(self, workspace):
        self.workspace = workspace

    def prepare(self, agent, run_config):
        return SandboxSession(workspace=self.workspace)

    def run(self, session, command):
        done = subprocess.run(
            command,
            cwd=session.workspace,
            env={"PATH": os.environ["PATH"], "HOME": str(Path.home()), **QUIET},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return CommandResult(stdout=done.stdout, stderr=done.stderr, returncode=done.returncode, command=command)

    def collect(self, session):
        return RunArtifacts()

    def cleanup(self, session):
        pass


def script(cli, resumed):
    def shell(command):
        return calls("exec_command", cmd=command) if cli == "codex" else calls("bash", command=command)

    edit = shell(PATCH) if cli == "codex" else calls("edit", filePath="calc.py", oldString="a - b", newString="a + b")
    fixing = [shell("cat calc.py accounts.csv"), shell(TESTS), edit, shell(TESTS), "Fixed add(); the tests pass."]
    turns = iter([shell(TESTS), "They still pass."] if resumed else fixing)

    def reply(messages):
        # OpenCode also asks for a title, in a call that its events do not report.
        return "Fix the calculator" if "title generator" in str(messages[0]) else next(turns, "Done.")

    return reply


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cli", choices=["codex", "opencode"])
    parser.add_argument("--resume", metavar="SESSION", help="continue a session that an earlier run printed")
    options = parser.parse_args()
    if not shutil.which(options.cli):
        sys.exit(f"{options.cli} is not on the PATH. See docs/sbx-agents.md for how to install it.")

    with ScriptedModel(script(options.cli, options.resume)) as model:
        sandbox = GatedSandbox(LocalSandbox(HERE / "calculator"), manifest=HERE / "manifest.toml", upstream=model.url)
        result = Runner.run_sync(
            Agent(name="fixer", backend=CODEX if options.cli == "codex" else OPENCODE),
            sandbox=sandbox,
            prompt="Run the tests again." if options.resume else "Fix the failing tests.",
            run_config=RunConfig(resume_session_id=options.resume),
        )
    print(result.output + result.diff)
    print(f"Run {result.metadata['tracemask']['run_id'][:8]}, session {result.thread_id or result.session_id}")
    return result.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TracemaskError as error:
        sys.exit(str(error))
