"""Runs the engine, and shows its verdict with the recorded and replayed steps side by side."""

import io
from urllib.parse import parse_qsl

import streamlit as st

from ..replay.display import cause_lines
from ..replay.engine import Replay, ReplayedStep
from ..replay.export import download_bundle
from ..schemas import BadInput, Recording
from ._dom import Child, Node, h, send_file, show
from ._jobs import ReplayJob
from ._parts import command, empty, facts, icon, notice, pill, section, with_code_spans
from ._sides import changed_lines, side, side_by_side
from ._steps import step_title
from ._timeline import step_list, step_row, stepper
from ._values import value_view
from ._visit import Visit, state_of

_LARGEST_BUNDLE = 100 << 20
_KEPT_SECONDS = 3600
_KEPT_REPLAYS = 3
_NONE_KEPT = "No real value. A twin always shows the run's steps, structure and formats."
_VERDICTS = {
    "reproduced": ("good", "check_circle"),
    "fixed": ("good", "task_alt"),
    "played": ("info", "play_circle"),
    "diverged": ("bad", "alt_route"),
    "lost": ("bad", "search_off"),
    "unproven": ("bad", "alt_route"),
}


def replay_button(visit: Visit, recording: Recording) -> None:
    run, closed = recording.run, recording.view == "skeleton"
    slot = f"replay {run.run_id}"
    job = visit.recall(slot, state_of(run))
    if st.button("Replay", type="primary", icon=":material/play_arrow:", disabled=closed, key="replay") and not closed:
        if job is None or job.done.is_set():
            visit.forget(slot)
            code = visit.site.code_folders(visit.store)
            visit.remember(slot, state_of(run), lambda: ReplayJob(visit.reader, run.run_id, code), _KEPT_SECONDS)
            visit.keep_latest("replay ", _KEPT_REPLAYS)
        st.query_params.from_dict(dict(parse_qsl(visit.link(run=run.run_id, tab="replay")[2:])))
        st.rerun()


def replay_tab(visit: Visit, recording: Recording) -> None:
    job: ReplayJob | None = visit.recall(f"replay {recording.run.run_id}", state_of(recording.run))
    if job is None or recording.view == "skeleton":
        show("run-body", _before_replay(visit, recording))
    elif not job.done.is_set():
        doing = [h("h2", job.doing), h("p", with_code_spans(_what_happens(visit, recording)))]
        show("run-body", h("div.empty", h("span.spinner"), doing))
        job.done.wait(1)
        # Rerun the whole page, so that the sign-in is checked again before the result is shown.
        st.rerun()
    elif job.result is None:
        show("run-body", notice("bad", "error", "The replay could not run.", with_code_spans(job.problem)))
    else:
        if not job.seen and recording.masked:
            # The replay may have stored a better twin, so drop the cached one that the other tabs show.
            visit.forget("run")
        job.seen = True
        show("run-body", _verdict(visit, job.result), _steps(visit, job.result))
        _footer(visit, job.result)


def _what_happens(visit: Visit, recording: Recording) -> str:
    source = "the twin's mocks" if recording.masked else "the recording"
    if recording.code is None:
        return f"This run was recorded with no agent code, so nothing is executed. Its steps are played from {source}."
    if not visit.site.code_folders(visit.store):
        return (
            f"This viewer has no code folder, so nothing is executed. The steps are played from {source}. "
            "Whoever starts it can give one with `--code`."
        )
    return (
        "The agent's own code runs in a sandbox with no network. Tools marked `rerun` are executed. "
        f"Model calls and other tools are answered from {source}."
    )


def _before_replay(visit: Visit, recording: Recording) -> Node:
    if recording.view == "skeleton":
        return empty("lock", "Nothing to replay", with_code_spans(recording.notice))
    return empty("play_circle", "Press Replay, at the top right", with_code_spans(_what_happens(visit, recording)))


def _verdict(visit: Visit, replay: Replay) -> Node:
    tone, symbol = _VERDICTS[replay.verdict]
    pairs: list[tuple[str, Child]] = [
        ("Values", replay.checked_on),
        ("Executed", f"{sum(step.executed for step in replay.steps):,} of {len(replay.steps):,} steps"),
        ("Isolation", replay.isolation),
    ]
    twin = replay.recording.twin
    lists = [
        ("Cause", cause_lines(twin) if twin else []),
        ("First difference", [replay.first_difference] if replay.first_difference else []),
        ("Recorded at commit", [replay.commit[:12]] if replay.commit else []),
        ("Code changed since the run", replay.changed_files),
        (
            "Disclosed to keep the failure",
            replay.disclosed or [_NONE_KEPT] * (replay.masked and replay.verdict != "lost"),
        ),
        ("What the failure needs", twin.shapes if twin else []),
    ]
    notes = [
        (title, h("ul", (h("li", line[:2000]) for line in lines[:200]), h("li", "…") if lines[200:] else None))
        for title, lines in lists
        if lines
    ]
    top = h("header", icon(symbol), h("div", h("h2", replay.verdict), h("p", replay.reason)), facts(pairs, "strip"))
    return h(f"div.card.verdict.{tone}", top, facts(notes) if notes else None, role="status")


def _steps(visit: Visit, replay: Replay) -> Child:
    steps = replay.steps
    if not steps:
        return None
    notable = [n for n, step in enumerate(steps) if step.verdict] + [n for n, s in enumerate(steps) if s.difference]
    current = min(visit.number("n") - 1, len(steps) - 1) if visit.number("n") else [*notable, 0][0]
    chosen = steps[current]

    def href(number: int) -> str:
        return visit.link(run=replay.recording.run.run_id, tab="replay", n=number + 1)

    def row(number: int) -> Node:
        step = steps[number]
        return step_row(step.step, step.depth, href(number), number == current, _mark(step))

    how = pill("executed", "accent") if chosen.executed else pill("answered from the recording")
    mocks = pill("mocks", "warn") if replay.masked else None
    left = side(
        visit, ["Recorded", mocks], "a", chosen.recorded, "The recording has no such call.", masked=replay.masked
    )
    right = side(
        visit,
        ["Replayed", how if chosen.replayed else None],
        "b",
        chosen.replayed,
        "The replay did not come this far.",
        masked=replay.masked,
    )
    changes = changed_lines(chosen.recorded, chosen.replayed) if chosen.difference else None
    head = h("header", step_title(chosen.step), stepper(len(steps), current, href))
    detail = h("div.card.detail", head, h("div.body", side_by_side(left, right, chosen.difference), changes))
    tree = [(step.depth, step.step) for step in steps]
    listing = step_list(
        "Steps", len(steps), current, row, href, tree, lambda n: bool(steps[n].difference) or not steps[n].replayed
    )
    return h("div.split.slim", listing, detail)


def _mark(step: ReplayedStep) -> Child:
    if step.replayed is None or step.recorded is None:
        return pill("not reached") if step.replayed is None else pill("new", "warn")
    return pill("differs", "warn") if step.difference else pill("executed", "accent") if step.executed else None


def _footer(visit: Visit, replay: Replay) -> None:
    run = replay.recording.run
    printed = section("What the code printed", value_view(visit, "printed", replay.output)) if replay.output else None
    if not replay.masked:
        below = visit.store.tiers.names[: visit.store.tiers.rank(run.tier)]
        links = [(f"Preview as {tier}", visit.link(run=run.run_id, tab="replay", **{"as": tier})) for tier in below]
        preview = h("p.buttons", (h("a.button", icon("theater_comedy"), text, href=href) for text, href in links))
        lower = section(
            "For a reader with a lower clearance", h("p.dim", "See their twin and get its bundle."), preview
        )
        debug = section("Debug it in a terminal", command(f"tracemask replay {run.run_id[:8]} --pdb"))
        show("replay-footer", printed, debug, lower if below else None)
        return
    if replay.recording.pending:
        text = "This twin is pending. Its readers get it, and it has a bundle, once it is approved."
        approve = command(f"tracemask review approve {run.run_id[:8]}")
        show("replay-footer", printed, section("Release it", h("p.dim", text), approve))
        return
    name = f"{run.run_id[:8]}-{visit.clearance.replace(' ', '-')}.tmbundle"
    text = "The bundle is this twin as one file. Run it in the folder with the agent's code; it needs no store or keys."
    show("replay-footer", printed, section("Take it with you", h("p.dim", text)))
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.button("Download the bundle", icon=":material/download:", key="bundle")
        show("bundle-command", command(f"tracemask replay {name} --pdb"))
    if wanted:
        bundle = _SizeLimitedBuffer(f"tracemask twin {run.run_id[:8]} --as {visit.clearance} -o {name}")
        notices = download_bundle(visit.reader, replay.recording, visit.site.code_folders(visit.store), bundle)
        send_file(name, bundle.getvalue())
        show("bundle-notices", [notice("warn", "lock", "Left out:", text) for text in notices])


class _SizeLimitedBuffer(io.BytesIO):
    def __init__(self, remedy: str) -> None:
        super().__init__()
        self.remedy = remedy

    def write(self, data: "bytes | memoryview", /) -> int:  # type: ignore[override]
        if self.tell() + len(data) > _LARGEST_BUNDLE:
            raise BadInput(f"This bundle is over 100 MiB, too large for the browser. Use `{self.remedy}`.")
        return super().write(data)
