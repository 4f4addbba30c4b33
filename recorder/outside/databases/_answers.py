"""What a database said, as the drivers here pass it around and as a step stores it."""

from ....schemas import DatabaseOutput, DriverFacts, Step, StepMeta, Value


class Answer(DatabaseOutput, total=False):
    protocol: DriverFacts
    """A step has this in its `meta`, where masking leaves it alone."""


def output_and_meta(answer: Answer | None) -> tuple[Value, StepMeta]:
    output: dict[str, Value] = dict(answer or {})
    facts = output.pop("protocol", None)
    return output or None, {"protocol": {"driver": facts}} if facts else {}


def answer_in(step: Step, output: Value) -> Answer:
    answer: Answer = output.copy() if output else {}
    answer["protocol"] = step.meta.get("protocol", {}).get("driver", {})
    return answer
