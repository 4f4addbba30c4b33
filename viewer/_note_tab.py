"""Publishes a lab note on a run. What may go where is for `publish_note` and the export gate to decide."""

import streamlit as st

from ..recorder.store import POLICY_FILE
from ..replay.export.notes import Draft, Published, publish_note
from ..schemas import BadInput, Recording, Refused
from ._dom import Child, h, send_file, show
from ._parts import command, empty, facts, mono, notice, section, with_code_spans
from ._visit import Visit

_DOWNLOAD = ""
_ABOUT = (
    "A lab note lets a stranger check a claim. It is a signed page with the prompt, the output, the hashes, and what "
    "was executed as against what the model only said."
)
_LIMITS = (
    "Publishing is an export. A destination accepts nothing above its tier, and a run above it can go only masked. "
    "Your own words are never masked, so read the note before you pass it on."
)


def note_tab(visit: Visit, recording: Recording) -> None:
    run, store = recording.run, visit.store
    if recording.view == "skeleton":
        show("run-body", empty("lock", "Nothing to publish", with_code_spans(recording.notice)))
        return
    places = {_DOWNLOAD: f"Download ({store.tiers.lowest})"}
    places |= {name: f"{name} ({place.tier})" for name, place in store.policy.destinations.items() if not place.otlp}
    # A reader who is not cleared for the run can publish only their own twin, and no lower than their clearance.
    tiers = {_DOWNLOAD: store.tiers.lowest} | {name: place.tier for name, place in store.policy.destinations.items()}
    usable = [name for name in places if not recording.masked or store.tiers.covers(tiers[name], visit.clearance)]
    if not usable:
        why = f"Your twin of this run is labelled {visit.clearance}, and no destination accepts that tier."
        how = f" Someone cleared for {run.tier} can publish it, masked. Or the policy can name such a destination."
        show("run-body", empty("lock", "You cannot publish this run", why + how))
        return
    left, right = st.columns([3, 2], gap="medium")
    with left.form(f"note-{run.run_id}", enter_to_submit=False):
        title = st.text_input("Title", max_chars=200)
        text = st.text_area("What does this show?", height=110)
        limitations = st.text_area("Limitations", placeholder="One a line", height=70).splitlines()
        author, others = st.columns(2)
        name = author.text_input("Author", placeholder="No name", max_chars=200)
        more = others.text_input("Other runs in the note", placeholder="Their ids, with spaces between", max_chars=1000)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            to = st.selectbox("Destination", usable, format_func=places.__getitem__)
            masked = st.checkbox("Mask the values", value=run.tier != store.tiers.lowest)
            wanted = st.form_submit_button("Publish", type="primary")
    outcome: Child = None
    if wanted and to in places:
        try:
            draft = Draft(title=title, text=text, limitations=limitations, author=name)
            runs = [run.run_id, *more.replace(",", " ").split()]
            # `to` must be a destination's name from the policy. Other text would be used as a path on the server.
            published = publish_note(visit.reader, runs, to or None, draft, masked=masked)
        except (BadInput, Refused) as refusal:
            reason = str(refusal).replace("with --masked", "by ticking “Mask the values”")
            reason = reason.replace(str(store.keyring.folder / POLICY_FILE), "the policy")
            outcome = notice("bad", "block", "Not published.", with_code_spans(reason))
        else:
            outcome = _receipt(published)
            if to == _DOWNLOAD:
                send_file(f"note-{run.run_id[:8]}.zip", published.archive())
    with right:
        show("note", outcome or [h("p", _ABOUT), h("p.dim", _LIMITS)])


def _receipt(published: Published) -> Child:
    note = published.note
    kind = f"{'A masked' if note.masked else 'A'} note, labelled {note.tier}."
    where = h("ul", (h("li", mono(place)) for place in published.places)) if published.places else "your downloads"
    return [
        notice("good", "check_circle", "Published.", kind),
        facts([("Files", where), ("Signed by", mono(note.publisher.fingerprint))]),
        section(
            "Send readers this by another route, so that they can check it",
            command(f"tracemask verify FOLDER --publisher {note.publisher.fingerprint}"),
        ),
    ]
