"""Says what a finished twin has of its run, in words for the data's owner, and which of that is the cause."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ...schemas import OUTSIDE_KINDS, Culprit, RealValue, Value
from ..engine import Execution, titles
from ..mocks.drawing import Cell, Draw, Rule
from ..mocks.formats import Lines
from ..mocks.survey import Column, Fields, KeyAt, Rows, Spot, Wrapped
from ..mocks.values import as_text, own_form
from .building import Choices, Mocker, Unit, is_named
from .trials import as_handled

_LISTED = 3


@dataclass(repr=False)
class Places:
    """Names places as the twin has them. No real name, key or position is in them, unless the twin has it too."""

    draw: Draw
    overrides: Mapping[Hashable, Value]

    def __post_init__(self) -> None:
        self._titles = titles(self.draw.run.recording)
        self._named = Counter(source.place for source in self.draw.run.columns if source.role == "result")

    def name(self, column: Column) -> str:
        return self.draw.name(column.name or "", column.shown, self.overrides)

    def noun(self, collection: Spot) -> str:
        outer = getattr(collection.parent.value, "format", "") if collection.parent else ""
        if outer == "lines" or isinstance(collection.value, Lines):
            return "line"
        return "row" if isinstance(collection.value, Rows) else "page" if _has_pages(collection) else "record"

    def where(self, spot: Spot) -> str:
        """The record that it lies in, and the document."""
        document = spot.document
        place = document.source.place
        is_one_of_many = len(document.source.values) > 1 or self._named[place] > 1
        if document.file is None and is_one_of_many and document.step_id in self._titles:
            place += f" ({self._titles[document.step_id].partition(' (')[0]})"
        for collection, index in reversed(list(spot.records_around())):
            if len(collection.items) > 1 or collection.column.count > 1:
                inside = f"`{path}` in " if (path := self._path(collection)) else ""
                place = (
                    f"{self.noun(collection)} {self.draw.positions[collection.child(index)] + 1:,} of {inside}{place}"
                )
        return place

    def _path(self, spot: Spot) -> str:
        """The fields on the way from its record, or from its document."""
        names: list[str] = []
        for step in spot.upward():
            shape = step.parent and step.parent.shape
            if step in self.draw.positions or isinstance(step.key, KeyAt):
                break
            is_cell = isinstance(shape, Fields) and shape.positional
            has_heading = is_cell and step.parent is not None and step.column.name != step.parent.column.name
            if isinstance(shape, Fields) and (shape.named or has_heading):
                names.append(self.name(step.column))
            elif is_cell and isinstance(step.key, int):
                names.append(f"column {step.key + 1}" if step.column.in_records else f"item {step.key + 1}")
        return ".".join(reversed(names))

    def subject(self, cell: Cell) -> str:
        spot, path = cell.spot, self._path(cell.spot)
        match cell.key:
            case (_, ("lacks", key)) if isinstance(spot.shape, Fields):
                return f"`{'.'.join(filter(None, [path, self.name(spot.shape.columns[key])]))}`"
        if cell.role == "name":
            return f"the name `{self.draw.name(cell.original, False, self.overrides)}`"
        if spot.column.holds_keys:
            return "its key"
        if re.fullmatch(r"(column|item) \d+", path):
            return path
        return f"`{path}`" if path else "it" if spot.column.in_records or cell.role == "structure" else "the value"

    def column(self, column: Column) -> str:
        name = "the key" if column.holds_keys else f"`{self.name(column)}`" if column.name else "each value"
        return f"{name} in {column.source.place}"

    def fields(self, columns: Iterable[Column]) -> list[str]:
        """For a standing approval. A column whose name is a mock has another in the next run, and so cannot get one."""
        columns = list(columns)
        if any(column.holds_keys or (column.name and not column.shown) for column in columns):
            return []
        return list(dict.fromkeys(map(self.column, columns)))


class Account:
    def __init__(self, draw: Draw, mocker: Mocker, choices: Choices) -> None:
        self._draw, self._mocker, self._choices = draw, mocker, choices
        self._setting, self._overrides = mocker.setting, mocker.overrides(choices)
        self._places = Places(draw, self._overrides)
        self._given = set(self._setting.cells)

    def _what(self, unit: Unit) -> str:
        choice, places, leader = self._choices[unit], self._places, unit.leader
        words = choice.property.words
        if choice.solved:
            line = choice.solved[1].partition("#")[0]
            moved = f"made {choice.solved[0]} so that the test at {line} goes as in the run"
            words = f"is {own_form(leader.original).words}, {moved}"
        usual = leader.scalars.recipe.form if leader.scalars else None
        if usual and usual.kind != "empty" and as_text(leader.original) and not choice.solved:
            # A value that is alone in its column can only be compared with the one that mended it.
            is_alone = unit.blame and unit.blame.mend is not None and leader.spot.column.count == 1
            like = type(unit.blame.mend) if unit.blame and is_alone else usual.type
            was_text, is_text = issubclass(like, str), isinstance(leader.original, str)
            words += "" if was_text == is_text else ", as text" if is_text else ", not as text"
        others = list(dict.fromkeys(self._other(leader, cell) for cell in unit.cells[1:] if cell in self._given))
        more = [f"{len(others) - _LISTED} more"] * (len(others) > _LISTED)
        words += f", and {' and '.join([*others[:_LISTED], *more])}" if others else ""
        refers = leader.scalars and leader.scalars.recipe.refers
        if refers and unit.blame and not any(cell.spot.column is refers for cell in unit.cells):
            words += f", which is no {places.column(refers).removeprefix('the ')}"
        if unit.blame and leader.scalars and self._draw.background.recipe(leader.spot.column, leader.scalars).step:
            words += ", and is out of order" * (len(self._setting.cause.records.kept.get(_table_of(leader), ())) > 1)
        for low, high in self._mocker.ordered:
            if unit is low and not (choice.solved or self._choices[high].solved):
                lower = "before" if own_form(leader.original).kind == "moment" else "below"
                words += f", and is {lower} {self._named(high.leader, leader)}"
        return f"{places.subject(leader)} {words}"

    def _named(self, cell: Cell, beside: Cell) -> str:
        where, subject = self._places.where(cell.spot), self._places.subject(cell).replace("its key", "the key")
        return (
            subject
            if where == self._places.where(beside.spot)
            else where
            if subject == "it"
            else f"{subject} of {where}"
        )

    def _other(self, leader: Cell, cell: Cell) -> str:
        if as_text(cell.original) != as_text(leader.original) and not _is_same_number(cell.original, leader.original):
            return f"is {self._named(cell, leader)} in another spelling"
        retyped = isinstance(cell.original, str) != isinstance(leader.original, str)
        return f"equals {self._named(cell, leader)}" + " but for its type" * retyped

    def _is_cause(self, unit: Unit) -> bool:
        """The culprits, and what else the failure needs of their records. The rest only leads there."""
        cause = self._setting.cause
        if unit.blame:
            return True
        given = [cell for cell in unit.cells if cell in self._given]
        if len(given) > 1 and any(cell.scalars is None or cell.scalars.is_key for cell in given):
            return False
        if cause.control and cause.culprits and unit.leader.role == "value":
            return any(unit in pair and (pair[0].blame or pair[1].blame) for pair in self._mocker.ordered)
        if cause.control:
            return any(outer in cause.records.searched for outer, _ in unit.leader.spot.records_around())
        return not cause.culprits or len(self._mocker.trials.reference.executed) <= 2

    def _said(self) -> list[Unit]:
        """That a cell is no container goes without saying, once its value is described."""
        described = {unit.leader.spot for unit in self._choices if unit.leader.role == "value"}
        return [u for u in self._choices if not (u.leader.aspect == "type" and u.leader.spot in described)]

    def _culprits(self) -> list[Unit]:
        return sorted(filter(self._is_cause, self._said()), key=lambda unit: not unit.blame)

    def real_cells(self) -> dict[str, Value]:
        """The real value behind each line of the cause that is about one value. It is no part of the twin."""
        cells = zip(self.cause(), (unit.leader for unit in self._culprits()), strict=False)
        return {str(culprit): cell.original for culprit, cell in cells if cell.role == "value"}

    def cause(self) -> list[Culprit]:
        control, places = self._setting.cause.control, self._places
        found = [Culprit(places.where(unit.leader.spot), self._what(unit)) for unit in self._culprits()]
        if not found and not self._setting.has_control:
            found = self._cause_in_no_cell()
        if control and self._setting.has_control:
            where, noun = places.where(control.record), places.noun(control.collection)
            others = self._draw.counts[control.collection] - 1
            passing = f"the other {others:,} {noun}s pass" if others != 1 else f"the other {noun} passes"
            if (control.collection, "size") in self._setting.fixed:
                passing = f"the other {noun}s pass in the run, and the twin leaves them out"
            passing += "" if control.is_alone else f" (in the run, other {noun}s fail too)"
            passing = "with that mended, the step passes" if control.by_mending else passing
            last = max((at for at, culprit in enumerate(found) if culprit.where == where), default=None)
            if last is None:
                found.append(Culprit(where, f"the failure needs this {noun}; {passing}"))
            else:
                found[last] = Culprit(where, f"{found[last].what}; {passing}")
        return found

    def _cause_in_no_cell(self) -> list[Culprit]:
        """A syntax error, which any twin keeps, or something about a column or a table as a whole."""
        for spot in (above for cell in self._setting.cells for above in cell.spot.upward()):
            if isinstance(spot.shape, Wrapped) and "syntax error" in spot.value.format:
                return [Culprit(self._places.where(spot), f"it is {spot.value.format}")]
        faults = [self._rule(rule) for rule in self._draw.layout.rules if rule.is_fault]
        return faults or list(self._refusals())

    def _refusals(self) -> Iterator[Culprit]:
        """A failing step's last call to the outside, if that was refused. Any twin shows as much."""
        recording = self._draw.run.recording
        children, named = recording.children(), titles(recording)
        for step_id in self._mocker.trials.failures:
            for last in [step for step in children[step_id] if step.kind in OUTSIDE_KINDS][-1:]:
                status = last.meta.get("protocol", {}).get("status", 0)
                if last.status == "error" or status >= 400:
                    answer = f"status {status}" if status >= 400 else last.error_type
                    yield Culprit(named[last.step_id], f"it is answered with {answer}")

    def _rule(self, rule: Rule) -> Culprit:
        first, *others = map(self._places.column, rule.columns)
        return Culprit(first, " ".join(["it", rule.words, *others]))

    def disclosed(self, watched: Execution | None) -> list[str]:
        places, layout = self._places, self._draw.layout
        lines = [str(culprit) for culprit in self.cause()]
        lines += [f"{places.where(u.leader.spot)}: {self._what(u)}" for u in self._said() if not self._is_cause(u)]
        lines += [str(self._rule(rule)) for rule in layout.rules]
        for spot, kept in layout.kept.items():
            if spot in layout.placed and len(kept) < len(spot.items) and len(kept) <= 20:
                unsaid = [w for at in kept if not any((w := places.where(spot.child(at))) in line for line in lines)]
                lines += [f"{where} is at its real position" for where in unsaid]
            elif spot in layout.placed:
                lines.append(
                    f"the records of {places.column(spot.column).removeprefix('each value in ')} keep their joins"
                )
        for cell in self._setting.sizes:
            if cell.key in self._setting.fixed:
                lines.append(f"{places.where(cell.spot)}: {places.subject(cell)} {cell.words}")
        if (control := self._setting.cause.control) and control.collection in layout.at_ends:
            lines.append(f"{places.where(control.record)} is the {'last' if control.index else 'first'}, as in the run")
        if any(sum(cell.role == "value" for cell in group) > 1 for group in self._draw.joined.values()):
            lines.append("a name or an identifier that occurs in several steps or records on the way has one mock")
        if tests := self._tested(watched):
            lines.append(self._tests_in_words(tests))
        return list(dict.fromkeys(lines))

    def real_values(self, watched: Execution | None) -> list[RealValue]:
        """The facts of `disclosed` that are more than a format, an order or an equality."""
        places, found = self._places, []
        of_cause = dict(zip(self._culprits(), map(str, self.cause()), strict=False))
        for unit in filter(self._keeps_value, self._said()):
            fact = of_cause.get(unit) or f"{places.where(unit.leader.spot)}: {self._what(unit)}"
            cells = [unit.leader, *(cell for cell in unit.cells if cell in self._given)]
            is_named_field = all(cell.role != "name" for cell in cells)
            found.append(RealValue(fact, places.fields(cell.spot.column for cell in cells) if is_named_field else []))
        for rule in self._draw.layout.rules:
            found += [] if rule.is_shape else [RealValue(str(self._rule(rule)), places.fields(rule.columns))]
        tests = self._tested(watched)
        if columns := [cell.spot.column for _, cell in tests if self._tells_its_value(cell)]:
            found.append(RealValue(self._tests_in_words(tests), places.fields(columns)))
        return found

    def _keeps_value(self, unit: Unit) -> bool:
        choice, cell = self._choices[unit], unit.leader
        # Solving a comparison for equality arrives at the real number, whatever the property was.
        return not choice.property.is_shape or (choice.solved is not None and choice.value == cell.original)

    def _tells_its_value(self, cell: Cell) -> bool:
        """A test of a number shows an order, and one that a made-up word passes shows an inequality."""
        is_measure = cell.scalars is not None and cell.scalars.recipe.form.scale is not None
        return cell.mock == cell.original or (not is_measure and is_named(cell.mock, self._draw.run))

    def _tested(self, watched: Execution | None) -> list[tuple[str, Cell]]:
        """A mock can pass the code's test by luck. The twin's reader still learns that the real value passed it."""
        needed = {cell.key for unit in self._choices for cell in unit.cells}
        cells = [cell for cell in self._setting.cells if cell.key not in needed and _may_pass_by_luck(cell)]
        by_value = {as_handled(cell.mock): cell for cell in cells}
        comparisons = (comparison for seen in (watched.observed if watched else ()) for comparison in seen.comparisons)
        pairs = ((c.site, by_value.get(as_handled(operand))) for c in comparisons for operand in (c.left, c.right))
        return [(site.partition("#")[0], cell) for site, cell in pairs if cell]

    def _tests_in_words(self, tests: list[tuple[str, Cell]]) -> str:
        sites = ", ".join(dict.fromkeys(site for site, _ in tests))
        columns = "; ".join(dict.fromkeys(self._places.column(cell.spot.column) for _, cell in tests))
        return f"where a test at {sites} decided the way, the real value went the same way: {columns}"


def _is_same_number(one: Value, other: Value) -> bool:
    return not (isinstance(one, str) and isinstance(other, str)) and as_handled(one) == as_handled(other)


def _has_pages(collection: Spot) -> bool:
    return any(isinstance(item, Lines) for item in collection.items[:2])


def _table_of(cell: Cell) -> Spot:
    return next((outer for outer, _ in cell.spot.records_around()), cell.spot)


def _may_pass_by_luck(cell: Cell) -> bool:
    shape = cell.scalars
    return shape is not None and not shape.is_key and (shape.is_category or shape.recipe.form.scale is not None)
