"""Writes the demo's project and records its runs."""

import itertools
import json
import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

from ...recorder.store import Store
from ...recorder.testing import ScriptedModel, Turn, calls
from ...schemas import BadInput, Message, parts_of, text_of

_FILES = ("agent.py.txt", "customers.csv", "manifest.toml")
_QUESTION = "Remind {} of what they owe."
_CUSTOMERS = ("Tomas Herrera", "Daniel Okafor", "Priya Raman")


def write_project() -> Path:
    """A folder with the demo's files. One that holds anything else, such as the user's fix, is left alone."""
    files = {name.removesuffix(".txt"): (resources.files(__package__) / name).read_bytes() for name in _FILES}
    folders = (Path("tracemask-demo" + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    folder = next(
        f
        for f in folders
        if not f.exists() or all((f / n).is_file() and (f / n).read_bytes() == d for n, d in files.items())
    )
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def _turn(messages: list[Message]) -> Turn:
    before, after = _QUESTION.split("{}")
    name = text_of({"messages": messages[:1]}).removeprefix(before).removesuffix(after)
    match [part["response"] for part in parts_of({"messages": messages}, "tool_call_response")]:
        case []:
            return [f"First I need to find the account of {name}.", calls("find_customer", name=name)]
        case [customer]:
            return [calls("balance", customer_id=json.loads(customer)["id"])]
        case [_, amount] if amount.startswith("Error"):
            return f"I could not read the balance of {name}, so I did not send anything."
        case [customer, amount]:
            return [calls("send_reminder", email=json.loads(customer)["email"], amount=float(amount))]
    return f"I have sent a message to {name}."


def record_runs(folder: Path, store: Store) -> int:
    """Records the demo's runs and returns their number. The last run fails."""
    with ScriptedModel(_turn) as model:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        variables |= {
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "no_proxy": "*",
            "NO_PROXY": "*",
        }
        variables |= {"TRACEMASK_KEYS": str(store.keyring.folder)}
        command = [sys.executable, "-B", str(folder / "agent.py"), *map(_QUESTION.format, _CUSTOMERS)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise BadInput(
            f"The demo's agent could not run ({cause}). Try it in an empty folder, with no TRACEMASK_ variable set."
        )
    return len(_CUSTOMERS)
