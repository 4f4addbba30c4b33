"""Records tau-bench's airline conversations as runs of the agent. A scripted model on loopback serves their turns."""

import argparse
import json
import os
from pathlib import Path

import desk
from agent import support

from tracemask.recorder.testing import ScriptedModel, chat_turn

MOUNT = """
[[mounts]]
name = "{name}"
source = {source}
tier = "restricted"
retention = "30d"
owner = "Ana Lim <ana.lim@example.com>"
"""


def next_turn(messages):
    turn = desk.next_message("assistant")
    return chat_turn(turn) if turn else "Goodbye."


def has_failure(run):
    return any(m["role"] == "tool" and m["content"].startswith("Error") for m in run["traj"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder with runs.json, users.json, reservations.json, flights.json"
    )
    parser.add_argument("--failed", action="store_true", help="only the conversations in which a tool failed")
    parser.add_argument("--limit", type=int, help="at most this many")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    names = ["users.json", "reservations.json", "flights.json"]
    mounts = [MOUNT.format(name=name, source=json.dumps(str(data / name))) for name in names]
    Path(__file__).with_name("manifest.toml").write_text('tier = "internal"\n' + "".join(mounts))
    runs = [run for run in json.loads((data / "runs.json").read_text()) if has_failure(run) or not arguments.failed]
    with ScriptedModel(next_turn) as model:
        os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY="scripted")
        for run in runs[: arguments.limit]:
            policy, *desk.conversation[:] = run["traj"]
            support(policy["content"])
    print(f"Recorded {len(runs[: arguments.limit])} runs. List those that failed with `tracemask runs --failed`.")


if __name__ == "__main__":
    main()
