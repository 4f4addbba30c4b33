"""Reads transcripts of OpenAI chat messages: one list, a list of runs, or JSON Lines."""

import json
from pathlib import Path
from typing import Any

from ...schemas._errors import BadInput
from ...schemas._messages import Message, Part
from ...schemas._outcomes import returned_failure
from ...schemas._steps import UNKNOWN_TOOL, Step, skeleton_token
from ..integrations._openai_chat import read_message
from ..integrations._wire import parsed
from ..store._store import new_id
from ._ingest import ImportedRun


def read_file(path: Path) -> list[ImportedRun]:
    try:
        text = path.read_text("utf-8-sig")
        try:
            data = json.loads(text)
        except ValueError:
            data = [json.loads(line) for line in text.splitlines() if line.strip()]
    except OSError as error:
        raise BadInput(f"{path} cannot be read ({error.strerror}). Check its path.") from None
    except ValueError:
        raise BadInput(f"{path} is neither JSON nor JSON Lines. Export the transcript again.") from None
    found = [_run(item) for item in (data if isinstance(data, list) and not _is_transcript(data) else [data])]
    if not found or None in found:
        raise BadInput(f"{path} holds no list of chat messages. Each message needs a `role`.")
    return [run for run in found if run]


def _is_transcript(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def _run(item: Any) -> ImportedRun | None:
    fields = item if isinstance(item, dict) else {"messages": item}
    key = next((key for key, value in fields.items() if _is_transcript(value)), None)
    if key is None:
        return None
    steps = transcript_steps([read_message(raw) for raw in fields[key]])
    return ImportedRun(
        name="chat", origin="openai-chat", steps=steps, meta={k: v for k, v in fields.items() if k != key}
    )


def transcript_steps(messages: list[Message]) -> list[Step]:
    root = Step(step_id=new_id(16), kind="agent", name="chat", status="ok")
    steps = [root]
    # Ids repeat in real transcripts, so a result belongs to the earliest unanswered call of the latest turn.
    waiting: list[tuple[Part, Step]] = []
    last_reply = -1
    for index, item in enumerate(messages):
        if item["role"] == "assistant":
            last_reply, waiting = index, []
            model = Step(step_id=new_id(16), parent_id=root.step_id, kind="model", name="model", status="ok")
            model.input, model.output = {"messages": messages[:index]}, {"messages": [item]}
            steps.append(model)
        for part in item["parts"]:
            if part["type"] == "tool_call":
                name = skeleton_token(part["name"]) or UNKNOWN_TOOL
                step = Step(step_id=new_id(16), parent_id=root.step_id, kind="tool", name=name)
                step.input, step.meta = parsed(part["arguments"]), {"call_id": part["id"]}
                steps.append(step)
                waiting.append((part, step))
            elif part["type"] == "tool_call_response" and (
                pair := next((w for w in waiting if w[0]["id"] == part["id"]), None)
            ):
                waiting.remove(pair)
                step = pair[1]
                step.output = part["response"]
                step.error, step.exit_code = returned_failure(step.output)
                step.status = "error" if step.error else "ok"
    root.output = {"messages": messages[last_reply + 1 :]}
    return steps
