"""A run's messages, in order."""

from ..replay.display import folded_value
from ..schemas import Message, Recording, Step
from ._dom import Child, h
from ._parts import empty, page_number, pager, tabs
from ._steps import conversation_in, messages_view
from ._values import one_line
from ._visit import Visit

_PAGE = 40
_MOST_THREADS = 30


def threads(recording: Recording) -> list[Step]:
    """The last model call of each conversation. A run has several when it has sub-agents or starts afresh."""
    ends: list[Step] = []
    for step in recording.steps:
        if step.kind == "model" and (asked := conversation_in(step.input)):
            for number in range(len(ends) - 1, max(-1, len(ends) - 1 - _MOST_THREADS), -1):
                earlier = conversation_in(ends[number].input)
                if asked[: len(earlier)] == earlier:
                    ends[number] = step
                    break
            else:
                ends.append(step)
    return ends


def _messages(step: Step) -> list[Message]:
    return conversation_in(step.input) + conversation_in(step.output)


def _paged(visit: Visit, recording: Recording, messages: list[Message]) -> Child:
    start = page_number(visit, len(messages), _PAGE) * _PAGE
    page = messages[start : start + _PAGE]
    return [
        messages_view(visit, "m", folded_value(page) if recording.twin else page, start),
        pager(visit, len(messages), "message", _PAGE),
    ]


def conversation_tab(visit: Visit, recording: Recording) -> Child:
    ends = threads(recording)
    if not ends:
        # A coding agent's transcript has the replies, but not what each call was sent.
        if said := [item for step in recording.steps if step.kind == "model" for item in conversation_in(step.output)]:
            return h(
                "div.narrow", h("p.dim", "Only the model's replies were recorded."), _paged(visit, recording, said)
            )
        why = "Messages are payload." if recording.view == "skeleton" else "This run has no model call with messages."
        return empty("forum", "No conversation", why)
    asked = [step for step in recording.steps if step.step_id == visit.params.get("step") and _messages(step)]
    step = [*asked, *ends][0]
    listed = ends[:_MOST_THREADS]
    entries = [
        (
            f"{n}. {one_line(end.name, 30)}",
            visit.link(run=recording.run.run_id, tab="conversation", step=end.step_id),
            end is step,
        )
        for n, end in enumerate(listed, 1)
    ]
    if step not in ends:
        entries.append(("Up to the chosen step", visit.here(), True))
    return h(
        "div.narrow",
        tabs(entries, "chips") if entries[1:] else None,
        h("p.dim", f"Open the other {len(ends) - len(listed):,} from their steps.")
        if len(ends) > len(listed)
        else None,
        _paged(visit, recording, _messages(step)),
    )
