"""One `run_sync` as a run: an agent step over one tool step, which a replay answers without any sandbox."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

from sbx_agents import Agent, RunConfig, RunResult

from ....schemas import NON_ZERO_EXIT, Failure
from ...run import Labels, agent_step
from ...seam import Call, Handler, current
from ._sandbox import GatedSandbox
from ._turn import Turn

_last_sessions: "weakref.WeakKeyDictionary[Handler, dict[str, str]]" = weakref.WeakKeyDictionary()
"""For back ends that are not wrapped, `continue_last` means the last session of this run."""


class _Failed(Exception):
    """Leaves a run as failed, although sbx-agents reports that only by a return code."""


def run_sync(
    original: Callable[..., RunResult], agent: Agent, *, sandbox: Any, prompt: str, run_config: RunConfig | None = None
) -> RunResult:
    gated = sandbox
    if not isinstance(sandbox, GatedSandbox):
        gated, scope = GatedSandbox(sandbox), current()
        gated._implied = True
        gated._last_sessions = _last_sessions.setdefault(scope.handler, {}) if scope else {}
    config = run_config or RunConfig()
    resumed = config.resume_session_id or (gated._last_sessions.get(agent.backend.id) if config.continue_last else None)
    asked = {
        "prompt": prompt,
        "instructions": agent.instructions,
        "attachments": [path.name for path in config.attachments],
        "metadata": {key: value for key, value in config.metadata.items() if not callable(value)},
    }
    labels = Labels(gated._manifest, gated._tier, resumed)
    with contextlib.suppress(_Failed), agent_step(agent.name, {"prompt": prompt}, labels) as root, root.inside():
        with root.scope.begin("tool", "run_sync", asked) as call:
            if call.answer is not None:
                result, error = _answered(call, agent, gated), call.answer.error
            else:
                turn = Turn(call, gated, agent, prompt, config, resumed)
                try:
                    with call.inside():
                        result = turn.result(original(agent, sandbox=turn, prompt=prompt, run_config=turn.config))
                except BaseException as raised:
                    call.fail(raised, turn.executed)
                    raise
                error = _failure(result.returncode, turn.error)
                call.finish(result, error, exit_code=result.returncode)
        root.finish(result.output if call.answer else turn.reply or result.output, error)
        if error:
            raise _Failed
    return result


def _failure(code: int, reported: Failure | None) -> Failure | None:
    if code:
        return Failure(type=NON_ZERO_EXIT, message=f"exit code {code}" + (f": {reported.message}" if reported else ""))
    return reported


def _answered(call: Call, agent: Agent, gated: GatedSandbox) -> RunResult:
    """On a twin the whole result is masked, so what the code branches on comes from the skeleton and the code."""
    assert call.answer is not None
    result: RunResult = call.result()
    result.returncode = call.answer.exit_code or 0
    result.agent_name, result.agent_backend, result.sandbox_backend = agent.name, agent.backend.id, gated.id
    return result
