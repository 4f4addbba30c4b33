"""Records the agent against a scripted model on loopback. Its sandbox is the SDK's local one, and is real."""

import asyncio
import os

from agents import set_trace_processors
from calculator_agent import fix_calculator

from tracemask.recorder.testing import ScriptedModel, Turn, calls

TEST = calls("exec_command", cmd="python3 -B -m unittest check_calculator", login=False)
PATCH = """*** Begin Patch
*** Update File: calculator.py
@@
-    return a - b
+    return a + b
*** End Patch
"""
SCRIPT: list[Turn] = [
    TEST,
    {"type": "tool_call", "id": None, "name": "apply_patch", "arguments": PATCH, "custom": True},
    TEST,
    calls("exec_command", cmd="head -n 2 invoices.csv | tee sample.csv", login=False),
    calls("invoice_total"),
    "I fixed add, and the test passes. I could not total the invoices.",
]

if __name__ == "__main__":
    # tracemask stops the SDK's trace upload for this run anyway. This holds even if you relabel the mounts as public.
    set_trace_processors([])
    with ScriptedModel(SCRIPT) as model:
        os.environ.update(OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY="not-needed")
        print(asyncio.run(fix_calculator("Make the test pass, then total the invoices.")))
