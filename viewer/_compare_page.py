"""Two runs, step against step."""

import streamlit as st

from ..replay.display import Pair, align
from ..replay.reader import Filters
from ..schemas import Recording, Step
from ._dom import Child, Node, h, show
from ._parts import banner, counted, empty, facts, heading, pill, run_facts, run_status
from ._sides import changed_lines, side, side_by_side
from ._steps import step_title
from ._timeline import step_list, step_row, stepper
from ._visit import Visit, state_of

_CHOICES = 50


def compare_page(visit: Visit) -> None:
    show("compare-heading", heading("Compare", "Choose two runs, or paste their ids."))
    first, second = _choose(visit)
    if not (first and second):
        show("compare-body", empty("difference", "Choose two runs", "Their steps are lined up, with what differs."))
        return
    left, right = visit.recording(first, "run"), visit.recording(second, "other run")
    key = [(state_of(recording.run), id(recording)) for recording in (left, right)]
    # The key holds the recordings' id(). They are cached too, so that Python cannot reuse those ids.
    pairs = visit.remember("pairs", tuple(key), lambda: (align(left, right), left, right))[0]
    summaries = h("div.sides-by-side.compared", (_summary(visit, recording) for recording in (left, right)))
    show("compare-body", summaries, _steps(visit, pairs, left, right))


def _choose(visit: Visit) -> list[str | None]:
    chosen = [visit.reader.find(visit.params[name]) for name in "ab" if visit.params.get(name)]
    alike = visit.reader.runs(Filters(agent=chosen[0].name), _CHOICES) if chosen else []
    labels = {
        run.run_id: f"{run.name} · {run.run_id[:8]} · {visit.time(run.started_at)}"
        + " · failed" * bool(run.failed_steps)
        for run in [*chosen, *alike, *visit.reader.runs(limit=_CHOICES)]
    }
    visit.params |= dict(zip(filter(visit.params.get, "ab"), (run.run_id for run in chosen), strict=True))
    return [
        column.selectbox(
            title,
            list(labels),
            index=None,
            format_func=lambda run_id: labels.get(run_id, run_id),
            placeholder=title,
            accept_new_options=True,
            label_visibility="collapsed",
            **visit.bind(name, labels),
        )
        for column, name, title in zip(st.columns(2), "ab", ("First run", "Second run"), strict=True)
    ]


def _summary(visit: Visit, recording: Recording) -> Node:
    run = recording.run
    link = h("a.run", h("strong", run.name), h("code", run.run_id[:8]), href=visit.link(run=run.run_id))
    body = h("div.body", facts(run_facts(visit, run), "strip"), banner(visit, recording, brief=True))
    return h("div.card", h("header", link, run_status(run)), body)


def _left_or_right(pair: Pair) -> Step:
    step = pair.left or pair.right
    assert step is not None
    return step


def _steps(visit: Visit, pairs: list[Pair], left: Recording, right: Recording) -> Child:
    if not pairs:
        return None
    differing = [number for number, pair in enumerate(pairs) if pair.difference]
    current = min(visit.number("n"), len(pairs)) - 1 if visit.number("n") else [*differing, 0][0]
    chosen = pairs[current]

    def href(number: int) -> str:
        return visit.here(n=number + 1, open=None, part=None)

    def row(number: int) -> Node:
        pair = pairs[number]
        mark = "differs" if pair.left and pair.right else "first only" if pair.left else "second only"
        return step_row(
            _left_or_right(pair), pair.depth, href(number), number == current, pair.difference and pill(mark, "warn")
        )

    sides = [
        side(visit, title, slot, step, "This run has no such step.", masked=recording.masked)
        for title, slot, step, recording in (
            ("First run", "a", chosen.left, left),
            ("Second run", "b", chosen.right, right),
        )
    ]
    limit = h("p.dim", "Only steps and outcomes are compared, since mocks differ whatever the data was.")
    body = [
        side_by_side(sides[0], sides[1], chosen.difference),
        limit if left.masked or right.masked else changed_lines(chosen.left, chosen.right),
    ]
    head = h("header", step_title(_left_or_right(chosen)), stepper(len(pairs), current, href))
    listing = step_list(f"{len(differing):,} of {counted(len(pairs), 'step')} differ", len(pairs), current, row, href)
    return h("div.split.slim", listing, h("div.card.detail", head, h("div.body", body)))
