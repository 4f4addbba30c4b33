"""Saved state: a sandbox's, and a `RunState` with its conversation. Above the lowest tier both stay in the store."""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from agents import RunState
from agents.sandbox.session import BaseSandboxClient, SandboxSessionState

from ....schemas import BadInput, Foreign, Refused
from ...patching import Original, also_outside, patch, patch_subclasses, setting
from ...providers import Json, parsed
from ...seam import Handler, Scope
from ._absent import AbsentState, absent_state
from ._snapshots import OUTSIDE

_KEY = "tracemask_sealed_1"
_saving: ContextVar[bool] = ContextVar("tracemask_agents_saving", default=False)


def _sealed(handler: Handler, state: Json) -> Json:
    return {_KEY: handler.save_state(json.dumps(state, default=str).encode())}


def _is_sealed(saved: object) -> bool:
    return isinstance(saved, Mapping) and _KEY in saved


def _opened(scope: Scope | None, saved: Foreign) -> Foreign:
    if not _is_sealed(saved):
        return saved
    if scope is None:
        raise Refused(f"This saved state cannot be loaded. {OUTSIDE}")
    return json.loads(b"".join(scope.handler.open_state(str(saved[_KEY]))))


def _save(scope: Scope, save: Original, _: object, /, *args: Any, **kwargs: Any) -> Any:
    """Subclasses and nested agents save through the same method, and the whole is sealed once."""
    if _saving.get():
        return save(*args, **kwargs)
    with setting(_saving, True):
        state = save(*args, **kwargs)
    if not scope.handler.above_lowest_tier:
        return state
    return {key: state[key] for key in ("type",) if key in state} | _sealed(scope.handler, state)


@also_outside
def _load_sandbox(scope: Scope | None, load: Original, _: object, /, payload: Foreign) -> Any:
    if scope is None or not scope.handler.replaying:
        return load(_opened(scope, payload))
    ours = isinstance(payload, dict) and payload.get("type") == "tracemask_replay"
    return AbsentState.model_validate(payload) if ours else absent_state()


def _conversation(scope: Scope | None, saved: Foreign) -> Foreign:
    """State from an earlier run is an input of this one, so it is a step. A replay's own state is never sealed."""
    if scope is None:
        return _opened(scope, saved)
    if scope.handler.replaying and isinstance(saved, Mapping) and "$schemaVersion" in saved:
        return saved
    if not scope.handler.replaying and (not _is_sealed(saved) or str(saved[_KEY]).startswith(scope.handler.run_id)):
        return _opened(scope, saved)
    with scope.begin("state", "resume") as call:
        if call.answer is None:
            state = _opened(scope, saved)
            call.finish(meta={"wire": state})
            return state
        call.result()
        if "wire" not in call.answer.meta:
            raise BadInput("A twin does not hold the state that this run resumed from. Replay the earlier run's twin.")
        return call.answer.meta["wire"]


@also_outside
def _from_json(
    scope: Scope | None, load: Original, _: object, initial_agent: object, state_json: Foreign, **options: object
) -> Any:
    return load(initial_agent, _conversation(scope, state_json), **options)


@also_outside
def _from_string(
    scope: Scope | None, load: Original, _: object, initial_agent: object, state_string: str, **options: object
) -> Any:
    # The SDK's own `from_string` would replace our errors with one that gives no cause.
    saved = parsed(state_string) if isinstance(state_string, str) and len(state_string) < 1000 else None
    if _is_sealed(saved):
        return RunState.from_json(initial_agent, saved, **options)  # type: ignore[arg-type]
    return load(initial_agent, state_string, **options)


@also_outside
def _parse(scope: Scope | None, parse: Original, _: object, /, payload: Foreign) -> Any:
    return parse(payload) if isinstance(payload, SandboxSessionState) else _load_sandbox(scope, parse, None, payload)


def install() -> None:
    patch_subclasses(BaseSandboxClient, {"serialize_session_state": _save, "deserialize_session_state": _load_sandbox})
    patch("agents.sandbox.session.sandbox_session_state:SandboxSessionState.parse", _parse, ["payload"])
    patch("agents.run_state:RunState.to_json", _save)
    patch("agents.run_state:RunState.from_json", _from_json, ["initial_agent", "state_json"])
    patch("agents.run_state:RunState.from_string", _from_string, ["initial_agent", "state_string"])
