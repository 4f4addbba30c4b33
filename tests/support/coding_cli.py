"""Stands in for the Codex and OpenCode programs, so that tests need no npm. Run as `coding_cli.py NAME ARGUMENTS`.

Like them, it calls a model, runs the commands that it asks for, prints events, and keeps its session in clear under the
home folder, with the folder that a resume goes back to. test_real_clis.py runs the real ones.
"""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
import time
import tomllib
import urllib.error
import urllib.request
import uuid
from pathlib import Path


def after(flag):
    return sys.argv[sys.argv.index(flag) + 1] if flag in sys.argv else None


def ask(base_url, tool, messages):
    """The reply, or None if the call failed."""
    body = {"model": "scripted", "messages": messages, "tools": [{"type": "function", "function": {"name": tool}}]}
    request = urllib.request.Request(f"{base_url}/chat/completions", json.dumps(body).encode())
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)["choices"][0]["message"]
    except urllib.error.HTTPError:
        return None


def turns(base_url, tool, session):
    """Each model call's text, and its (call id, command, output, exit code) if it ran one."""
    messages = session["messages"]
    messages.append({"role": "user", "content": sys.argv[-1]})
    while reply := ask(base_url, tool, messages):
        messages.append(reply)
        if not reply.get("tool_calls"):
            yield reply["content"], None
            return
        (call,) = reply["tool_calls"]
        command = json.loads(call["function"]["arguments"])["command"]
        done = subprocess.run(["sh", "-c", f"{command} 2>&1"], cwd=session["cwd"], capture_output=True, text=True)
        result = f"Process exited with code {done.returncode}\nOutput:\n{done.stdout}"
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        yield None, (call["id"], command, done.stdout, done.returncode)
    yield None, None


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def codex():
    settings = tomllib.loads("\n".join(b for a, b in zip(sys.argv, sys.argv[1:], strict=False) if a == "-c"))
    base_url = settings["model_providers"][settings["model_provider"]]["base_url"]
    thread = after("resume") or str(uuid.uuid4())
    path = Path(os.environ.get("CODEX_HOME", Path.home() / ".codex"), "sessions", f"rollout-{thread}.jsonl")
    session = json.loads(path.read_text()) if after("resume") else {"cwd": os.getcwd(), "messages": [], "calls": 0}
    emit("thread.started", thread_id=thread)
    emit("turn.started")
    emit("something.new", detail=1)
    for text, ran in turns(base_url, "exec_command", session):
        if not (text or ran):
            emit("turn.failed", error={"message": "the model refused"})
            return 1
        session["calls"] += 1
        if text:
            emit("item.completed", item={"id": "item", "type": "agent_message", "text": text})
        elif not (ran[3] and "denied" in ran[2]):  # Codex 0.177 prints no event for these.
            item = {"command": shlex.join(["sh", "-c", ran[1]]), "aggregated_output": ran[2], "exit_code": ran[3]}
            emit("item.completed", item={"id": "item", "type": "command_execution", **item})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(session))
    emit("turn.completed", usage={"input_tokens": 209 * session["calls"], "output_tokens": 358 * session["calls"]})
    return 0


def opencode():
    base_url = json.loads(Path("opencode.jsonc").read_text())["provider"]["scripted"]["options"]["baseURL"]
    key = after("--session") or f"ses_{uuid.uuid4().hex}"
    folder = Path(os.environ.get("XDG_DATA_HOME", Path.home() / ".local/share"), "opencode")
    folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(folder / "opencode.db")
    database.execute("CREATE TABLE IF NOT EXISTS session (id text PRIMARY KEY, data text)")
    session = {"cwd": os.getcwd(), "messages": []}
    if after("--session"):
        session = json.loads(database.execute("SELECT data FROM session WHERE id = ?", [key]).fetchone()[0])

    def part(kind, **fields):
        emit(kind, timestamp=time.time_ns() // 10**6, sessionID=key, part=fields)

    for text, ran in turns(base_url, "bash", session):
        part("step_start")
        if ran:
            state = {"status": "completed", "input": {"command": ran[1]}, "output": ran[2]}
            part("tool_use", tool="bash", callID=ran[0], state=state | {"metadata": {"exit": ran[3]}})
        else:
            part("text", text=text)
        tokens = {"input": 145, "output": 192, "reasoning": 166, "cache": {"read": 64, "write": 0}}
        part("step_finish", reason="tool-calls" if ran else "stop", tokens=tokens)
    with database:
        database.execute("REPLACE INTO session VALUES (?, ?)", [key, json.dumps(session)])
    return 0


if __name__ == "__main__":
    sys.exit({"codex": codex, "opencode": opencode}[sys.argv[1]]())
