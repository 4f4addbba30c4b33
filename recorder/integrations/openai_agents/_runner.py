"""The agent loop: each `Runner` call, its handoffs and its approvals. Replay executes all of these."""

import asyncio
import copy
from typing import Any, Unpack

from agents import Agent, RunContextWrapper, RunResult, RunResultStreaming, RunState, ToolApprovalItem

from ....schemas import UNKNOWN_TOOL, Refused, StepFields, StepKind, StepMeta, Value, skeleton_token
from ...patching import Original, find, patch
from ...seam import Call, Scope, entered
from . import _conversations
from ._tools import named_arguments


class _AgentLoopScope(Scope):
    """An agent's model calls follow one another, whichever task the SDK makes each in. So they share one lane."""

    def branch(self, letter: str) -> Scope:
        return _AgentLoopScope(self.handler, self.call, super().branch(letter).lane)

    def begin(
        self,
        kind: StepKind,
        name: str,
        input: Value = None,
        *,
        meta: StepMeta | None = None,
        **skeleton: Unpack[StepFields],
    ) -> Call:
        if kind in ("model", "adapter"):
            return Scope(self.handler, self.call).begin(kind, name, input, meta=meta, **skeleton)
        return super().begin(kind, name, input, meta=meta, **skeleton)


def _begin(scope: Scope, agent: Agent, input: Value, options: dict[str, Any]) -> Call:
    _conversations.join(scope.handler, options)
    _conversations.follow(scope.handler, options.get("previous_response_id"))
    return scope.begin("agent", agent.name, {"resumed": True} if isinstance(input, RunState) else {"input": input})


def _finish(call: Call, result: RunResult | RunResultStreaming) -> None:
    if waiting := [item.tool_name for item in result.interruptions]:
        call.finish({"awaiting_approval": waiting})
    else:
        call.finish(result.final_output)


async def _run(scope: Scope, run: Original, _: object, starting_agent: Agent, input: Value, **options: Any) -> Any:
    with _begin(scope, starting_agent, input, options) as call:
        try:
            with entered(_AgentLoopScope(call.handler, call)):
                result = await run(starting_agent, input, **options)
        except Exception as error:
            # The SDK wraps what a tool raises, and callers tell a refusal by its type.
            if isinstance(error.__cause__, Refused):
                raise error.__cause__ from None
            raise
        finally:
            _conversations.join(scope.handler, options)
        _finish(call, result)
        return result


def _run_streamed(scope: Scope, run: Original, _: object, starting_agent: Agent, input: Value, **options: Any) -> Any:
    call = _begin(scope, starting_agent, input, options)
    try:
        with entered(_AgentLoopScope(call.handler, call)):
            result = run(starting_agent, input, **options)
    except BaseException as error:
        call.fail(error)
        raise

    def left() -> None:
        call.finish(partial=True)

    def ended(task: "asyncio.Task[Any]") -> None:
        if left in call.handler.at_end:
            call.handler.at_end.remove(left)
        _conversations.join(call.handler, options)
        result._check_errors()
        if result._stored_exception is not None:
            call.fail(result._stored_exception)
        elif task.cancelled():
            left()
        else:
            _finish(call, result)

    call.handler.at_end.append(left)
    result.run_loop_task.add_done_callback(ended)
    return result


def _check_errors(scope: Scope, check: Original, result: RunResultStreaming) -> None:
    """A streamed run raises a refusal by its own type too."""
    check()
    if isinstance(cause := getattr(result._stored_exception, "__cause__", None), Refused):
        result._stored_exception = cause


def _hand_off(scope: Scope, execute: Original, _: None, *, run_handoffs: list[Any], **others: Any) -> Any:
    # The SDK follows the first handoff of a reply and ignores the others.
    first = copy.copy(run_handoffs[0])
    handoff = first.handoff

    async def invoke(context: RunContextWrapper[object], arguments: str) -> Any:
        meta: StepMeta = {"call_id": first.tool_call.call_id}
        with scope.begin("handoff", handoff.tool_name, named_arguments(arguments), meta=meta, rerun=True) as call:
            with call.inside():
                target = await handoff.on_invoke_handoff(context, arguments)
            call.finish({"from": others["public_agent"].name, "to": target.name})
            return target

    first.handoff = copy.copy(handoff)
    first.handoff.on_invoke_handoff = invoke
    return execute(run_handoffs=[first, *run_handoffs[1:]], **others)


def _decide(
    scope: Scope, apply: Original, _: object, approval_item: ToolApprovalItem, *, approve: bool, **others: Any
) -> None:
    name = skeleton_token(approval_item.tool_name) or UNKNOWN_TOOL
    meta: StepMeta = {"call_id": RunContextWrapper._resolve_call_id(approval_item)}
    with scope.begin("approval", name, named_arguments(approval_item.arguments), meta=meta, rerun=True) as call:
        apply(approval_item, approve=approve, **others)
        decision = {"approved": approve, "always": others.get("always"), "message": others.get("rejection_message")}
        call.finish({key: value for key, value in decision.items() if value or key == "approved"})


def install() -> None:
    find("agents.run_context:RunContextWrapper._resolve_call_id")
    patch("agents.result:RunResultStreaming._check_errors", _check_errors)
    patch("agents.run:AgentRunner.run", _run, ["starting_agent", "input"])
    patch("agents.run:AgentRunner.run_streamed", _run_streamed, ["starting_agent", "input"])
    patch("agents.run_internal.turn_resolution:execute_handoffs", _hand_off, ["run_handoffs", "public_agent"])
    patch("agents.run_context:RunContextWrapper._apply_approval_decision", _decide, ["approval_item", "approve"])
