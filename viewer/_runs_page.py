"""The list of runs, with filters and search."""

import datetime as dt
from collections.abc import Sequence

import streamlit as st

from ..recorder.store import Snapshot
from ..replay.display import cost, duration, tokens
from ..replay.query import DEPTH, Hit, common_names, search
from ..replay.reader import Filters, count_runs, list_runs
from ..schemas import RunSkeleton
from ._dom import Child, Node, h, show
from ._parts import (
    PAGE,
    button,
    choice,
    command,
    counted,
    empty,
    heading,
    icon,
    page_number,
    pager,
    period,
    run_flags,
    run_status,
    section,
    since,
    table,
    tier_pill,
)
from ._visit import Visit

_NAMED = ("agent", "tool", "model", "tier", "session", "from", "to")
_FIRST_DAY = dt.date(1970, 1, 1).toordinal()
_DEEPEST_SEARCH = 10_000
_FIRST_AGENT = """from tracemask.recorder import agent, tool

@tool(rerun=True)
def divide(a: float, b: float) -> float:
    return a / b

@agent
def main() -> float:
    return divide(1, 0)

if __name__ == "__main__":
    main()"""


def runs_page(visit: Visit) -> None:
    show("runs-heading", heading("Runs"))
    toolbar = st.container(horizontal=True, vertical_alignment="center", key="toolbar")
    if not visit.remember("any run", None, lambda: visit.reader.count() or None):
        show("runs-body", _first_run(visit))
        return
    with toolbar:
        # The search text may be a secret, so it is kept out of the URL and the browser's history.
        text = st.text_input(
            "Search",
            key="search",
            placeholder="Search by request id, prompt hash or text",
            type="search",
            label_visibility="collapsed",
            max_chars=500,
            persist_state="session",
        ).strip()
        filters = _filters(visit)
    chips = [
        h(
            "a",
            f"{name}: {visit.params[name][:60]}",
            icon("close"),
            href=visit.here(**{name: None, "p": None}),
            title="Remove this filter",
        )
        for name in _NAMED
        if visit.params.get(name)
    ]
    body = _found(visit, text, filters) if text else _listed(visit, filters)
    show("runs-body", h("nav.chips", chips) if chips else None, body)


def _filters(visit: Visit) -> Filters:
    shown = choice(visit, "Show", "show", {"all": "All", "failed": "Failed"})
    days = period(visit)
    # The filters are built only while the popover is open, because listing the names reads the whole store.
    more = st.popover("Filters", icon=":material/filter_list:", key="filters", on_change="rerun")
    if more.open:
        with more:
            _more_filters(visit)
    first, last = (_day(visit.params.get(name)) for name in ("from", "to"))
    start = max(since(visit, days), visit.start_of(first.toordinal() - _FIRST_DAY) if first else 0)
    return Filters(
        failed=shown == "failed",
        agent=visit.params.get("agent") or None,
        tool=visit.params.get("tool") or None,
        model=visit.params.get("model") or None,
        tier=visit.params.get("tier") or None,
        session_id=visit.params.get("session") or None,
        since=start or None,
        until=visit.start_of(last.toordinal() - _FIRST_DAY + 1) if last else None,
    )


def _more_filters(visit: Visit) -> None:
    names = visit.remember("names", None, lambda: visit.reader.query(common_names), seconds=30)
    for name, known in (names | {"tier": list(visit.store.tiers.names)}).items():
        options = list(dict.fromkeys([*known, *filter(None, [visit.params.get(name)])]))
        st.selectbox(
            name.title(),
            options,
            index=None,
            placeholder="Any",
            accept_new_options=name != "tier",
            width=320,
            **visit.bind(name, options),
        )
    st.text_input("Session", placeholder="Any", width=320, **visit.bind("session", None, ""))
    with st.container(horizontal=True, width=320):
        for name in ("from", "to"):
            bound = visit.bind(name, None)
            st.session_state[bound["key"]] = _day(visit.params.get(name))
            st.date_input(name.title(), None, dt.date(1970, 1, 1), dt.date(2199, 1, 1), format="YYYY-MM-DD", **bound)


def _day(text: str | None) -> dt.date | None:
    try:
        day = dt.date.fromisoformat(text or "")
    except ValueError:
        return None
    return day if 1970 <= day.year < 2199 else None


def _listed(visit: Visit, filters: Filters) -> Child:
    def page(snapshot: Snapshot) -> tuple[int, list[RunSkeleton]]:
        total = count_runs(snapshot, filters)
        return total, list_runs(snapshot, filters, PAGE, page_number(visit, total) * PAGE)

    total, runs = visit.reader.query(page)
    if not total:
        return empty("filter_list_off", "No run matches", h("a", "Clear the filters", href=visit.link()))
    return [runs_table(visit, runs), pager(visit, total, "run")]


def _found(visit: Visit, text: str, filters: Filters) -> Child:
    depth = min(max(DEPTH, visit.number("depth")), _DEEPEST_SEARCH)
    found = visit.remember("search", (text, filters, depth), lambda: search(visit.reader, text, filters, depth), 60)
    start = page_number(visit, len(found.hits)) * PAGE
    hits = {hit.run_id: hit for hit in found.hits[start : start + PAGE]}
    scope = f"Text was looked for in {'the newest ' * found.more}{counted(found.read, 'run')} within your clearance."
    further = (
        button("Search further back", visit.here(depth=depth * 5)) if found.more and depth < _DEEPEST_SEARCH else None
    )
    if not hits:
        above = " Runs above it are found only by their ids and names." * (visit.clearance != visit.store.tiers.top)
        return empty("search_off", "Nothing found" + " so far" * found.more, scope + above, action=further)
    note = h("p.dim.scope", scope if found.read else None, further)
    runs = visit.reader.runs(Filters(run_ids=tuple(hits)))
    return [runs_table(visit, runs, [hits[run.run_id] for run in runs]), pager(visit, len(found.hits), "run"), note]


def runs_table(visit: Visit, runs: Sequence[RunSkeleton], hits: Sequence[Hit] = ()) -> Node:
    unknown = h("span.dim", "–", title="Not known")

    def row(run: RunSkeleton, hit: Hit | None) -> list[Child]:
        href = visit.link(run=run.run_id, step=hit and hit.step_id)
        return [
            h("a.run", h("strong", run.name), h("code", run.run_id[:8]), href=href),
            *([hit.where] if hit else []),
            [run_status(run), run_flags(run)],
            tier_pill(visit, run.tier),
            h("span.dim", visit.time(run.started_at)),
            duration(run.started_at, run.ended_at) or unknown,
            f"{run.steps:,}",
            tokens(run) or unknown,
            cost(run.cost_usd, run.cost_partial) or unknown,
        ]

    numbers = ["Duration", "Steps", "Tokens", "Cost"]
    columns = ["Run", *["Found in"] * bool(hits), "Status", "Tier", "Started", *numbers]
    return table(columns, (row(run, hits[n] if hits else None) for n, run in enumerate(runs)), numbers)


def _first_run(visit: Visit) -> Node:
    return h(
        "div.narrow.centred",
        empty("radio_button_checked", "No runs yet", "Record one, then ", h("a", "look again", href=visit.link()), "."),
        section("Record a script as it is", command("tracemask record my_agent.py")),
        section("Or mark its agent and tools, so that replay can execute them", command(_FIRST_AGENT)),
        section(
            "Or import traces that you have", command("tracemask import traces.json --tier " + visit.store.tiers.top)
        ),
        section("Or look around with sample runs", command("tracemask demo")),
    )
