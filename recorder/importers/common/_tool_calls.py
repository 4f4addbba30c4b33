"""Tool steps that are known only from messages, and which tool names may stand in the skeleton."""

import re
from collections.abc import Iterable

from ....schemas import (
    RETURNED_ERROR,
    UNKNOWN_TOOL,
    CallPart,
    Failure,
    Message,
    ResponsePart,
    Step,
    Value,
    as_text,
    returned_failure,
)
from ._decoding import structured
from ._fields import mapping, text

_TOOL = r"(?:tool|function|action)"
_ABSENT = (
    r"(?:(?:is|was) )?(?:not (?:found|available|registered|defined|recogni[sz]ed|supported|a valid|a known)"
    r"|(?:does not|doesn't) exist|unknown)"
)
# \0 stands for the name that was called.
_NO_SUCH_TOOL = re.compile(
    rf"\b(?:unknown|unrecogni[sz]ed|unsupported|undefined|no such|non-?existent) {_TOOL}\b"
    rf"|\binvalid {_TOOL}(?: name)?\W+\0|\bno {_TOOL} (?:named|called|with)\b|(?:\b{_TOOL}|\0)\W* {_ABSENT}"
    rf"|(?:error\W*|attribute |find (?:the )?{_TOOL} )\W?\0\W*$|\bunsupported call\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"\w[\w .:/-]{0,127}")
_PLAIN_NAME = re.compile(r"(?!.*[0-9]{3})[A-Za-z_][\w.-]{0,63}", re.ASCII)
_MOST_NAMES = 10_000


def tool_step(call: CallPart, result: ResponsePart | None) -> Step:
    """A step for a tool call. The model chose its name, so pass it through `ToolNames` before it is stored."""
    step = Step(step_id="", kind="tool", name=text(call["name"]), input=structured(call["arguments"]))
    step.meta = {"call_id": call["id"]} if call["id"] else {}
    if result is not None:
        answer(step, result)
    return step


def answer(step: Step, result: ResponsePart) -> None:
    step.output = result["response"]
    step.error, step.exit_code = returned_failure(_result_text(step.output))
    if result.get("is_error") and not step.error:
        step.error = Failure(type=RETURNED_ERROR, message=as_text(_result_text(step.output) or ""))
    step.status, step.error_type = ("error", step.error.type) if step.error else ("ok", None)


def _result_text(response: Value) -> Value:
    """A result that is a list of text blocks, as one text."""
    if isinstance(response, list) and response and all(isinstance(mapping(b).get("text"), str) for b in response):
        return "\n".join(block["text"] for block in response)
    return response


def matching(calls: list[CallPart], result: ResponsePart) -> int | None:
    """Ids repeat in real transcripts, so a result belongs to the earliest open call with its id, or with none."""
    same = (at for at, call in enumerate(calls) if call["id"] == result["id"])
    return next(same, next((at for at, call in enumerate(calls) if not call["id"] or not result["id"]), None))


def latest_exchanges(messages: list[Message]) -> list[tuple[int, CallPart, ResponsePart]]:
    """The calls of the model's latest turn that have results, each with its number among the conversation's calls."""
    end = len(messages)
    while end and messages[end - 1]["role"] != "assistant":
        end -= 1
    results = [part for item in messages[end:] for part in item["parts"] if part["type"] == "tool_call_response"]
    if not results:
        return []
    calls = [part for item in messages[:end] for part in item["parts"] if part["type"] == "tool_call"]
    start = end
    while start and messages[start - 1]["role"] == "assistant":
        start -= 1
    latest = sum(part["type"] == "tool_call" for item in messages[start:end] for part in item["parts"])
    numbers, calls = list(range(len(calls) - latest, len(calls))), calls[len(calls) - latest :]
    found = []
    for result in results:
        if (at := matching(calls, result)) is None:
            # OpenLLMetry gives a Responses call and its result different ids, so they are matched by order.
            at = next((at for at, call in enumerate(calls) if text(call["id"]).startswith("fc_")), None)
        if at is not None:
            found.append((numbers.pop(at), calls.pop(at), result))
    return found


def declared_names(model_input: object) -> set[str]:
    return {tool["name"] for tool in mapping(model_input).get("tools", ()) if isinstance(tool["name"], str)}


class ToolNames:
    """A name that a model made up can hold anything that the model read, so it is payload.

    A name is real once a request has declared it or a call to it has succeeded.
    """

    def __init__(self) -> None:
        self._real: set[str] = set()

    def learn(self, names: Iterable[str]) -> None:
        if len(self._real) < _MOST_NAMES:
            self._real.update(name for name in names if _NAME.fullmatch(name))

    def observe(self, step: Step, *, must_be_declared: bool) -> None:
        if step.name not in self._real and step.status == "ok" and not must_be_declared and not _is_refusal(step):
            self.learn([step.name])

    def settle(self, step: Step, *, must_be_declared: bool) -> None:
        """Hide the step's name unless it is a real tool's. Call it after `observe` has seen all the steps."""
        name = step.name
        if not name:
            span_name = step.meta.get("span_name")
            step.name = span_name if span_name in self._real else "tool"
        elif name not in self._real:
            refused = _is_refusal(step)
            # With no other evidence, a tool that failed for a reason of its own has still run.
            if refused or must_be_declared or step.status != "error" or not _PLAIN_NAME.fullmatch(name):
                step.name, step.meta["name"] = UNKNOWN_TOOL, name
            if refused and not step.error:
                step.error = Failure(type=RETURNED_ERROR, message=as_text(_result_text(step.output)))
                step.status, step.error_type = "error", RETURNED_ERROR


def _is_refusal(step: Step) -> bool:
    """Whether the result says that there is no such tool."""
    result = _result_text(step.output)
    texts = [f"{step.error.type}: {step.error.message}"[:400]] if step.error else []
    if result is not None and (step.error or len(as_text(result)) <= 400):
        texts.append(as_text(result)[:400])
    return any(_NO_SUCH_TOOL.search(said.replace(step.name, "\0") if step.name else said) for said in texts)
