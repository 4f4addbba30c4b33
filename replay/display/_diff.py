"""Lines up the steps of two runs, and says where two values first differ."""

import dataclasses
import difflib
import json
import os
from dataclasses import dataclass, field

from ...schemas import ROOT_ALIAS, Recording, Step, Value, jsonable, replace_text

_AROUND = 30


@dataclass
class Pair:
    """One side is None for a step that only the other run has."""

    left: Step | None
    right: Step | None
    depth: int
    difference: str | None = field(repr=False)


def difference(left: Value, right: Value, path: str) -> str | None:
    """The first place where two values differ, in words."""
    return _difference(jsonable(left), jsonable(right), path) if left is not right and left != right else None


def _difference(left: Value, right: Value, path: str) -> str | None:
    if left == right:
        return None
    if isinstance(left, dict) and isinstance(right, dict):
        for key in [*left, *(key for key in right if key not in left)]:
            if key not in left or key not in right:
                return f"{path}.{key} was {'added' if key in right else 'removed'}"
            if found := _difference(left[key], right[key], f"{path}.{key}"):
                return found
    if isinstance(left, list) and isinstance(right, list):
        for index, pair in enumerate(zip(left, right, strict=False)):
            if found := _difference(*pair, f"{path}[{index}]"):
                return found
        return f"{path} has {len(right)} items, not {len(left)}"
    texts = [v if isinstance(left, str) and isinstance(right, str) else json.dumps(v) for v in (left, right)]
    start = max(0, len(os.path.commonprefix(texts)) - _AROUND)  # noqa: RUF071
    was, now = (
        f"{'…' * bool(start)}{t[start : start + 3 * _AROUND]}{'…' * (len(t) > start + 3 * _AROUND)}" for t in texts
    )
    return (
        f"{path} was {was!r} and is {now!r}"
        if isinstance(left, str) and isinstance(right, str)
        else f"{path} was {was} and is {now}"
    )


def outcome(step: Step) -> str:
    return {"ok": "passed", "error": f"failed with {step.error_type}"}.get(step.status, "did not finish")


def outcome_difference(left: Step, right: Step) -> str | None:
    if (left.status, left.error_type) != (right.status, right.error_type):
        return f"it {outcome(right)}, where before it {outcome(left)}"
    return difference(left.exit_code, right.exit_code, "the exit code")


def step_difference(left: Step, right: Step, *, values: bool = True) -> str | None:
    found = difference(left.name, right.name, "the name") or outcome_difference(left, right)
    if found or not values:
        return found
    messages = [step.error and step.error.message for step in (left, right)]
    return (
        difference(left.input, right.input, "input")
        or difference(messages[0], messages[1], "the error")
        or difference(left.output, right.output, "output")
    )


def _without_run_folder(step: Step, root: str | None) -> Step:
    """The step without the path of the run's temporary folder, which differs between any two runs."""
    if root is None:
        return step
    input, output = replace_text([step.input, step.output], {root: ROOT_ALIAS})
    error = step.error and dataclasses.replace(step.error, message=step.error.message.replace(root, ROOT_ALIAS))
    return dataclasses.replace(step, input=input, output=output, error=error)


def align(left: Recording, right: Recording) -> list[Pair]:
    """Values are compared only if both runs are real: two twins' mocks differ whatever the data was."""
    sides = [[(depth, _without_run_folder(step, run.root)) for depth, step in run.tree()] for run in (left, right)]
    keys = [[(depth, s.kind, s.name if s.kind == "tool" else "") for depth, s in side] for side in sides]
    values = not left.masked and not right.masked
    pairs = []
    for change, a, a_end, b, b_end in difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        if change == "equal":
            for (depth, first), (_, second) in zip(sides[0][a:a_end], sides[1][b:b_end], strict=True):
                pairs.append(Pair(first, second, depth, step_difference(first, second, values=values)))
        else:
            pairs += [Pair(step, None, depth, "only in the first run") for depth, step in sides[0][a:a_end]]
            pairs += [Pair(None, step, depth, "only in the second run") for depth, step in sides[1][b:b_end]]
    return pairs
