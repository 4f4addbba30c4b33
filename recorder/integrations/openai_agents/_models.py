"""Models other than the SDK's OpenAI ones, such as its LiteLLM adapter or a user's own class.

Their calls may pass through the HTTP capture or not, which is known only afterwards. So each is an `adapter` step, and
one under which no model step appeared gets a model step made from what the SDK sent and received.
"""

import contextlib
import inspect
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, Unpack

from agents import Model, ModelResponse, OpenAIChatCompletionsModel, OpenAIResponsesModel, Usage
from agents.models import openai_responses as sdk

from ....schemas import Foreign, Held, Step, StepFields, StepKind, StepMeta, Value, jsonable, skeleton_token, snapshot
from ...patching import Original, patch_subclasses
from ...providers import Json, answer_for, cost_usd, openai_responses, read_events
from ...seam import Call, Scope, entered
from ...store import now
from ._tools import protocol_of

_ARGUMENTS = list(inspect.signature(Model.get_response).parameters)[1:]


class _KindNotingScope(Scope):
    __slots__ = ("kinds",)

    def __init__(self, call: Call | None, scope: Scope, kinds: set[StepKind]) -> None:
        super().__init__(scope.handler, call, scope.lane)
        self.kinds = kinds

    def branch(self, letter: str) -> Scope:
        return _KindNotingScope(self.call, super().branch(letter), self.kinds)

    def begin(
        self,
        kind: StepKind,
        name: str,
        input: Value = None,
        *,
        meta: StepMeta | None = None,
        **skeleton: Unpack[StepFields],
    ) -> Call:
        self.kinds.add(kind)
        return super().begin(kind, name, input, meta=meta, **skeleton)


def _plain(value: object) -> Foreign:
    try:
        return json.loads(json.dumps(value, default=sdk._json_dumps_default))
    except (TypeError, ValueError):
        return jsonable(snapshot(value))


class _AdapterCall:
    """One call of such a model."""

    def __init__(self, scope: Scope, model: Model, args: tuple[Any, ...], kwargs: Json) -> None:
        self._given = dict(zip(_ARGUMENTS, args, strict=False)) | kwargs
        self._name, self._started = skeleton_token(getattr(model, "model", None)), now()
        held = Held()
        held.add_fields(self._given)
        scope.handler.continue_from(held)
        self.call = scope.begin("adapter", type(model).__name__)
        self.scope = _KindNotingScope(self.call, self.call.scope, set())
        self.reply: Any = None
        self.is_answered = self.call.answer is not None and not protocol_of(self.call).get("captured")

    def _begin(self) -> Call:
        given, schema = self._given, self._given.get("output_schema")
        tools = [{"name": t.name, "parameters": getattr(t, "params_json_schema", None)} for t in given["tools"]]
        tools += [{"name": h.tool_name, "parameters": h.input_json_schema} for h in given["handoffs"]]
        body = {"instructions": given["system_instructions"], "input": _plain(given["input"]), "tools": tools}
        input = openai_responses.read_request(body)
        if schema is not None and not schema.is_plain_text():
            input["output_schema"] = schema.json_schema()
        return self.call.scope.begin("model", self._name or "model", input, model=self._name, started_at=self._started)

    async def answer(self) -> list[Any]:
        step: Step = await self._begin().take_answer_async()
        self.call.handler.result(step)
        events = read_events(answer_for(step, openai_responses, True).body)
        return [sdk._construct_response_stream_event_from_payload(event) for event in events]

    @contextlib.contextmanager
    def ending(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._end(error)
            raise
        self._end(None)

    def _end(self, error: BaseException | None) -> None:
        captured = bool(self.scope.kinds & {"model", "adapter"})
        if not captured and not self.call.handler.replaying:
            self._record(error)
        meta: StepMeta = {"protocol": {"captured": captured}}
        if error is None:
            self.call.finish(meta=meta)
        else:
            self.call.fail(error, meta=meta)

    def _record(self, error: BaseException | None) -> None:
        call, reply = self._begin(), self.reply
        if reply is None:
            call.finish(partial=True) if error is None else call.fail(error)
            return
        usage = _plain(reply.usage) if reply.usage and reply.usage.total_tokens else None
        reply_id = getattr(reply, "response_id", None) or getattr(reply, "id", None)
        read = openai_responses.read_reply({"output": _plain(reply.output), "usage": usage, "id": reply_id})
        skeleton = read.skeleton | {"model": self._name}
        skeleton["request_id"] = skeleton_token(getattr(reply, "request_id", None))
        priced: StepFields = {"cost_usd": cost_usd(skeleton), **skeleton}
        call.finish(read.output, **priced)


def _is_ours(model: Model) -> bool:
    return isinstance(model, OpenAIResponsesModel | OpenAIChatCompletionsModel)


async def _get(scope: Scope, get: Original, model: Model, /, *args: Any, **kwargs: Any) -> Any:
    if _is_ours(model):
        return await get(*args, **kwargs)
    adapted = _AdapterCall(scope, model, args, kwargs)
    with adapted.ending():
        if adapted.is_answered:
            response = (await adapted.answer())[-1].response
            counts: Json = {
                name: getattr(response.usage, name, 0) for name in ("input_tokens", "output_tokens", "total_tokens")
            }
            return ModelResponse(response.output, Usage(requests=1, **counts), response.id or None)
        with entered(adapted.scope):
            adapted.reply = await get(*args, **kwargs)
        return adapted.reply


def _stream(scope: Scope, stream: Original, model: Model, /, *args: Any, **kwargs: Any) -> Any:
    async def events() -> AsyncIterator[Any]:
        adapted = _AdapterCall(scope, model, args, kwargs)
        with adapted.ending():
            if adapted.is_answered:
                for event in await adapted.answer():
                    yield event
                return
            with entered(adapted.scope):
                source = aiter(stream(*args, **kwargs))
            try:
                while True:
                    with entered(adapted.scope):
                        event = await anext(source, None)
                    if event is None:
                        return
                    if event.type == "response.completed":
                        adapted.reply = event.response
                    yield event
            finally:
                if hasattr(source, "aclose"):
                    await source.aclose()

    return stream(*args, **kwargs) if _is_ours(model) else events()


def install() -> None:
    patch_subclasses(Model, {"get_response": _get, "stream_response": _stream})
