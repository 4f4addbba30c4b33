"""The export gate. Artifacts, notes and traces all leave through it."""

import datetime as dt
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas import AuditRow, BadInput, Decision, Destination, Refused
from ..store import Store, append_audit, audit_entry, now
from ._delivery import deliver_to_folder, deliver_to_s3
from ._inheritance import LABEL_SUFFIX
from ._manifests import stays_inside

LABEL_FORMAT = 1
To = str | os.PathLike[str]
"""A destination's name, a URL, or a folder. Text is only taken for a folder if it has a slash or starts with a dot."""


@dataclass(frozen=True)
class Label:
    """The label of what is being exported. A twin's `tier` is its clearance, and a skeleton's is the lowest tier."""

    run_id: str | None
    tier: str | None
    expires_at: int | None = None
    retention: str | None = None
    what: str = "artifact"
    """For the audit trail, unsealed: `note`, `twin`, `artifact <file id>`, ..."""


@dataclass(frozen=True, repr=False)
class Outgoing:
    name: str
    """Its relative path at the destination."""
    content: bytes | Callable[[], Iterable[bytes]]
    label: Label


@dataclass(frozen=True)
class Target:
    """Where an export goes. One of `folder`, `s3` and `otlp` is set."""

    name: str | None
    """None for a place that the policy does not name, which accepts the lowest tier only."""
    tier: str
    folder: Path | None = field(default=None, repr=False)
    s3: str | None = field(default=None, repr=False)
    otlp: str | None = field(default=None, repr=False)


def find_target(store: Store, to: To) -> Target:
    named = [_target(name, destination) for name, destination in store.policy.destinations.items()]
    if isinstance(to, str) and (found := next((t for t in named if str(t.name).lower() == to.strip().lower()), None)):
        return found
    if isinstance(to, str) and to.startswith(("http://", "https://")):
        return next((t for t in named if t.otlp == to), Target(None, store.tiers.lowest, otlp=to))
    if isinstance(to, str) and to.startswith("s3://"):
        within = [t for t in named if t.s3 and f"{to}/".startswith(f"{t.s3}/") and ".." not in to.split("/")]
        holder = max(within, key=lambda t: len(t.s3 or ""), default=Target(None, store.tiers.lowest))
        return Target(holder.name, holder.tier, s3=to.rstrip("/"))
    if isinstance(to, str) and "/" not in to and not to.startswith(".") and not os.path.isdir(to):
        names = ", ".join(store.policy.destinations) or "none"
        raise BadInput(
            f"There is no destination named {to!r}. The policy has: {names}. "
            f"Add it to {store.policy_place}, or write a plain folder as ./{to}."
        )
    folder = Path(os.path.realpath(os.path.expanduser(to)))
    within = [t for t in named if t.folder and folder.is_relative_to(t.folder)]
    holder = max(within, key=lambda t: len(str(t.folder)), default=Target(None, store.tiers.lowest))
    return Target(holder.name, holder.tier, folder=folder)


def _target(name: str, place: Destination) -> Target:
    folder = Path(os.path.realpath(os.path.expanduser(place.folder))) if place.folder else None
    return Target(name, place.tier, folder, place.s3 and place.s3.rstrip("/"), place.otlp)


def pass_gate(store: Store, target: Target, labels: Sequence[Label], *, who: str | None = None) -> None:
    """Decide for all of the labels or none, and audit it. After this returns, the caller may send."""
    for label in labels:
        if reason := _objection(store, target, label):
            append_audit(store, [_entry(store, target, label, "refused", who)])
            raise Refused(f"Nothing was exported. {reason}")
    append_audit(store, [_entry(store, target, label, "allowed", who) for label in dict.fromkeys(labels)])


def _objection(store: Store, target: Target, label: Label) -> str | None:
    if label.tier not in store.tiers.names:
        return "It has no label of this store's tiers. Record the run again with a manifest."
    if label.expires_at is not None and label.expires_at <= now():
        return "The run's retention has expired. Run the agent again."
    if store.tiers.covers(target.tier, label.tier):
        return None
    place = f"destination {target.name}" if target.name else "a place that the policy does not name"
    fitting = [name for name, other in store.policy.destinations.items() if store.tiers.covers(other.tier, label.tier)]
    remedy = f"Export to {' or '.join(fitting)}." if fitting else None
    remedy = remedy or f"Add a destination of tier {label.tier} to {store.policy_place}."
    return f"It is {label.tier}, and {place} accepts nothing above {target.tier}. {remedy}"


def _entry(store: Store, target: Target, label: Label, decision: Decision, who: str | None) -> AuditRow:
    # A path or URL can hold a name or a token, so it is sealed. The names of the files stay with their run.
    return audit_entry(
        store,
        "export",
        decision=decision,
        who=who,
        run_id=label.run_id,
        subject=f"{label.what} to {target.name or 'an unnamed place'}",
        tier=label.tier,
        detail={"to": str(target.folder or target.s3 or target.otlp), "accepts": target.tier},
    )


def export_files(store: Store, to: To, files: Sequence[Outgoing], *, who: str | None = None) -> list[str]:
    """Pass the gate, then write all of the files or none, each with its label beside it. Returns their places."""
    target = find_target(store, to)
    if target.otlp:
        raise BadInput("That destination takes traces, not files. Choose a folder or an S3 destination.")
    names = [name for file in files for name in (file.name, file.name + LABEL_SUFFIX)]
    if not all(stays_inside(file.name) for file in files) or len(set(names)) < len(names):
        raise BadInput("A file's name is not a plain relative path, or is given twice. Rename it.")
    labels = [file.label for file in files]
    pass_gate(store, target, labels, who=who)
    pieces = [piece for file in files for piece in _with_label(store, file)]
    try:
        if target.folder:
            deliver_to_folder(target.folder, pieces)
        else:
            deliver_to_s3(str(target.s3), pieces)
    except BaseException:
        append_audit(store, [_entry(store, target, label, "failed", who) for label in dict.fromkeys(labels)])
        raise
    return [f"{target.folder or target.s3}/{file.name}" for file in files]


def _with_label(store: Store, file: Outgoing) -> list[tuple[str, Iterator[bytes]]]:
    """The label is made after the content has been read, so it has the hash of the very bytes written."""
    digest, label = hashlib.sha256(), file.label

    def content() -> Iterator[bytes]:
        for chunk in [file.content] if isinstance(file.content, bytes) else file.content():
            digest.update(chunk)
            yield chunk

    def label_file() -> Iterator[bytes]:
        expiry = label.expires_at and dt.datetime.fromtimestamp(label.expires_at // 10**6, dt.UTC).isoformat()
        fields = {"tracemask_label": LABEL_FORMAT, "tier": label.tier, "retention": label.retention}
        fields |= {"expires_at": expiry, "sha256": digest.hexdigest(), "run_id": label.run_id}
        yield json.dumps(fields, indent=2).encode() + b"\n"

    return [(file.name, content()), (file.name + LABEL_SUFFIX, label_file())]


def artifact_name(path: str) -> str:
    """What users call an artifact: its path in `outputs()`, or `workspace/...`."""
    name = path.removeprefix("outputs/")
    return path if name.startswith(("workspace/", "outputs/")) else name
