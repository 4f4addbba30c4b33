"""Plans the mocks of a run's steps. A value that is copied along the conversation shows one mock."""

import dataclasses
import functools
import json
import os
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field

from ...schemas import Failure, Recording, Step, Value, jsonable, pack
from ._cells import Cell
from ._columns import Column
from ._commands import looks_like_code, mask_code
from ._errors import Errors
from ._json import is_json
from ._protocol import FINISH_REASONS, PART_TYPES, ROLES, SETTINGS
from ._schemas import Rules, SchemaMasker, rules_of
from ._values import Copies, Derived, Plan, Planner
from ._vocabulary import is_neutral_name

_FENCED_JSON = re.compile(r"(\s*```(?:json)?\s*)(.*?)(```\s*)", re.DOTALL)
_DROPPED = ("wire", "prompt_sha256")
_KEPT = ("protocol", "lane")


@dataclass
class StepPlan:
    step: Step
    input: Plan = field(default=None, repr=False)
    output: Plan = field(default=None, repr=False)
    error: Plan = field(default=None, repr=False)
    meta: Plan = field(default=None, repr=False)


@dataclass
class _Original:
    """A result or reply, which may be copied into a prompt or returned."""

    column: Column
    copies: Copies = field(repr=False)
    plan: Plan = field(repr=False)
    text: str | None = field(default=None, repr=False)


@dataclass(eq=False)
class _Call:
    """A model's tool call that no step has carried out yet."""

    fingerprint: str = field(repr=False)
    copies: Copies = field(repr=False)
    scripted: bool


def is_conversation(value: Value) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(messages := value.get("messages"), list)
        and (not messages or all(isinstance(m, dict) and isinstance(m.get("parts"), list) for m in messages))
    )


def declared_tools(step: Step) -> list[dict[str, Value]]:
    tools = step.input.get("tools") if step.kind == "model" and isinstance(step.input, dict) else None
    return [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []


def _fingerprint(value: Value) -> str:
    """The same for a value and for its JSON."""
    try:
        if isinstance(value, str):
            return json.dumps(json.loads(value), sort_keys=True) if is_json(value) else value
        return json.dumps(jsonable(value), sort_keys=True)
    except (ValueError, RecursionError):
        return value if isinstance(value, str) else ""


class Steps:
    """One pass over the steps."""

    def __init__(
        self, recording: Recording, planner: Planner, errors: Errors, rules: dict[str, dict[str, Rules]]
    ) -> None:
        self._recording, self._planner, self._errors, self._rules = recording, planner, errors, rules
        self._survey, self._pen = planner.survey, planner.pen
        self._by_object: dict[int, Plan] = {}
        self._by_content: dict[bytes, Plan] = {}
        self._calls: dict[str, deque[_Call]] = defaultdict(deque)
        self._unsent: dict[str, deque[_Original]] = defaultdict(deque)
        self._latest: dict[str, _Original] = {}
        self._said: dict[str, Cell] = {}
        self._failures: dict[str, Cell] = {}
        self._response_ids = {step.response_id for step in recording.steps if step.response_id}
        self._reply_rules: dict[str, Rules] = {}
        self._replies: list[str] = []
        self._native_script = False
        """The last reply holds a script in one of the API's own calls, such as `shell_call`."""
        self.scripted: set[str] = set()
        """The steps whose input is shell, SQL or code that a model wrote."""

    def plan(self) -> list[StepPlan]:
        plans = [StepPlan(step) for step in self._recording.steps]
        roots = {step.step_id for step in self._recording.children()[None]}
        for plan in plans:
            self._begin(plan, plan.step.step_id in roots)
        # An agent ends after its steps, and often returns what one of them gave.
        for plan in reversed(plans):
            if plan.step.kind == "agent":
                self._enter(plan.step, feeding=False)
                self._end(plan)
        for plan in plans:
            self._enter(plan.step, feeding=False)
            plan.meta = self._meta(plan.step.meta)
        return plans

    def other(self, value: Value, place: str = "metadata") -> Plan:
        """A value that is none of the conversation's."""
        return self._planner.plan(value, self._survey.root(place, place))

    def _meta(self, meta: dict[str, Value]) -> Plan:
        masked: dict[Value, Plan] = {}
        for key, value in meta.items():
            if key in _KEPT:
                masked[key] = value
            elif key == "call_id":
                masked[key] = self._call_id(value)
            elif key not in _DROPPED:
                masked |= _entries(self.other({key: value}))
        return masked

    def _enter(self, step: Step, feeding: bool) -> None:
        planner = self._planner
        planner.step_id, planner.source, planner.feeding = step.step_id, step.step_id, feeding
        planner.rules, planner.outcome = {}, ()

    def _begin(self, plan: StepPlan, is_root: bool) -> None:
        step, planner = plan.step, self._planner
        self._enter(step, feeding=is_root and step.kind == "agent")
        if is_conversation(step.input):
            plan.input = self._conversation(step.input)
        elif step.kind == "model":
            plan.input = self._protocol(step.input, "a request")
        else:
            planner.wrote_code = False
            call = self._paired_call(step)
            plan.input = self._arguments(step.name, step.input, call.copies if call else None)
            if step.kind != "agent" and (call.scripted if call else self._quotes_model(step.input, planner.wrote_code)):
                self.scripted.add(step.step_id)
            if step.kind == "agent":
                self._remember_said(plan.input)
        if step.kind != "agent":
            self._enter(step, feeding=True)
            self._end(plan)

    def _quotes_model(self, arguments: Value, is_code: bool) -> bool:
        """Whether the code took a script out of a model's reply, and passed it on."""
        if not self._replies and not self._native_script:
            return False
        scripts = [v for v in arguments.values() if isinstance(v, str)] if isinstance(arguments, dict) else []
        return (is_code and self._native_script) or any(
            (is_code or looks_like_code(script)) and len(script) > 4 and script.strip() in reply
            for script in scripts
            for reply in self._replies[-4:]
        )

    def _remember_said(self, plan: Plan) -> None:
        for cell in plan.values() if isinstance(plan, dict) else [plan]:
            if isinstance(cell, Cell) and isinstance(cell.original, str):
                self._said[cell.original] = cell

    def _paired_call(self, step: Step) -> _Call | None:
        """The model's call that this step carries out."""
        waiting = self._calls.get(step.name)
        if not waiting:
            return None
        wanted = _fingerprint(step.input)
        call = next((call for call in waiting if call.fingerprint == wanted), waiting[0])
        waiting.remove(call)
        return call

    def _arguments(self, name: str, value: Value, copies: Copies | None) -> Plan:
        planner = self._planner
        planner.rules = self._rules.get(name, {})
        plan = planner.plan(value, self._survey.root(("arguments", name), f"the arguments of {name}", True), copies)
        planner.rules = {}
        return plan

    def _end(self, plan: StepPlan) -> None:
        step, planner = plan.step, self._planner
        column = self._survey.root(("result", step.name), f"the result of {step.name}")
        if step.error:
            planner.in_protocol = step.kind == "model"
            plan.error = self._failure(step.error, step, column)
            planner.in_protocol = False
        if is_conversation(step.output):
            plan.output = self._conversation(step.output, fresh=step.kind == "model")
        elif step.kind == "model":
            plan.output = self._protocol(step.output, "a reply")
        elif step.error and isinstance(step.output, str) and step.output in self._failures:
            plan.output = planner.use(self._failures[step.output])
        elif isinstance(step.output, dict) and step.output and step.output == _ours(step, step.output):
            plan.output = dict(step.output)
        elif step.kind == "agent":
            plan.output = self._copy(step.output, column, sent=False)
        else:
            planner.outcome = ("true" if step.error else "false", str(step.exit_code or 0))
            copies: Copies = {}
            planner.plain = isinstance(step.output, str)
            plan.output = planner.plan(step.output, column, copies)
            planner.plain = False
            self._note(
                step.output,
                _Original(column, copies, plan.output, step.output if isinstance(step.output, str) else None),
            )

    def _note(self, value: Value, original: _Original) -> None:
        key = value if isinstance(value, str) else _fingerprint(value)
        self._unsent[key].append(original)
        self._latest[key] = original
        if isinstance(value, dict | list | tuple | bool):
            try:
                printed = _Original(original.column, {}, Derived(str, original.plan))
                self._latest["\0" + str(value)] = printed
            except (ValueError, RecursionError):
                return

    def _copy(self, value: Value, column: Column, sent: bool) -> Plan:
        """Something that may have been seen before, as a result, a reply or an error."""
        exact = isinstance(value, str) and value in self._latest
        key = value if exact else _fingerprint(value)
        original = self._unsent[key].popleft() if sent and self._unsent.get(key) else self._latest.get(key)
        if original:
            # A copy is no second source of its values, and no second sample of its columns.
            if self._survey.open or (exact and original.text == value):
                return original.plan
            return self._planner.plan(value, original.column, original.copies)
        if isinstance(value, str):
            if printed := self._latest.get("\0" + value):
                return printed.plan
            if cell := self._said.get(value) or self._failures.get(value):
                return cell
            for message, cell in reversed(self._failures.items()):
                if " " in message and message in value and not is_json(value):
                    before, _, after = value.partition(message)
                    lead = before if re.fullmatch(r"(?i)error:? *", before) else self._pen.prose(before)
                    return _around(lead, cell, self._pen.prose(after))
        return self._planner.plan(value, column)

    def _failure(self, failure: Failure, step: Step, column: Column) -> Plan:
        planner, column = self._planner, column.child("raised", "(error)", "error", "")
        named = failure.type == "KeyError" and failure.args[:1] and isinstance(failure.args[0], str)
        if self._survey.open:
            self._survey.missed.update(failure.args[:1] if named else ())
            return self._failure(failure.cause, step, column) if failure.cause else None
        message: Plan
        if named and self._is_field(failure.args[0], failure):
            args, message = failure.args[:1], repr(failure.args[0])
        elif is_json(failure.message) and not failure.args:
            args, message = [], planner.plan(failure.message, column)
        else:
            args = [self._wording(arg, failure, step, column) for arg in failure.args]
            message = Derived(repr, args[0]) if named else self._wording(failure.message, failure, step, column)
        if (
            failure.args
            and "OSError" in failure.bases
            and str(failure.message).startswith(f"[Errno {failure.args[0]}]")
        ):
            number = failure.args[0]
            args = [number, os.strerror(number), *args[2:]] if type(number) is int and 0 < number < 200 else args
        frames, vocabulary = self._errors.frames(failure), self._survey.vocabulary
        fields = {
            "message": message,
            "args": args,
            "attributes": {
                name: self._wording(value, failure, step, column.child((name,), name, name, name))
                for name, value in failure.attributes.items()
                if planner.keeps(name) or name in vocabulary.symbols
            },
            "frames": frames,
            "function": self._errors.function(failure, frames),
            "cause": self._failure(failure.cause, step, column) if failure.cause else None,
        }
        if failure.type not in self._errors.types and not vocabulary.keeps_class(failure.module, failure.type):
            fields["type"] = self._pen.value(failure.type, keyed=True)
        return Derived(lambda masked: dataclasses.replace(failure, bases=list(failure.bases), **masked), fields)

    def _is_field(self, key: str, failure: Failure) -> bool:
        """Whether a key that was missed is a field's name, and not a value that the code looked up."""
        written = any(f"[{quote}{key}{quote}]" in str(frame[3]) for frame in failure.frames[-1:] for quote in "'\"")
        exact = key in self._survey.vocabulary.names or key in self._survey.headers or is_neutral_name(key)
        return exact and (written or key not in self._survey.missed)

    def _wording(self, value: Value, failure: Failure, step: Step, column: Column) -> Plan:
        planner = self._planner
        if type(value) is int and value == step.exit_code:
            return value
        if not isinstance(value, str) or is_json(value):
            return planner.plan(value, column)
        if value not in self._failures:
            cell = self._failures[value] = planner.whole(
                column, value, self._errors.message(value, failure, step.exit_code)
            )
            if " " in value:
                planner.texts[value] = cell
            else:
                cell.kind, cell.identity = planner.describe(column, value)
        return planner.use(self._failures[value])

    def _protocol(self, value: Value, place: str) -> Plan:
        self._planner.in_protocol = True
        plan = self.other(value, place)
        self._planner.in_protocol = False
        return plan

    def _once(self, item: Value, kind: str, fresh: bool = False) -> Plan:
        """A message or a tool's definition, which every later request repeats."""
        if fresh or id(item) not in self._by_object:
            content = kind.encode() + pack(item)
            if fresh or content not in self._by_content:
                self._by_content[content] = self._message(item, fresh) if kind == "message" else self._tool(item)
            self._by_object[id(item)] = self._by_content[content]
        return self._by_object[id(item)]

    def _conversation(self, value: dict[str, Value], fresh: bool = False) -> Plan:
        plan: dict[Value, Plan] = {}
        if not fresh:
            self._native_script = False
            self._reply_rules = rules_of(value.get("output_schema"), self._survey.vocabulary)
        for key, item in value.items():
            if key == "messages":
                plan[key] = [self._once(message, "message", fresh) for message in item]
            elif key == "tools" and isinstance(item, list):
                plan[key] = [self._once(tool, "tool") for tool in item]
            elif key == "output_schema":
                plan[key] = self._schema(item)
            elif key == "finish_reason":
                plan[key] = item if item in FINISH_REASONS else None
            elif key == "parameters" and isinstance(item, dict):
                plan[key] = self._parameters(item)
            else:
                plan |= _entries(self._protocol({key: item}, "a request"))
        return plan

    def _parameters(self, parameters: dict[str, Value]) -> Plan:
        plan: dict[Value, Plan] = {}
        for key, value in parameters.items():
            setting = key in SETTINGS and isinstance(value, int | float)
            # Code often seeds a model with the id of what it asks about.
            if (setting and (key != "seed" or value in self._survey.vocabulary.literals)) or (
                isinstance(value, str) and key == "previous_response_id" and value in self._response_ids
            ):
                plan[key] = value
            elif key in ("thinking", "stream_options") and isinstance(value, dict):
                plan[key] = self._parameters(value)
            else:
                plan |= _entries(self._protocol({key: value}, "a request"))
        return plan

    def _schema(self, schema: Value) -> Plan:
        if self._survey.open:
            return None
        planner, other = self._planner, functools.partial(self.other, place="a schema")
        return SchemaMasker(planner.declared, planner.member, other, self._survey.vocabulary).mask(schema)

    def _tool(self, tool: Value) -> Plan:
        if not isinstance(tool, dict):
            return self.other(tool)
        plan = _entries(self._protocol({k: v for k, v in tool.items() if k != "parameters"}, "a tool's definition"))
        return plan | ({"parameters": self._schema(tool["parameters"])} if "parameters" in tool else {})

    def _message(self, message: dict[str, Value], fresh: bool) -> Plan:
        role = message.get("role")
        plan: Plan = {"role": role if role in ROLES else "user", "parts": []}
        for part in message["parts"]:
            if not isinstance(part, dict) or part.get("type") not in PART_TYPES:
                masked = {"type": "other", "content": self._protocol(part, "a message")}
            elif part["type"] == "tool_call":
                content = b"part" + pack([part.get("id"), part.get("name"), _fingerprint(part.get("arguments"))])
                if fresh or content not in self._by_content:
                    self._by_content[content] = self._call(part, fresh)
                masked = self._by_content[content]
            else:
                masked = self._part(part, role == "assistant", fresh)
            plan["parts"].append(masked)
        rest = {key: value for key, value in message.items() if key not in plan}
        return plan | _entries(self._protocol(rest, "a message")) if rest else plan

    def _call_id(self, value: Value) -> Value:
        if not isinstance(value, str) or self._survey.open:
            return None
        prefix = re.match(r"(?:call|toolu|srvtoolu|fc|ctc)_|", value)
        assert prefix
        return prefix[0] + self._pen.ids.token(value[prefix.end() :]) if value[prefix.end() :] else value

    def _call(self, part: dict[str, Value], fresh: bool) -> Plan:
        name: Value = part.get("name")
        arguments = part.get("arguments")
        known = isinstance(name, str) and name in self._planner.shared.names
        shown = (
            name
            if known
            else self._pen.value(name, keyed=True)
            if isinstance(name, str) and not self._survey.open
            else None
        )
        plan = {"type": "tool_call", "id": self._call_id(part.get("id")), "name": shown}
        copies: Copies = {}
        self._planner.wrote_code = bool(part.get("custom"))
        if part.get("custom") and isinstance(arguments, str) and not is_json(arguments) and not self._survey.open:
            column = self._survey.root(("arguments", name), f"the arguments of {shown}", True)
            plan["arguments"] = self._planner.whole(column, arguments, mask_code(arguments, self._pen))
            self._planner.texts[arguments] = plan["arguments"]
        elif isinstance(arguments, str) and arguments.lstrip().startswith("{") and not is_json(arguments):
            # Cut short or malformed, and so it stays.
            plan["arguments"] = self._planner.broken_json(
                arguments, self._survey.root("malformed", "a tool call", True)
            )
        else:
            plan["arguments"] = self._arguments(name if known else "an unknown tool", arguments, copies)
        if fresh and known:
            self._calls[name].append(_Call(_fingerprint(arguments), copies, self._planner.wrote_code))
        return plan | ({"custom": True} if part.get("custom") else {})

    def _part(self, part: dict[str, Value], by_model: bool, fresh: bool) -> Plan:
        kind, content = part["type"], part.get("content")
        plan: dict[Value, Plan] = {"type": kind}
        if kind == "tool_call_response":
            column = self._survey.root("responses", "a tool's result")
            plan |= {
                "id": self._call_id(part.get("id")),
                "response": self._copy(part.get("response"), column, sent=True),
            }
        elif kind == "other" or not isinstance(content, str):
            self._planner.wrote_code = False
            plan["content"] = self._protocol(content, "a reply" if by_model else "a prompt")
            self._native_script |= fresh and self._planner.wrote_code
        else:
            plan["content"] = self._text(content, by_model, fresh)
        rest = {key: value for key, value in part.items() if key not in plan}
        return plan | _entries(self._protocol(rest, "a message")) if rest else plan

    def _text(self, text: str, by_model: bool, fresh: bool) -> Plan:
        planner = self._planner
        fenced = _FENCED_JSON.fullmatch(text) if text.rstrip().endswith("```") else None
        body = fenced[2] if fenced else text
        self._replies += [text] * fresh
        # The code may look up what a JSON reply names, as a tool does its arguments.
        column = (
            self._survey.root("replies", "the model's reply", True)
            if by_model
            else self._survey.root("prompts", "a prompt")
        )
        if is_json(body):
            if fresh:
                copies: Copies = {}
                planner.rules = self._reply_rules
                plan = planner.plan(body, column, copies)
                planner.rules = {}
                self._latest[_fingerprint(body)] = _Original(column, copies, plan)
            else:
                plan = self._copy(body, column, sent=False)
            return _around(fenced[1], plan, fenced[3]) if fenced else plan
        if self._survey.open:
            return None
        cell = None if fresh else self._said.get(text) or planner.texts.get(text)
        if cell is None:
            cell = self._said[text] = planner.whole(
                column, text, planner.reply(text) if by_model else self._pen.prose(text)
            )
            if len(text.split(None, 2)) > 2:
                planner.texts[text] = cell
        return cell


def _ours(step: Step, output: dict[Value, Value]) -> dict[Value, Value]:
    """What of an event's output our own code measured, and so repeated in `protocol`."""
    protocol = step.meta.get("protocol")
    return {key: protocol[key] for key in output if key in protocol} if isinstance(protocol, dict) else {}


def _entries(plan: Plan) -> dict[Value, Plan]:
    return plan if isinstance(plan, dict) else {}


def _around(before: str, plan: Plan, after: str) -> Plan:
    return Derived(lambda text: f"{before}{text}{after}", plan)
