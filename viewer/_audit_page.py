"""Who read, exported or was refused what."""

import streamlit as st

from ..recorder.store import Row
from ..replay.audit import TrailFilters, count_trail, trail
from ..schemas import Refused
from ._dom import Child, h, show
from ._parts import PAGE, choice, empty, heading, mono, page_number, pager, period, pill, since, table
from ._visit import Visit

_DECISIONS = {"all": "All", "refused": "Refused"}


def audit_page(visit: Visit) -> None:
    if not visit.person.may_audit:
        visit.reader.audit("audit", decision="refused")
        raise Refused("The audit page is for the policy's auditors. Ask whoever runs this viewer to list you.")
    show("audit-heading", heading("Audit", ["Who did what. Check the trail with ", mono("tracemask verify"), "."]))
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        who, action, run = (
            st.text_input(label, placeholder=label, label_visibility="collapsed", **visit.bind(name, None, "")).strip()
            for name, label in (("who", "Person"), ("action", "Action"), ("about", "Run id"))
        )
        decision = choice(visit, "Decision", "show", _DECISIONS)
        days = period(visit)
    filters = TrailFilters(
        who=who or None,
        action=action or None,
        decision="refused" if decision == "refused" else None,
        run_id=visit.reader.find(run).run_id if run else None,
        since=since(visit, days) or None,
    )
    total = count_trail(visit.reader, filters)
    if not total:
        show(
            "audit-body",
            empty("filter_list_off", "No entry matches", h("a", "Clear the filters", href=visit.link(page="audit"))),
        )
        return
    rows = (_row(visit, entry) for entry in trail(visit.reader, filters, PAGE, page_number(visit, total) * PAGE))
    columns = ["Time", "Person", "Action", "Decision", "Subject", "Run", "Tier", "Clearance"]
    show("audit-body", table(columns, rows), pager(visit, total, "entry", plural="entries"))


def _row(visit: Visit, entry: Row) -> list[Child]:
    run_id = entry["run_id"]
    return [
        h("span.dim", visit.time(entry["time"])),
        entry["who"],
        h("strong", entry["action"]),
        pill(entry["decision"] or "", "good" if entry["decision"] == "allowed" else "bad"),
        h("span", entry["subject"], title=entry["subject"]),
        run_id and h("a", mono(run_id[:8]), href=visit.link(run=run_id)),
        entry["tier"],
        entry["clearance"],
    ]
