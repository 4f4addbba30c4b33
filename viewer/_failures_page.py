"""Failures grouped by step and error type."""

import math

import streamlit as st

from ..replay.query import FailureGroup, failure_groups, occurrences
from ..replay.reader import Filters
from ..schemas import Step
from ._dom import Child, Node, h, show
from ._parts import (
    PAGE,
    counted,
    empty,
    heading,
    icon,
    page_number,
    pager,
    period,
    run_status,
    since,
    step_icon,
    table,
    tier_pill,
)
from ._visit import Visit

_BARS = 30


def failures_page(visit: Visit) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="top"):
        title = st.container()
        days = period(visit)
    start = since(visit, days)
    groups = visit.reader.query(lambda snapshot: failure_groups(snapshot, start, visit.offset))
    asked = tuple(visit.params.get(name, "") for name in ("kind", "group", "error"))
    group = next((g for g in groups if (g.kind, g.name, g.error_type) == asked), None)
    first = visit.today - days + 1 if days else min([visit.today - 13, *(d for g in groups for d in g.by_day if d > 0)])
    with title:
        if group:
            back = h("a", "Failures", href=visit.link(page="failures", days=days))
            summary = f"{counted(group.steps, 'failure')} in {counted(group.runs, 'run')}"
            show(
                "failures-heading",
                h("nav.crumbs", back, icon("chevron_right"), group.name),
                heading([group.name, h("code.bad", group.error_type)], summary),
            )
        else:
            show("failures-heading", heading("Failures", "Grouped by the step that failed and how it failed."))
    show("failures-body", _group(visit, group, start) if group else _groups(visit, groups, first, days))


def _groups(visit: Visit, groups: list[FailureGroup], first: int, days: int | None) -> Child:
    if not groups:
        return empty("check_circle", "No failures", "No step failed in this period.")
    start = page_number(visit, len(groups)) * PAGE
    rows: list[list[Child]] = [
        [
            h(
                "a.run",
                step_icon(Step(step_id="", kind=group.kind, name="")),
                h("strong", group.name),
                href=visit.link(page="failures", days=days, kind=group.kind, group=group.name, error=group.error_type),
            ),
            h("code.bad", group.error_type),
            _trend(visit, group, first),
            h("span.dim", visit.time(group.first_at, "%b %d, %H:%M")),
            h("span.dim", visit.time(group.last_at, "%b %d, %H:%M")),
            f"{group.steps:,}",
            f"{group.runs:,}",
        ]
        for group in groups[start : start + PAGE]
    ]
    columns = [
        "Step",
        "Error",
        f"Trend over {counted(visit.today - first + 1, 'day')}",
        "First seen",
        "Last seen",
        "Failures",
        "Runs",
    ]
    return [table(columns, rows, ["Failures", "Runs"]), pager(visit, len(groups), "group")]


def _trend(visit: Visit, group: FailureGroup, first: int) -> Node:
    width = math.ceil((visit.today - first + 1) / _BARS)
    counts = [0] * math.ceil((visit.today - first + 1) / width)
    for day, count in group.by_day.items():
        if first <= day <= visit.today:
            counts[-1 - (visit.today - day) // width] += count

    def bar(number: int, count: int) -> Node:
        last = visit.today - (len(counts) - 1 - number) * width
        when = visit.time(visit.start_of(last) + 7_200_000_000, "%b %d")
        title = f"{counted(count, 'failure')} {'on' if width == 1 else f'in the {width} days to'} {when}"
        return h("span" + ".some" * bool(count), style=f"height: {100 * count / max(1, *counts):.0f}%", title=title)

    return h("span.trend", (bar(number, count) for number, count in enumerate(counts)))


def _group(visit: Visit, group: FailureGroup, start: int) -> Child:
    offset = page_number(visit, group.steps) * PAGE
    found = visit.reader.query(lambda snapshot: occurrences(snapshot, group, start, PAGE, offset))
    runs = {run.run_id: run for run in visit.reader.runs(Filters(run_ids=tuple({row["run_id"] for row in found})))}
    rows: list[list[Child]] = [
        [
            h(
                "a.run",
                h("strong", run.name),
                h("code", run.run_id[:8]),
                href=visit.link(run=run.run_id, step=row["step_id"]),
            ),
            run_status(run),
            tier_pill(visit, run.tier),
            h("span.dim", visit.time(row["started_at"])),
        ]
        for row in found
        if (run := runs.get(row["run_id"]))
    ]
    return [table(["Run", "Status", "Tier", "Failed at"], rows), pager(visit, group.steps, "failure")]
