"""Cuts the code's credentials out of a twin, and puts them back from the code.

A searched twin holds what the code computed, so a key that is written in the code turns up in prompts, arguments and
tracebacks. Each is replaced by a marker that says where in the code it stands, and nothing about its value. A replay
has the code, and so can fill the markers in again, even after the key has been changed there.
"""

import collections
import dataclasses
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath

from ...recorder.credentials import apart, credential_spans
from ...schemas import File, Recording, Value, map_leaves, pack_recording
from ..engine import CodeFiles

_UNPLACED = "[credential]"
"""For one that could not be found in the code."""
_MARKER = re.compile(r"\[credential(?: [0-9a-f]{8})?\]")
_LITERAL = re.compile(r"""["']([^\s"']{4,})["']""")
_LAST_WORD = re.compile(r"(\w+)\W*$")
_DISTINCTIVE = 12
_PIECE = 10


@dataclasses.dataclass(repr=False)
class Cut:
    recording: Recording
    count: int
    unplaced: int
    """How many of them are not written in the code at hand, so that a replay may be unable to put them back."""


def cut_credentials(recording: Recording, code: CodeFiles | None) -> Cut:
    sources = _sources(code)
    written = _written_in(sources)
    secrets = written | _computed(recording, sources, as_recorded=code is not None and not code.changed)
    if not secrets:
        return Cut(recording, 0, 0)
    markers = {value: marker for marker, value in reversed(list(_places(sources))) if value in secrets}
    # A password such as `postgres` is also a word. Cutting it everywhere would give it away, so its context must match.
    distinctive = [secret for secret in secrets if len(secret) >= _DISTINCTIVE or not secret.isalpha()]
    choices = "|".join(map(_anywhere, sorted(distinctive, key=len, reverse=True)))
    anywhere, cut = re.compile(choices or "(?!)"), set[str]()

    def without(text: str) -> str:
        if not any(secret in text for secret in secrets):
            return text
        spans = [(start, end) for start, end in credential_spans(text) if text[start:end] in secrets]
        for start, end in reversed(apart([*spans, *(match.span() for match in anywhere.finditer(text))])):
            cut.add(text[start:end])
            text = text[:start] + markers.get(text[start:end], _UNPLACED) + text[end:]
        return text

    return Cut(_rewritten(recording, without), len(cut), len(cut - markers.keys()))


def _anywhere(secret: str) -> str:
    return re.escape(secret) if len(secret) >= _DISTINCTIVE else rf"(?<![\w.]){re.escape(secret)}(?!\w)"


def restore_credentials(recording: Recording, code: CodeFiles | None) -> Recording:
    contents = itertools.chain([pack_recording(recording)], map(File.read, _small(recording)))
    if code is None or not any(b"[credential" in content for content in contents):
        return recording
    sources = _sources(code)
    values = dict(_places(sources))
    if len(written := _written_in(sources)) == 1:
        (values[_UNPLACED],) = written
    return _rewritten(recording, lambda text: _MARKER.sub(lambda marker: values.get(marker[0], marker[0]), text))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _sources(code: CodeFiles | None) -> dict[str, str]:
    return {name: _decoded(data) for name, data in (code.libraries | code.files).items()} if code else {}


def _credentials_in(text: str) -> set[str]:
    return {text[start:end] for start, end in credential_spans(text)}


def _written_in(sources: dict[str, str]) -> set[str]:
    return set().union(*map(_credentials_in, sources.values()))


def _places(sources: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The marker and value of all that could be a credential in the code, which includes any one-word string.

    A place is a file, the word before it and how often that word came before, so an edit elsewhere does not move it.
    """
    for name, text in sources.items():
        spans, seen = credential_spans(text), collections.Counter[str]()
        blanked = text
        for start, end in spans:
            blanked = blanked[:start] + " " * (end - start) + blanked[end:]
        for start, end in apart([*spans, *(literal.span(1) for literal in _LITERAL.finditer(blanked))]):
            before = _LAST_WORD.search(blanked[max(0, start - 60) : start])
            word = before[1] if before else ""
            seen[word] += 1
            place = hashlib.sha256(ascii((name, word, seen[word])).encode()).hexdigest()[:8]
            yield f"[credential {place}]", text[start:end]


def _computed(recording: Recording, sources: dict[str, str], *, as_recorded: bool) -> set[str]:
    """Credentials that only show once the code has put them together, or that it no longer has.

    The mock of a token in the data looks like one too. It must stay, since the failure may need it.
    """
    suspects = {(secret, text) for text in _texts(recording.steps) for secret in _credentials_in(text)}
    if not suspects:
        return set()
    rerun = recording.twin.rerun if recording.twin else []
    answers = [s.output for s in recording.steps if not (s.kind == "agent" or s.rerun or s.name in rerun)]
    given = _texts([answers, [step.input for step in recording.children()[None]]])
    given.update(_decoded(file.read()) for file in _small(recording) if file.role != "artifact")

    def in_code(secret: str) -> bool:
        return any(secret[:_PIECE] in source or secret[-_PIECE:] in source for source in sources.values())

    def is_mock(secret: str, text: str) -> bool:
        # With the recorded code at hand, what has no trace in it came from a file that we do not look into here.
        untraced = as_recorded and f"Basic {secret}" not in text
        return not in_code(secret) and (untraced or any(secret in other for other in given))

    return {secret for secret, text in suspects if not is_mock(secret, text)}


def _small(recording: Recording) -> list[File]:
    """The files that can be held in memory. No search puts a value from the code in a larger one."""
    return [file for file in recording.files if file.chunks and (file.size or 0) <= 256 << 20]


def _texts(value: Value) -> set[str]:
    found: set[str] = set()

    def note(text: str) -> str:
        found.add(text)
        return text

    _changed(value, note)
    return found


def _rewritten(recording: Recording, change: Callable[[str], str]) -> Recording:
    once = functools.cache(change)
    steps = []
    for step in recording.steps:
        input, output, error, meta = _changed([step.input, step.output, step.error, step.meta], once)
        steps.append(dataclasses.replace(step, input=input, output=output, error=error, meta=meta))
    # A real mount must stay byte for byte, as its hash is recorded. It passes the export gate at its own tier.
    mocks = {file.file_id for file in _small(recording) if not (file.role == "mount" and file.sha256)}
    files = [_rewritten_file(file, change) if file.file_id in mocks else file for file in recording.files]
    meta, twin = _changed([recording.meta, recording.twin], once)
    return dataclasses.replace(recording, steps=steps, files=files, meta=meta, twin=twin)


def _rewritten_file(file: File, change: Callable[[str], str]) -> File:
    content = _changed(file.read(), change)
    return dataclasses.replace(file, chunks=lambda: iter([content]))


def _changed(value: Value, change: Callable[[str], str]) -> Value:
    """A copy with `change` applied to all its text, also that in bytes, paths and our own dataclasses."""

    def leaf(item: Value) -> Value:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, bytes):
            return change(_decoded(item)).encode("utf-8", "surrogateescape")
        if isinstance(item, PurePath):
            return item if (text := change(str(item))) == str(item) else Path(text)
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            fields = {field.name: map_leaves(getattr(item, field.name), leaf) for field in dataclasses.fields(item)}
            return dataclasses.replace(item, **fields)
        return item

    return map_leaves(value, leaf)
