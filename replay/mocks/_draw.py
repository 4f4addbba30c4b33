"""The first draw of a run's mocks, and twins made from it."""

import contextlib
import copy
import dataclasses
import gc
import itertools
import operator
import random
from collections.abc import Iterator, Mapping

from ...schemas import ROOT_ALIAS, STEP_FIELDS, File, Policy, Recording, Step, Tiers, Twin, Value, map_leaves
from ._cells import Cell
from ._columns import Survey
from ._errors import Errors
from ._files import MaskedFile
from ._ledger import generator
from ._paths import Paths
from ._pen import Shared
from ._redraws import Redraws
from ._replies import Replies, words_in
from ._schemas import Rules, properties, rules_of
from ._steps import StepPlan, Steps, declared_tools, is_conversation
from ._typed import as_text
from ._values import Plan, Planner, render
from ._vocabulary import Vocabulary, is_field_name
from ._xlsx import MaskedWorkbook, is_workbook

LARGEST_SEARCHED = 32 << 20
_skeleton = operator.attrgetter(*STEP_FIELDS)
_UNUSED = random.Random(0)
"""For the survey, whose mocks are thrown away."""


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Cells hold no cycles, and looking through them for some again and again takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Draw:
    """Mocks for all of a recording's payload. They follow from its shape and the seed, and not from its values."""

    @_no_collection()
    def __init__(self, recording: Recording, seed: bytes, clearance: str, policy: Policy) -> None:
        self._recording, self._clearance = recording, clearance
        vocabulary = Vocabulary(recording)
        rules = _read_schemas(recording, vocabulary)
        survey = Survey(vocabulary)
        self._shared = shared = Shared(seed, survey, _skeleton_names(recording), recording.root)
        tiers = Tiers(policy.tiers)
        self._files = [file for file in recording.files if file.role in ("mount", "artifact", "change")]
        self._visible = {f.file_id for f in self._files if f.role == "mount" and tiers.covers(clearance, f.tier)}
        paths = Paths(recording, shared)
        self._masked = self._open_files()

        self._numbers = itertools.count()
        planner = Planner(shared, _UNUSED, itertools.count())
        errors = Errors(recording, vocabulary)
        Steps(recording, planner, errors, rules).plan()
        for file in self._masked.values():
            file.survey()
        survey.settle()

        planner = Planner(shared, generator(seed, "steps"), self._numbers)
        errors.pen = planner.pen
        mode = policy.rules(recording.run.tier).reasoning
        planner.reply = Replies(planner.pen, mode, self._words_of_data() if mode == "intact" else set())
        steps = Steps(recording, planner, errors, rules)
        self._steps = steps.plan()
        self.scripted = frozenset(steps.scripted)
        """The ids of the steps whose input is shell, SQL or code. Its mock is not fit to be executed."""
        planner.feeding = False
        self._meta = steps.other(recording.meta)
        self._shown = [
            (self._described(file, paths, planner), self._file_meta(file, paths, planner)) for file in self._files
        ]
        self._planner = planner
        self._cells: list[Cell] | None = None
        self._redraws = Redraws(shared)

    def _open_files(self) -> dict[str, MaskedFile]:
        hidden = [file for file in self._files if file.chunks and file.file_id not in self._visible]
        # Reading one file means masking those before it, so the small ones go first.
        hidden.sort(key=lambda file: (file.role == "artifact", _size(file) > LARGEST_SEARCHED, file.size or 0))
        masked: dict[str, MaskedFile] = {}
        for number, file in enumerate(hidden):
            kind = MaskedWorkbook if is_workbook(file) else MaskedFile
            masked[file.file_id] = kind(file, number, self._shared, list(masked.values()))
        return masked

    def _described(self, file: File, paths: Paths, planner: Planner) -> File:
        path = file.path if file.role == "mount" or file.path is None else paths.made(file.path, planner.pen)
        sha256 = file.sha256 if file.file_id in self._visible else None
        return dataclasses.replace(file, path=path, source=None, sha256=sha256, meta={})

    def _file_meta(self, file: File, paths: Paths, planner: Planner) -> Plan:
        meta = {"size": file.meta["size"]} if file.file_id in self._visible and "size" in file.meta else {}
        if places := file.meta.get("beside_code"):
            meta["beside_code"] = [mock for place in places for mock in paths.beside_code(place, planner.pen)]
        return meta

    def _words_of_data(self) -> set[str]:
        """Those of the model's words that it may have read in the run's data."""
        said: list[str] = []
        read: list[str] = []
        seen: set[int] = set()
        for step in self._recording.steps:
            for value in (step.input, step.output):
                if not is_conversation(value):
                    read.extend(_texts(value) if step.kind != "agent" or value is step.input else ())
                    continue
                for message in value["messages"]:
                    if id(message) not in seen:
                        seen.add(id(message))
                        (said if message.get("role") == "assistant" else read).extend(_texts(message["parts"]))
            read.extend([step.error.message] if step.error else [])
        among = words_in(text + " " for text in said)
        found = words_in((text + " " for text in read), among)
        return found.union(*(words_in(file.words(), among) for file in self._masked.values()))

    def twin(self, overrides: Mapping[int, Value] | None = None) -> Recording:
        """The recording with mocks for its payload, and with these values, by id, in some of its `cells`."""
        overrides, original = overrides or {}, self._recording
        done: dict[int, Value] = {}
        files = []
        for file, meta in self._shown:
            masked = self._masked.get(file.file_id)
            chunks = masked.changed(overrides) if masked else file.chunks
            files.append(dataclasses.replace(file, chunks=chunks, meta=render(meta, overrides, done)))
        return Recording(
            run=dataclasses.replace(original.run),
            view="twin",
            steps=[_rendered(plan, overrides, done) for plan in self._steps],
            files=files,
            code=copy.deepcopy(original.code),
            root=ROOT_ALIAS if original.root else None,
            meta=render(self._meta, overrides, done),
            twin=Twin(clearance=self._clearance, scripted=sorted(self.scripted)),
        )

    def cells(self) -> list[Cell]:
        """Every scalar that replay feeds to the code, but for those in very large files."""
        if self._cells is None:
            self._cells = self._planner.fed_cells()
            searched = {f.file_id for f in self._files if f.role != "artifact" and _size(f) <= LARGEST_SEARCHED}
            with _no_collection():
                for file_id, file in self._masked.items():
                    if file_id in searched:
                        self._cells += file.cells(self._numbers)
            self._redraws.taken = {str(cell.mock).lower() for cell in self._cells if cell.identity is not None}
        return self._cells

    def redraw(self, cell: Cell, rng: random.Random) -> Value:
        """Another mock of the same format. It too does not depend on the original's value."""
        return self._redraws.another(cell, rng)

    def same_length(self, cell: Cell, rng: random.Random) -> Value:
        """A mock that is as long as the original."""
        return self._redraws.same_length(cell, rng)


def _size(file: File) -> int:
    return int(file.meta.get("size") or file.size or 0)


def _texts(value: Value) -> list[str]:
    texts: list[str] = []
    map_leaves(value, lambda leaf: texts.append(as_text(leaf) or ""))
    return texts


def _rendered(plan: StepPlan, overrides: Mapping[int, Value], done: dict[int, Value]) -> Step:
    return Step(
        **dict(zip(STEP_FIELDS, _skeleton(plan.step), strict=True)),
        input=render(plan.input, overrides, done),
        output=render(plan.output, overrides, done),
        error=render(plan.error, overrides, done),
        meta=render(plan.meta, overrides, done),
    )


def _skeleton_names(recording: Recording) -> set[str]:
    names = {step.name for step in recording.steps if step.kind in ("tool", "agent", "handoff")}
    names.update(step.model for step in recording.steps if step.model)
    names.update(tool["name"] for tool in _tools(recording) if isinstance(tool.get("name"), str))
    for file in recording.mounts:
        names.update([file.name, file.name.rpartition("/")[2]] if file.name else [])
    return {name for name in names if name}


def _tools(recording: Recording) -> Iterator[dict[str, Value]]:
    return iter({id(tool): tool for step in recording.steps for tool in declared_tools(step)}.values())


def _read_schemas(recording: Recording, vocabulary: Vocabulary) -> dict[str, dict[str, Rules]]:
    """Add the names of arguments and properties to the vocabulary. Returns each tool's rules by property."""
    rules: dict[str, dict[str, Rules]] = {}
    for tool in _tools(recording):
        if isinstance(tool.get("name"), str):
            rules.setdefault(tool["name"], {}).update(rules_of(tool.get("parameters"), vocabulary))
    names = [name for found in rules.values() for name in found]
    for step in recording.steps:
        if step.kind == "model" and isinstance(step.input, dict):
            names += [name for name, _ in properties(step.input.get("output_schema"))]
    vocabulary.add_names(list(filter(is_field_name, names)))
    return rules
