"""A deep agent that fixes a calculator in an OpenSandbox sandbox. `run.py` starts it with no account or Docker."""

from deepagents import create_deep_agent
from langchain_openai import ChatOpenAI

from tracemask.recorder import agent
from tracemask.recorder.integrations.opensandbox import OpenSandboxBackend


@agent(manifest="manifest.toml")
def fix_calculator(task: str) -> str:
    with OpenSandboxBackend("python:3.12-slim") as backend:
        graph = create_deep_agent(model=ChatOpenAI(model="gpt-4.1-mini"), backend=backend)
        return str(graph.invoke({"messages": [{"role": "user", "content": task}]})["messages"][-1].text)
