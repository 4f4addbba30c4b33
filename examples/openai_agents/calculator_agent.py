"""A sandbox agent that fixes a calculator and then totals some invoices. `run.py` starts it with no account."""

import csv

from agents import RunConfig, Runner, function_tool
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient

from tracemask.recorder import agent, tool, workspace
from tracemask.recorder.integrations.openai_agents import sandbox_manifest


@function_tool
@tool(rerun=True)
def invoice_total() -> float:
    """Add up the invoices."""
    with open(workspace() / "invoices.csv", newline="") as file:
        # The bug to replay: an amount can have a thousands separator.
        return sum(float(row["amount"]) for row in csv.DictReader(file))


engineer = SandboxAgent(name="Engineer", model="gpt-5.1", instructions="Test what you change.", tools=[invoice_total])


@agent(manifest="manifest.toml")
async def fix_calculator(task: str) -> str:
    client = UnixLocalSandboxClient(inherit_host_environment=False)
    sandbox = SandboxRunConfig(client=client, manifest=sandbox_manifest())
    result = await Runner.run(engineer, task, run_config=RunConfig(sandbox=sandbox))
    return str(result.final_output)
